"""Iterates and final points, on seeded exercises of several kinds."""

from concurrent.futures import CancelledError
from dataclasses import replace

import numpy as np
import pytest

from gdexplorer.cancellation import NEVER_CANCELLED, CancellationToken
from gdexplorer.engine.config import RunConfig
from gdexplorer.homework.assignment import Assignment
from gdexplorer.homework.submissions import AnswerKind, grade_text
from gdexplorer.problems.fit import Fit
from gdexplorer.problems.problem import FormulaProblem
from tests.homework.students import KINDS, format_table, make_exercise

SCALING = {"factor-2", "sum-not-mean", "log-base"}


@pytest.fixture(params=[(kind, seed) for kind in KINDS for seed in (0, 1, 2)], ids=str)
def exercise(request):
    return make_exercise(*request.param)


def make_bowl_assignment(config=None, allows_any_start=False):
    """Under plain descent x − 1 shrinks by 0.9 a step, and y by 0.5."""
    config = config or RunConfig(0.05, 10)
    return Assignment(
        FormulaProblem("(x-1)^2 + 5y^2"), np.array([4.0, 3.0]), config, allows_any_start
    )


def test_grade_iterates_each_mistake_gives_name_and_first_step(exercise):
    for mistake in exercise.mistakes:
        for number_format in ("%.17g", "%.5f"):
            result = exercise.grade_table(exercise.compute_iterates(mistake), number_format)
            assert mistake in result.mistakes, (mistake, number_format, result)
            assert set(result.mistakes) <= {mistake} | (
                {"step-size"} if mistake in SCALING else set()
            )
            assert result.first_wrong_step == (None if mistake == "off-by-one" else 1)


def test_grade_final_point_each_mistake_is_named(exercise):
    for mistake in exercise.mistakes:
        result = grade_text(
            exercise.assignment,
            AnswerKind.FINAL_POINT,
            format_table(exercise.compute_iterates(mistake)[-1:], "%.9g"),
        )
        assert mistake in result.mistakes, (mistake, result)


@pytest.mark.parametrize("number_format", ["%.17g", "%.4f", "%.2f", "%.3g", "%.2e"])
def test_grade_iterates_rounded_is_correct(exercise, number_format):
    assert exercise.grade_table(exercise.compute_iterates(), number_format).correct
    assert grade_text(
        exercise.assignment,
        AnswerKind.FINAL_POINT,
        format_table(exercise.compute_iterates()[-1:], number_format),
    ).correct


@pytest.mark.parametrize(
    "round_point",
    [lambda x: x.round(3), lambda x: x.astype(np.float32)],
    ids=["3-decimals", "float32"],
)
def test_grade_iterates_rounded_at_each_step_is_correct(exercise, round_point):
    path = [round_point(exercise.start)]
    for _ in range(exercise.iterations):
        path.append(
            round_point(
                path[-1] - exercise.step_size * exercise.gradient(path[-1].astype(float), np.log)
            )
        )
    assert exercise.grade_table(path).correct


def test_grade_iterates_arithmetic_error_gives_other_and_step(exercise):
    path = exercise.compute_iterates()
    path[4:, 0] += 0.02
    result = exercise.grade_table(path, "%.4f")
    assert (result.mistakes, result.first_wrong_step) == (["other"], 4)


def test_grade_final_point_random_gives_other(exercise):
    point = exercise.compute_iterates()[-1] + np.random.RandomState(exercise.iterations).normal(
        0, 0.3, len(exercise.start)
    )
    assert grade_text(
        exercise.assignment, AnswerKind.FINAL_POINT, format_table([point], "%.6f")
    ).mistakes == ["other"]


def test_grade_iterates_equal_causes_names_both(exercise):
    result = exercise.grade_table(exercise.compute_iterates("factor-2"), "%.6f")
    assert result.mistakes == ["factor-2", "step-size"]
    assert f"step size was {exercise.step_size / 2:g}" in result.explanation


@pytest.mark.parametrize(
    ("kind", "mistakes"),
    [
        ("tilted", ("sign", "sequential-update")),
        ("hill", ("sign", "step-size")),
        ("mse", ("factor-2", "sum-not-mean")),
        ("entropy", ("log-base", "off-by-one")),
    ],
    ids=str,
)
def test_grade_iterates_two_mistakes_names_both(kind, mistakes):
    exercise = make_exercise(kind, 5)
    assert set(mistakes) <= set(
        exercise.grade_table(exercise.compute_iterates(*mistakes), "%.8g").mistakes
    )


