"""The `Run` of the Python interface, which a notebook can display."""

from dataclasses import replace
from functools import cached_property

from typing_extensions import override

from gdexplorer.analysis import run
from gdexplorer.analysis.diagnosis.diagnose import Diagnosis, diagnose
from gdexplorer.analysis.diagnosis.outcome import Outcome
from gdexplorer.api.inline import format_runs
from gdexplorer.problems.callables import CallableProblem
from gdexplorer.scene.fixes import Fix, find_fixes
from gdexplorer.scene.from_run import create_scene_from_run
from gdexplorer.scene.plan import make_plan


class Run(run.Run):
    """The result of a descent. A notebook displays it as a figure and a summary table.

    Points are in the data's own units. When maximizing, the losses are f, not −f.
    """

    @cached_property
    @override
    def diagnosis(self) -> Diagnosis:
        trajectory = self.trajectory
        if isinstance(trajectory.problem, CallableProblem):  # it is probed far from the path too
            trajectory = replace(trajectory, problem=trajectory.problem.copy_for_sampling())
        return diagnose(trajectory)

    @cached_property
    def fixes(self) -> list[Fix]:
        """The changes that improved the run when they were tried. The trials run on first use."""
        if self.trajectory.config is None or (
            self.outcome is Outcome.CONVERGED and not self.finding
        ):
            return []
        # Unlike the run's own scene, this one describes a `Fit`, so a fix can change its settings.
        return find_fixes(make_plan(create_scene_from_run(self)), 0, self.diagnosis)

    def _repr_html_(self) -> str:
        return format_runs([self])
