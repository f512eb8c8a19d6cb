import numpy as np
import pytest

from gdexplorer.analysis.landscape.normalized_objective import NormalizedObjective
from gdexplorer.analysis.landscape.trust_region import MAX_DISTANCE, minimize_trust_region
from gdexplorer.problems.callables import CallableProblem
from gdexplorer.problems.problem import FormulaProblem

VIEW = ((-3.0, 3.0), (-1.0, 7.0))


@pytest.mark.parametrize("seed", range(12))
def test_minimize_trust_region_quadratic_reaches_linear_solution(seed):
    random = np.random.default_rng(seed)
    rotation, _ = np.linalg.qr(random.normal(size=(2, 2)))
    hessian = rotation @ np.diag(10 ** random.uniform(-2, 2, 2)) @ rotation.T
    linear_term = random.normal(size=2)
    (a, b), (_, c), (p, q) = *hessian.tolist(), linear_term.tolist()
    objective = NormalizedObjective(
        FormulaProblem(f"({a}*x^2 + {c}*y^2)/2 + ({b})*x*y - ({p})*x - ({q})*y"), VIEW
    )
    points, _ = minimize_trust_region(objective, random.uniform(size=(5, 2)))
    np.testing.assert_allclose(
        objective.denormalize_points(points), [np.linalg.solve(hessian, linear_term)] * 5, rtol=1e-5
    )


def test_minimize_trust_region_near_saddle_stops_at_max_distance():
    points, _ = minimize_trust_region(
        NormalizedObjective(FormulaProblem("x^2 - (y - 3)^2"), VIEW), np.array([[0.9, 0.501]])
    )
    assert points[0, 0] == pytest.approx(0.5) and points[0, 1] > 0.99 * MAX_DISTANCE


def test_minimize_trust_region_python_error_propagates():
    problem = CallableProblem(lambda x: {}["missing"], None, (2,))
    with pytest.raises(KeyError, match="missing"):
        minimize_trust_region(NormalizedObjective(problem, VIEW), np.array([[0.2, 0.2]]))