def test_grade_iterates_mean_for_summed_loss_gives_sum_not_mean():
    exercise = make_exercise("mse", 5)
    summed = replace(exercise, problem=Fit(exercise.problem.x, exercise.problem.y, "mse", sum=True))
    assert "sum-not-mean" in summed.grade_table(exercise.compute_iterates()).mistakes


def test_grade_iterates_momentum_uses_assigned_optimizer():
    def format_path(sign):
        points, velocity = [np.array([4.0, 3.0])], 0
        for _ in range(10):
            velocity = 0.9 * velocity + sign * np.array([2, 10]) * (points[-1] - [1, 0])
            points.append(points[-1] - 0.05 * velocity)
        return format_table(points, "%.5f")

    assignment = make_bowl_assignment(RunConfig(0.05, 10, "momentum"))
    assert grade_text(assignment, AnswerKind.ITERATES, format_path(1)).correct
    assert grade_text(assignment, AnswerKind.ITERATES, format_path(-1)).mistakes == ["sign"]
    assert (
        grade_text(make_bowl_assignment(), AnswerKind.ITERATES, format_path(1)).first_wrong_step
        == 2
    )


def test_grade_iterates_overflow_is_graded():
    with np.errstate(over="ignore"):
        path = [1, 0] + 3 * np.array([1.1, 1.5]) ** np.arange(2001)[:, None]
    assert np.isinf(path[-1, 1])
    assert grade_text(
        make_bowl_assignment(RunConfig(0.05, 2000)), AnswerKind.ITERATES, format_table(path)
    ).mistakes == ["sign"]


def test_grade_iterates_short_table_with_open_length_is_correct():
    result = grade_text(make_bowl_assignment(), AnswerKind.ITERATES, "4,3\n3.7,1.5\n3.43,0.75")
    assert result.correct and "was set has 10 steps" in result.explanation


def test_grade_iterates_other_start_is_wrong_only_if_start_is_set():
    down, up = "5,5\n4.6,2.5\n4.24,1.25", "5,5\n5.4,7.5\n5.84,11.25"
    result = grade_text(make_bowl_assignment(), AnswerKind.ITERATES, down)
    assert (result.mistakes, result.first_wrong_step) == (["other"], 0)
    assert "start should be (4, 3)" in result.explanation
    assert grade_text(
        make_bowl_assignment(allows_any_start=True), AnswerKind.ITERATES, down
    ).correct
    assert grade_text(
        make_bowl_assignment(allows_any_start=True), AnswerKind.ITERATES, up
    ).mistakes == ["sign"]
    assert grade_text(
        make_bowl_assignment(allows_any_start=True), AnswerKind.ITERATES, "0,0\n0,0"
    ).mistakes == ["other"]


@pytest.mark.parametrize(
    "text",
    [
        *("2.046, 0.003", "(2.05, 0.00)", "2,046; 0,0029", "x = 2.046, y = 0.003"),
        *("array([2.04603532, 0.00292969])", "[np.float64(2.046), np.float64(0.00293)]"),
    ],
)
def test_grade_final_point_common_notation_is_correct(text):
    assert grade_text(make_bowl_assignment(), AnswerKind.FINAL_POINT, text).correct


@pytest.mark.parametrize("text", ["2.04700, 0.00293", "1, 0", "2.046, 0.007"])
def test_grade_final_point_wrong_digit_is_wrong(text):
    assert not grade_text(make_bowl_assignment(), AnswerKind.FINAL_POINT, text).correct


def test_grade_final_point_path_is_the_mutated_run():
    exercise = make_exercise("tilted", 4)
    ascent = exercise.compute_iterates("sign")
    result = grade_text(exercise.assignment, AnswerKind.FINAL_POINT, format_table(ascent[-1:]))
    assert result.make_path(NEVER_CANCELLED) == pytest.approx(ascent)
    token = CancellationToken()
    token.cancel()
    with pytest.raises(CancelledError):
        result.make_path(token)


def compute_bowl_path(step_count, sign=-1):
    return [1, 0] + 3 * (1 + sign * np.array([0.1, 0.5])) ** np.arange(step_count + 1)[:, None]


