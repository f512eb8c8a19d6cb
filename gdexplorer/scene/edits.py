"""Edits of a scene by the controls. Each resets the settings that it makes meaningless.

`resolved` is the plan's resolved form of `scene`: what the user sees.
"""

from dataclasses import replace
from itertools import chain
from typing import Any

from gdexplorer.data.datasets import get_sampling
from gdexplorer.optimizers.registry import PLAIN_DESCENT
from gdexplorer.problems.bounds import Bounds, project_point
from gdexplorer.problems.losses import LOSSES
from gdexplorer.scene.scene import RunSetup, Scene, View

OPENING_SCENE = Scene(data="iris", start=(0.0, 0.0), iterations=2_000).with_every_run(
    step_size=0.035
)
_SPIRALS_NETWORK = Scene(
    data="spirals",
    model="network",
    hidden=(8, 8, 8),
    activation="relu",
    holdout=0.25,
    standardize=True,
    iterations=10_000,
).with_every_run(step_size=0.1, batch_size=25)

# Scenes that the Function list offers beside the landscapes and the data sets.
EXAMPLES = {
    "Iris line": OPENING_SCENE,
    "Iris line, from far away": Scene(
        data="iris", start=(100.0, 0.4158), iterations=100_000, tolerance=0.0
    ).with_every_run(step_size=0.001),
    "Iris classifier": Scene(data="iris", loss="log-loss", standardize=False, iterations=50_000),
    "Iris species": Scene(data="iris", x=("petal_length", "petal_width"), y="species"),
    "XOR network": Scene(data="xor", model="network", iterations=2_000),
    "Sine network": _SPIRALS_NETWORK.with_options(
        data="sine", hidden=(6,), activation="tanh", iterations=3_000, batch_size=None
    ),
    "Spirals network": _SPIRALS_NETWORK,
    "Spirals network, six layers": _SPIRALS_NETWORK.with_options(hidden=(8,) * 6, step_size=0.03),
    # Small initial weights and unscaled pixels, so that the weights' images show what was learned.
    "Digits network": _SPIRALS_NETWORK.with_options(
        data="digits",
        hidden=(24,),
        init="normal:std=0.01",
        standardize=False,
        iterations=1_500,
        step_size=0.02,
        batch_size=32,
    ),
}


def switch_problem(scene: Scene, target: Scene) -> Scene:
    """Return `target` with the optimizers, layers, seed and pinned run of `scene`.

    A single run's optimizer becomes automatic again if it is plain descent, or Levenberg–Marquardt
    on a fit: those are usually left over from the previous problem's automatic choice or its reset.
    """
    scene = remove_imported_paths(scene)
    name = (scene.runs[0].optimizer or PLAIN_DESCENT).partition(":")[0]
    is_leftover = name == PLAIN_DESCENT or (scene.is_fit and name == "levenberg-marquardt")
    if len(scene.runs) == 1 and is_leftover:
        scene = scene.with_run(0, optimizer=target.selected_run.optimizer)
    plain_step_size = target.selected_run.step_size
    runs = tuple(
        replace(
            run,
            step_size=plain_step_size if run.optimizer in (None, PLAIN_DESCENT) else None,
            start=None,
            batch_size=target.selected_run.batch_size,
        )
        for run in scene.runs
    )
    view = View(
        layers=scene.view.layers,
        main=None if scene.view.main == "landscape" else scene.view.main,
        derivatives=scene.view.derivatives,
        predict=scene.view.predict,
        hidden_controls=scene.view.hidden_controls,
        selected=scene.selected_index,
    )
    return replace(target, runs=runs, seed=scene.seed, pinned=scene.pinned, view=view)


def remove_imported_paths(scene: Scene) -> Scene:
    """Remove the imported paths, which belong to one set of variables."""
    return replace(scene, runs=tuple(run for run in scene.runs if not run.path) or (RunSetup(),))


def set_formula(scene: Scene, resolved: Scene, text: str) -> Scene:
    """Change the function but keep the start, so that only the formula's effect is seen."""
    return replace(scene, function=text, start=resolved.start, maximize=resolved.maximize)


def set_loss(scene: Scene, resolved: Scene, loss: str) -> Scene:
    """Change the loss. From a function, this switches to a fit of the iris data."""
    if not scene.is_fit:
        return switch_problem(scene, Scene(data="iris", loss=loss, iterations=2_000))
    if resolved.loss and LOSSES[loss].is_classification == LOSSES[resolved.loss].is_classification:
        return replace(scene, loss=loss)
    scene = replace(change_model(scene, loss=loss), iterations=None)
    if not isinstance(scene.data, str):
        return scene
    # A synthetic set has the same columns under every loss, so its typed features still apply.
    features = scene.features if get_sampling(scene.data) else ()
    return replace(scene, x=(), y=None, positive=None, features=features)


def change_model(scene: Scene, **changes: Any) -> Scene:
    """Change the model or its columns, and reset the start, the bounds and the step sizes.

    Unless an optimizer was chosen, or only a network's architecture changes, the iterations are
    reset too, so that the new fit can reach its optimum.
    """
    scene = remove_imported_paths(scene)
    scene = scene.with_every_run(start=None, step_size=None).with_view(axes=(0, 1), ranges=None)
    is_architecture_change = changes and changes.keys() <= {"hidden", "activation", "init"}
    if scene.model == "network" and changes:  # its inputs are part of its architecture
        is_architecture_change = is_architecture_change or changes.keys() <= {"degree", "features"}
    if not is_architecture_change and all(run.optimizer is None for run in scene.runs):
        scene = replace(scene, iterations=None)
    return replace(scene, start=None, bounds=None, **changes)


