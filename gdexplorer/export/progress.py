"""What the text exports share: the size of a chunk of work, and cancellable completion of a run."""

from gdexplorer.cancellation import CancellationToken
from gdexplorer.engine.trajectory import Trajectory
from gdexplorer.scene.plan import Plan

CELLS_PER_CHUNK = 8000  # a few milliseconds of formatting, between checks for cancellation
_SECONDS_PER_CHUNK = 0.03


def complete_trajectory(
    plan: Plan, index: int, trajectory: Trajectory | None, token: CancellationToken
) -> Trajectory:
    """Return `trajectory` if it is finished, or else execute run `index` of `plan`."""
    trajectory = trajectory or plan.imported_runs.get(index)
    if trajectory and trajectory.is_finished:
        return trajectory
    descent = plan.create_descent(index)
    while not descent.is_finished:
        token.raise_if_cancelled()
        descent.advance_for(_SECONDS_PER_CHUNK)
    return descent.get_trajectory()