@pytest.mark.parametrize(
    ("iterations", "step_count", "mistakes"),
    [
        (10, 10, []),
        (10, 9, ["off-by-one"]),
        (10, 8, ["incomplete"]),
        (10, 1, ["incomplete"]),
        (1000, 60, ["incomplete"]),
        (1000, 200, []),
    ],
    ids=["all", "one-missing", "two-missing", "one-step", "not-converged", "converged"],
)
def test_grade_iterates_missing_rows_give_incomplete(iterations, step_count, mistakes):
    assignment = replace(make_bowl_assignment(RunConfig(0.05, iterations)), requires_all_steps=True)
    text = format_table(compute_bowl_path(step_count))
    assert grade_text(assignment, AnswerKind.ITERATES, text).mistakes == mistakes


def test_grade_iterates_short_and_wrong_names_both():
    assignment = replace(make_bowl_assignment(), requires_all_steps=True)
    text = format_table(compute_bowl_path(4, sign=1))
    assert grade_text(assignment, AnswerKind.ITERATES, text).mistakes == ["sign", "incomplete"]


@pytest.mark.parametrize(("stop", "mistakes"), [(20, []), (11, ["incomplete"])], ids=str)
def test_grade_iterates_periodic_log_counts_missing_rows_not_steps(stop, mistakes):
    assignment = replace(make_bowl_assignment(RunConfig(0.05, 20)), requires_all_steps=True)
    rows = np.column_stack([range(21), compute_bowl_path(20)])[:stop:5]
    text = "step,x,y\n" + format_table(rows)
    assert grade_text(assignment, AnswerKind.ITERATES, text).mistakes == mistakes


@pytest.mark.parametrize(
    "text",
    [
        "y = 0.003, x = 2.046",
        "y: 0,003; x: 2,046",
        "(y, x) = (0.003, 2.046)",
        "y_10 = 0.003, x_10 = 2.046",
        "[[2.046], [0.003]]",
        "x = [2.046, 0.003]",
        "tensor([2.0460, 0.0029], dtype=torch.float64)",
        "{'y': 0.003, 'x': 2.046}",
    ],
)
def test_grade_final_point_labels_bind_by_name(text):
    assert grade_text(make_bowl_assignment(), AnswerKind.FINAL_POINT, text).correct


def test_grade_final_point_exchanged_labels_gives_swapped():
    result = grade_text(make_bowl_assignment(), AnswerKind.FINAL_POINT, "y = 2.046, x = 0.003")
    assert result.mistakes == ["swapped"]


def test_grade_text_weights_and_bias_bind_by_name():
    line, plane = make_exercise("mse", 0), make_exercise("half-mse", 0)
    bias, *weights = plane.compute_iterates()[-1].round(6).tolist()
    assert grade_text(
        plane.assignment, AnswerKind.FINAL_POINT, f"w = {weights}, b = {bias}"
    ).correct
    rows = format_table(line.compute_iterates()[:, ::-1])
    assert grade_text(line.assignment, AnswerKind.ITERATES, f"w,b\n{rows}").correct
    assert not grade_text(line.assignment, AnswerKind.ITERATES, f"b,w\n{rows}").correct


@pytest.mark.parametrize("has_proximal_step", [True, False])
def test_grade_iterates_with_clipping_l1_and_bounds_requires_each_step(has_proximal_step):
    x, y = np.array([-1.5, -0.5, 0.5, 1.5]), np.array([-2.0, 0, 3, 4])
    config = RunConfig(0.1, 12, bounds=((None, 0.5), (None, None)), clip_norm=3)
    assignment = Assignment(Fit(x, y, l1=0.5), np.zeros(2), config)
    path = [np.zeros(2)]
    for _ in range(12):
        errors = path[-1] @ [np.ones(4), x] - y
        gradient = 2 * np.array([errors.mean(), (errors * x).mean()])
        step = 0.1 * min(1, 3 / np.linalg.norm(gradient))
        bias, weight = path[-1] - step * gradient
        if has_proximal_step:
            bias, weight = min(bias, 0.5), max(weight - 0.5 * step, 0)
        path.append(np.array([bias, weight]))
    result = grade_text(assignment, AnswerKind.ITERATES, format_table(np.array(path)))
    assert bool(result.mistakes) != has_proximal_step
