"""The figures of the lessons on softmax, initialization and depth, recomputed with NumPy."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.datasets import load_iris

from gdexplorer.lessons.file import load_lesson
from gdexplorer.lessons.quantities import evaluate_quantity
from gdexplorer.lessons.registry import get_bundled_lessons
from gdexplorer.scene.plan import make_plan


def run_page(name, number):
    page = load_lesson(get_bundled_lessons()[name].path).pages[number - 1]
    return make_plan(page.scene).create_descent(0).compute_trajectory()


def test_softmax_lesson_first_flower_matches_descent_on_p_minus_y():
    iris = load_iris()
    petals = iris.data[:, 2:]
    x = np.column_stack([np.ones(150), (petals - petals.mean(axis=0)) / petals.std(axis=0)])
    weights = np.zeros((3, 3))
    for _ in range(30):
        weights -= (softmax(x @ weights.T, axis=1) - np.eye(3)[iris.target]).T @ x / 150
    run, scores = run_page("softmax", 2), weights @ x[0]
    for name, expected in (("score", scores), ("probability", softmax(scores))):
        assert [evaluate_quantity(run, f"{name}{k}") for k in (1, 2, 3)] == pytest.approx(expected)


def test_initialization_lesson_units_separate_only_from_random_weights():
    zeros, equal, random = (np.asarray(run_page("initialization", n).points) for n in (1, 2, 3))
    assert not zeros.any()
    np.testing.assert_array_equal(equal[:, :3], equal[:, 3:6])
    assert abs(equal[-1] - equal[0]).max() > 1
    assert abs(random[-1, :3] - random[-1, 3:6]).max() > 1


def test_depth_lesson_sigmoid_gradient_shrinks_in_every_layer():
    run = run_page("vanishing-gradients", 1)
    x, y, point, matrices = run.problem.x, run.problem.y, run.points[0], []
    for inputs, units in pairwise((2, 8, 8, 8, 8, 8, 8, 1)):
        block, point = np.split(point, [units * (inputs + 1)])
        matrices.append(block.reshape(units, -1))
    outputs = [(x - x.mean(axis=0)) / x.std(axis=0)]
    for matrix in matrices:
        outputs.append(expit(matrix[:, 0] + outputs[-1] @ matrix[:, 1:].T))
    delta, norms = (outputs.pop() - y[:, None]) / len(y), []
    for matrix, inputs in zip(matrices[::-1], outputs[::-1], strict=True):
        norms.insert(0, np.linalg.norm(delta.T @ np.column_stack([np.ones(len(y)), inputs])))
        delta = delta @ matrix[:, 1:] * inputs * (1 - inputs)
    measured = [evaluate_quantity(run, f"gradient_norm{k}", 0) for k in range(1, 8)]
    assert measured == pytest.approx(norms)
    assert all(2 * earlier < later for earlier, later in pairwise(norms))
