"""Random combinations of settings, for the fuzzer and the random-action test."""

from dataclasses import replace

import numpy as np

from gdexplorer.engine.imported_path import ImportedPath
from gdexplorer.errors import InputError
from gdexplorer.optimizers.registry import OPTIMIZERS
from gdexplorer.scene.comparison import add_imported_path
from gdexplorer.scene.plan import make_plan
from gdexplorer.scene.scene import EDGE_QUANTITIES, LAYERS, MAIN_VIEWS, PANELS, PLANES, Scene

PROBLEMS = [
    *({"function": text} for text in ("himmelblau", "x^4 - x", "a^2 + |b| + (c - a)^4")),
    {"function": "ln(x) - x - y^2", "maximize": True},
    {"data": "iris", "x": ("petal_length", "petal_width"), "y": "species"},
    {"data": "iris", "x": ("petal_length",), "y": "species"},
    {"data": "penguins", "x": ("island", "bill_length_mm"), "y": "body_mass_g"},
    {"data": "penguins", "x": ("sex",), "y": "island"},
    {"data": "spirals", "rows": 40, "data_noise": 0.1},
    {"data": "sine", "rows": 25},
    {"data": "xor"},
]
FIT_SETTINGS = {
    "degree": [2, 3],
    "features": [("sin(x1)",), ("x1^2", "|x1|")],
    "l1": [0.01, 10.0],
    "l2": [0.1],
    "sum": [True],
    "standardize": [True, False],
    "holdout": [0.25],
    "batch_size": [1, 8],
}
NETWORK_SETTINGS = {
    "activation": ["relu", "linear", "silu", "z^3"],
    "init": ["zeros", "he", "normal:std=30"],
}
RUN_SETTINGS = {
    "step_size": [0.01, 0.3, 1e4],
    "clip_norm": [0.5],
    "noise": [0.1],
    "seed": [7],
    "schedule": ["cosine"],
}


def _choose_settings(rng, choices):
    return {key: rng.choice(values) for key, values in choices.items() if rng.random() < 0.3}


def _generate_candidate(rng):
    options = rng.choice(PROBLEMS) | _choose_settings(rng, RUN_SETTINGS)
    if "data" in options:
        options |= _choose_settings(rng, FIT_SETTINGS)
        if "holdout" in options and rng.random() < 0.5:
            options["early_stopping"] = 2
        if rng.random() < 0.5:
            hidden = rng.choice([(1,), (3,), (3, 2), (2,) * 5, (20, 2)])
            options |= {"model": "network", "hidden": hidden}
            options |= _choose_settings(rng, NETWORK_SETTINGS)
    optimizers = rng.sample(sorted(OPTIMIZERS), rng.choice([0, 1, 1, 2]))
    scene = Scene().with_options(**options, optimizer=optimizers, iterations=rng.choice([1, 40]))
    start = make_plan(scene).starts[0]
    if rng.random() < 0.35:
        ranges = [(-1.0, 2.0), (0.5, None), (None, None)]
        scene = replace(scene, bounds=tuple(rng.choice(ranges) for _ in start))
    if rng.random() < 0.3:
        scene = replace(scene, pinned=scene.extract_run(0), seed=3)
        if scene.model == "network" and not scene.bounds and rng.random() < 0.5:
            return replace(scene, hidden=(4, 2))
    if rng.random() < 0.3:
        points = 1 + np.outer(0.5 ** np.arange(rng.choice([2, 9])), np.ones(len(start)))
        scene = add_imported_path(scene, ImportedPath.from_points("<b>mine", points))
    return scene


def generate_scene(rng):
    """Return a valid scene with a random problem, settings, runs and view."""
    while True:
        try:
            scene = _generate_candidate(rng)
            make_plan(scene)
        except InputError:
            continue
        return scene.with_view(
            main=rng.choice(MAIN_VIEWS),
            panel=rng.choice(PANELS),
            plane=rng.choice(PLANES),
            edges=rng.choice(EDGE_QUANTITIES),
            layers=tuple(rng.sample(LAYERS, rng.choice([0, 0, 1]))),
            sweep_axis=rng.choice([None, "beta", "momentum"]),
            derivatives=rng.random() < 0.3,
        )
