"""The effect that standardization would have on a fit's condition number."""

import numpy as np

from gdexplorer.analysis.curvature import ROUNDING_RTOL, Curvature
from gdexplorer.analysis.diagnosis.active_set import ActiveSetProblem
from gdexplorer.problems.problem import Problem

_MAX_ROWS = 2000
_MIN_IMPROVEMENT = 5  # a smaller ratio is not worth a suggestion
_MAX_RELIABLE_CONDITION = 1e12


def compare_condition_numbers(problem: Problem, curvature: Curvature) -> tuple[float, float] | None:
    """Return the condition number before and after standardization, if that cuts it by much."""
    fit = problem.fit
    if fit is None or fit.standardize or fit.model.is_custom or fit.l1:
        return None
    if isinstance(problem, ActiveSetProblem) and problem.is_at_bound.any():
        return None
    x = fit.x[:: -(-fit.row_count // _MAX_ROWS)]
    means, stds = x.mean(axis=0), x.std(axis=0)
    if not (stds > ROUNDING_RTOL * np.abs(means)).all():
        return None
    before, hessian = curvature.condition_number, curvature.hessian
    if fit.model.is_linear and hessian is not None and before and before < _MAX_RELIABLE_CONDITION:
        to_original = np.diag([1, *1 / stds])
        to_original[0, 1:] = -means / stds
        penalty = np.diag([0] + [2 * fit.l2] * len(means))
        after = np.linalg.cond(to_original.T @ (hessian - penalty) @ to_original + penalty)
    else:  # the Hessian says too little, so use the Gram matrix of the features
        before, after = (
            np.linalg.cond(np.column_stack([np.ones(len(x)), features])) ** 2
            for features in (x, (x - means) / stds)
        )
    is_worthwhile = after < _MAX_RELIABLE_CONDITION and _MIN_IMPROVEMENT * after < before < np.inf
    return (before, after) if is_worthwhile else None
