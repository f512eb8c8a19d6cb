"""Tests of the reference solver."""

import numpy as np
import pytest

from gdexplorer.engine.solver import solve_reference
from gdexplorer.problems.problem import FormulaProblem


@pytest.mark.parametrize("unit", [1e-8, 1, 1e8])
def test_solve_reference_in_any_unit_finds_rosenbrock_minimum(unit):
    problem = FormulaProblem(f"(1 - x/{unit})^2 + 100(y*{unit} - (x/{unit})^2)^2")
    scale = np.array([unit, 1 / unit])
    solution = solve_reference(problem, np.array([[-1.2, 1], [0, 3]]) * scale)
    np.testing.assert_allclose(solution.points / scale, 1, rtol=1e-9)
    assert solution.has_stalled.all()


def test_solve_reference_near_saddle_descends_to_minimum():
    solution = solve_reference(FormulaProblem("x^2 + (y^2 - 1)^2"), np.array([[1, 1e-6]]))
    assert solution.points[0] == pytest.approx([0, 1], abs=1e-9)


def test_solve_reference_undefined_start_has_infinite_value():
    solution = solve_reference(FormulaProblem("x - ln(x)"), np.array([[-1.0], [50.0]]))
    assert solution.values.tolist() == [np.inf, pytest.approx(1)]
    assert solution.best_index == 1


def test_solve_reference_unbounded_objective_keeps_falling():
    solution = solve_reference(FormulaProblem("x + y^2"), np.array([[0.0, 1.0]]), 30)
    assert solution.values[0] < -1e6
    assert not solution.has_stalled[0]
