"""The bundled lessons. Expected figures were computed with NumPy and statsmodels."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from sklearn.linear_model import Lasso, LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gdexplorer.cli.main import main
from gdexplorer.engine.imported_path import ImportedPath
from gdexplorer.formula.typeset import render_svg
from gdexplorer.lessons.challenge import SETTING_LABELS, evaluate_challenge, run_challenge
from gdexplorer.lessons.file import load_lesson
from gdexplorer.lessons.markup import find_formulas, parse_paragraphs
from gdexplorer.lessons.quantities import evaluate_quantity, find_first_lasting_step
from gdexplorer.lessons.registry import get_bundled_lessons
from gdexplorer.lessons.validation import validate_lesson
from gdexplorer.scene.file import parse_scene_settings
from gdexplorer.scene.plan import make_plan
from gdexplorer.scene.scene import RunSetup, Scene

NAMES = list(get_bundled_lessons())
NEAR_OPTIMUM = "max(|θ0 + 0.3630755213|, |θ1 - 0.4157554164|) < 1e-6"


@cache
def load_bundled_lesson(name):
    return load_lesson(get_bundled_lessons()[name].path)


@cache
def compute_runs(name, page):
    return make_plan(load_bundled_lesson(name).pages[page - 1].scene).execute()


@pytest.mark.parametrize("name", NAMES)
def test_bundled_lesson_numbers_are_true_and_only_solution_passes(name):
    *pages, last = load_bundled_lesson(name).pages
    assert validate_lesson(load_bundled_lesson(name)) == []
    assert all(page.introduction and page.question and page.explanation for page in pages)
    assert run_challenge(last.challenge, last.scene, last.challenge.solution).is_passed
    assert not run_challenge(last.challenge, last.scene, last.scene).is_passed


@pytest.mark.parametrize("name", NAMES)
def test_bundled_lesson_every_formula_is_typeset(name):
    for page in load_bundled_lesson(name).pages:
        for text in page.texts:
            assert all(b"<path" in render_svg(formula) for formula in find_formulas(text))
            words = [
                span.text
                for spans in parse_paragraphs(text)
                for span in spans
                if span.kind != "math"
            ]
            assert not set("".join(words)) & set("$*\\")


@pytest.mark.parametrize("name", NAMES)
def test_bundled_challenge_controls_can_produce_the_solution(name):
    page = load_bundled_lesson(name).pages[-1]
    solution, scene = page.challenge.solution, page.scene
    for options in page.choices.values():
        [chosen] = [
            each for each in options.values() if parse_scene_settings(each, solution) == solution
        ]
        scene = parse_scene_settings(chosen, scene)
    if "step_size" not in scene.view.hidden_controls:
        scene = scene.with_every_run(step_size=solution.selected_run.step_size)
    if "loss" not in scene.view.hidden_controls:
        scene = replace(scene, loss=solution.loss)
    assert replace(scene, start=solution.start) == solution  # the start can always be dragged


def test_bundled_lessons_course_terms_are_introduced_in_bold():
    assert len(NAMES) == 21
    texts = [
        text for name in NAMES for page in load_bundled_lesson(name).pages for text in page.texts
    ]
    spans = [span for text in texts for each in parse_paragraphs(text) for span in each]
    assert {span.text.casefold() for span in spans if span.kind == "bold"} >= {
        *("objective", "cost", "loss", "derivative", "partial derivative", "gradient"),
        *("learning rate", "argmin", "critical point", "local minimum", "global minimum"),
        *("saddle point", "convex", "likelihood", "backpropagation"),
    }
    assert any(span.text.startswith("x^*") for span in spans)


@pytest.mark.parametrize(
    ("name", "page", "expression", "step", "expected"),
    [
        ("derivative", 2, "x", None, 0.060466),
        ("step-size", 1, "x", None, 3.486784),
        ("step-size", 2, "x", 1, 0),
        ("step-size", 3, "x", None, 1.073742),
        ("step-size", 4, "x", 2, 10),
        ("step-size", 5, "x", None, 61.917364),
        ("constraints", 2, "x", None, 1),
        ("constraints", 2, "y", None, 1),
        ("constraints", 2, "dx", None, -3),
        ("constraints", 2, "dy", None, -1),
        ("convergence-rates", 1, "sqrt((x^2 + y^2)/17)", 1, 99 / 101),
        ("convergence-rates", 2, "loss/58", 1, (99 / 101) ** 2),
        ("convergence-rates", 4, "loss", 1, 0),
        ("gradient", 1, "dx", 0, -1),
        ("gradient", 1, "dy", 0, -8),
        ("local-minima", 1, "x", None, 1.130901),
        ("local-minima", 1, "loss", None, -1.070230),
        ("local-minima", 2, "x", None, -1.300840),
        ("local-minima", 2, "loss", None, -3.513905),
        ("saddles", 1, "|x| + |y|", None, 0),
        ("fit-a-line", 2, "θ0", None, 67.549495),
        ("fit-a-line", 2, "θ1", None, -14.555932),
        ("fit-a-line", 3, "θ0", None, -0.363076),
        ("fit-a-line", 3, "θ1", None, 0.415755),
        ("fit-a-line", 3, "loss", None, 0.042067),
        ("log-loss", 1, "|θ0 + 5| + |θ1 - 4|", None, 0),
        ("log-loss", 2, "loss", None, 0.111403),
        ("log-loss", 2, "accuracy", None, 0.96),
        ("log-loss", 3, "loss / rows", None, 0.048382),
        ("pendulum", 1, "limit", None, 0.055412),
        ("backpropagation", 1, "loss", None, 0.25),
        ("backpropagation", 2, "accuracy", None, 1),
        ("chain-rule", 1, "loss", 0, -8),
        ("chain-rule", 1, "da", 0, 6),
        ("chain-rule", 1, "db", 0, -4),
        ("chain-rule", 1, "dc", 0, -2),
        ("chain-rule", 1, "df", 0, 4),
        ("chain-rule", 3, "dx", 0, 7),
    ],
)
def test_evaluate_quantity_bundled_page_matches_reference(name, page, expression, step, expected):
    assert evaluate_quantity(
        compute_runs(name, page)[0].trajectory, expression, step
    ) == pytest.approx(expected, abs=5e-7)


@pytest.mark.parametrize(
    ("name", "page", "condition", "step"),
    [
        ("saddles", 2, "|y| > 1", 76),
        ("feature-scaling", 1, NEAR_OPTIMUM, 751),
        ("feature-scaling", 3, NEAR_OPTIMUM, 1),
        ("momentum", 2, "loss < 1e-6", 24),
    ],
)
def test_find_first_lasting_step_bundled_page_matches_reference(name, page, condition, step):
    assert find_first_lasting_step(compute_runs(name, page)[0].trajectory, condition) == step


def test_bundled_lessons_qualitative_claims_hold():
    slopes = [compute_runs("outliers", page)[0].x[1] for page in (1, 2, 3)]
    assert slopes == pytest.approx([0.4194, 0.5558, 0.4194], abs=5e-5)
    for page in (2, 3):
        assert compute_runs("log-loss", page)[0].x == pytest.approx([-21.1256, 12.9475], abs=5e-5)
    assert compute_runs("log-loss", 3)[0].loss == pytest.approx(7.2572, abs=5e-5)
    [oscillating] = compute_runs("pendulum", 1)
    assert oscillating.path[1:5, 1] == pytest.approx([0.614, 0.057, 0.569, 0.105], abs=5e-4)
    assert (np.diff(oscillating.losses) < 0).all()
    assert (
        compute_runs("pendulum", 3)[0].outcome
        == compute_runs("momentum", 1)[0].outcome
        == "diverged"
    )
    assert [run.x[0] for run in compute_runs("local-minima", 3)] == pytest.approx(
        [-1.3008, 1.1309], abs=1e-3
    )
    tied = compute_runs("local-minima", 4)
    assert len({tuple(run.x.round(2)) for run in tied}) == 4
    assert max(run.loss for run in tied) < 1e-9
    assert compute_runs("maximising", 2)[0].path == pytest.approx(
        compute_runs("maximising", 3)[0].path
    )
    one, sixteen, whole = (run.losses[-200:].std() for run in compute_runs("mini-batches", 2))
    assert one > sixteen > whole


@pytest.mark.parametrize(
    ("settings", "label"),
    [
        ({"start": [0]}, "the start"),
        ({"runs": [{"step_size": 0.15, "start": [0]}]}, "the start"),
        ({"function": "x^2"}, "the function"),
        ({"optimizer": "newton"}, "the optimizer"),
        ({"iterations": 1000}, "the iterations"),
    ],
    ids=str,
)
def test_run_challenge_fixed_setting_changed_is_violation(settings, label):
    page = load_bundled_lesson("step-size").pages[-1]
    result = run_challenge(
        page.challenge, page.scene, parse_scene_settings(settings, page.challenge.solution)
    )
    assert not result.is_passed
    assert result.violation == f"That changes {label}. Here you may change only the step size."


def test_run_challenge_outlier_removed_is_violation():
    page = load_bundled_lesson("outliers").pages[-1]
    assert (
        "the data"
        in run_challenge(page.challenge, page.scene, replace(page.scene, data="iris")).violation
    )


def test_setting_labels_cover_every_run_setting():
    settings = {*Scene.__dataclass_fields__, *RunSetup.__dataclass_fields__}
    assert settings - set(SETTING_LABELS) == {"runs", "pinned", "view", "shown", "path"}


def test_cli_lesson_name_lists_and_runs_first_page(capsys):
    def run_command(*arguments):
        with pytest.raises(SystemExit, match="0"):
            main(arguments)
        return capsys.readouterr().out

    assert [line.split()[0] for line in run_command("list", "lessons").splitlines()] == NAMES
    for name in ("step-size", str(get_bundled_lessons()["step-size"].path)):
        [run] = json.loads(run_command("run", name, "--json"))["runs"]
        assert run["parameters"]["x"] == pytest.approx(3.486784)


def test_overfitting_lesson_figures_match_scikit_learn():
    runs = [compute_runs("overfitting", page)[0] for page in range(1, 7)]
    models = {0: LinearRegression(), 1: LinearRegression(), 4: Ridge(10 * 0.01)}
    models[5] = Lasso(0.02 / 2, tol=1e-12, max_iter=10**6)
    for index, model in models.items():
        fit = runs[index].trajectory.problem
        pipeline = make_pipeline(StandardScaler(), model).fit(fit.x, fit.y)
        expected = np.mean((pipeline.predict(fit.held_out_x) - fit.held_out_y) ** 2)
        assert runs[index].held_out_loss == pytest.approx(expected, rel=1e-4)
    np.testing.assert_array_equal(runs[5].x[1:] == 0, models[5].coef_ == 0)
    assert [run.finding for run in runs] == [None, None, "overfitting", None, None, None]


def test_challenge_imported_path_of_solution_does_not_pass():
    page = load_bundled_lesson("step-size").pages[-1]
    (solution_run,) = make_plan(page.challenge.solution).execute()
    attempt = page.scene.with_run(0, path=ImportedPath.from_points("copy", solution_run.path))
    result = evaluate_challenge(page.challenge, page.scene, attempt, solution_run.trajectory)
    assert not result.is_passed
    assert "imported path" in result.violation