def change_scaling(scene: Scene, **changes: Any) -> Scene:
    """Change a setting that rescales the objective: keep the start, and reset the step sizes."""
    return replace(scene.with_every_run(step_size=None), **changes)


def set_seed(scene: Scene, seed: int) -> Scene:
    """Change the seed, and reset a network's start, which is drawn from it."""
    if scene.is_fit and scene.model == "network":
        scene = replace(scene.with_every_run(start=None), start=None)
    return replace(scene, seed=seed)


def keep_automatic_choices(scene: Scene, resolved: Scene) -> Scene:
    """Make explicit the automatic choices that setting a step size or iterations would switch off.

    These are standardization, an optimizer other than plain descent with its iterations, a custom
    model's start, and the step size and batch size that go with a network's automatic optimizer.
    Other settings stay automatic.
    """
    if scene.is_fit and scene.standardize is None and resolved.standardize:
        scene = replace(scene, standardize=True)
    if scene.start is None and scene.model.casefold() not in ("linear", "logistic", "network"):
        scene = replace(scene, start=resolved.start)
    for index, (run, shown) in enumerate(zip(scene.runs, resolved.runs, strict=False)):
        if run.optimizer is None and shown.optimizer not in (None, PLAIN_DESCENT):
            scene = scene.with_run(index, optimizer=shown.optimizer)
            if resolved.model.casefold() == "network":
                scene = scene.with_run(
                    index, step_size=shown.step_size, batch_size=shown.batch_size
                )
            if scene.iterations is None:
                scene = replace(scene, iterations=resolved.iterations)
    return keep_architecture(scene, resolved)


def is_training_automatic(scene: Scene) -> bool:
    """Return whether `scene` leaves out everything that depends on a network's architecture."""
    settings = [(run.optimizer, run.step_size, run.start, run.path) for run in scene.runs]
    return all(
        each is None for each in chain([scene.start, scene.iterations, scene.bounds], *settings)
    )


def keep_architecture(scene: Scene, resolved: Scene) -> Scene:
    """Make the architecture of the network on screen explicit, unless it would be chosen again."""
    is_same_network = scene.model == resolved.model and scene.model.casefold() == "network"
    is_left_out = scene.hidden is None and scene.activation is None
    if not is_same_network or (is_left_out and is_training_automatic(scene)):
        return scene
    hidden, activation = scene.hidden or resolved.hidden, scene.activation or resolved.activation
    return replace(scene, hidden=hidden, activation=activation)


def freeze_step_sizes(scene: Scene, resolved: Scene) -> Scene:
    """Make every step size explicit, with the choices that it depends on."""
    scene = keep_automatic_choices(scene, resolved)
    for index, (run, shown) in enumerate(zip(scene.runs, resolved.runs, strict=False)):
        scene = scene.with_run(index, step_size=run.step_size or shown.step_size)
    return scene


def use_plain_descent(scene: Scene) -> Scene:
    """Replace the automatic scaling and optimizers with plain, unscaled descent."""
    runs = tuple(replace(run, optimizer=run.optimizer or PLAIN_DESCENT) for run in scene.runs)
    return replace(scene, standardize=bool(scene.standardize), runs=runs)


def move_start(scene: Scene, resolved: Scene, start: tuple[float, ...]) -> Scene:
    """Move the selected run's start. The step sizes are frozen, so a drag cannot alter them."""
    scene = freeze_step_sizes(scene, resolved).with_start(scene.selected_index, start)
    return set_bounds(scene, scene.bounds)


def set_bounds(scene: Scene, bounds: Bounds | None) -> Scene:
    """Change the bounds, and project each start that they leave outside."""

    def project_start(start: tuple[float, ...] | None) -> tuple[float, ...] | None:
        if start and bounds and len(start) == len(bounds):
            return project_point(start, bounds)
        return start

    runs = tuple(replace(run, start=project_start(run.start)) for run in scene.runs)
    return replace(scene, bounds=bounds, start=project_start(scene.start), runs=runs)


def move_bounds(scene: Scene, resolved: Scene, bounds: Bounds) -> Scene:
    """Change the bounds, and project each start onto them. The step sizes are frozen."""
    scene = freeze_step_sizes(scene, resolved)
    runs = (
        replace(run, start=run.start and project_point(run.start, bounds)) for run in scene.runs
    )
    start = scene.start and project_point(scene.start, bounds)
    return replace(scene, bounds=bounds, start=start, runs=tuple(runs))


def set_optimizer(scene: Scene, optimizer: str) -> Scene:
    """Change the selected run's optimizer. Only a change of hyperparameters keeps its step size."""
    run = scene.selected_run
    is_same_rule = optimizer.partition(":")[0] == (run.optimizer or PLAIN_DESCENT).partition(":")[0]
    step_size = run.step_size if is_same_rule else None
    if run.step_size and not step_size and scene.standardize is None:
        scene = replace(scene, standardize=False)  # compare the rules on the landscape on screen
    return scene.with_run(scene.selected_index, optimizer=optimizer, step_size=step_size)


def pin_selected_run(scene: Scene, resolved: Scene) -> Scene:
    """Keep the selected run, as it is now, for comparison."""
    index = min(scene.selected_index, len(resolved.runs) - 1)
    return replace(scene, pinned=resolved.extract_run(index))
