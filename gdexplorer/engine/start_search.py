"""A seeded multi-start search for the start of a custom model.

Each round draws the nonlinear parameters at the scales that dimensional analysis gives, solves for
the linear ones by least squares (variable projection; Golub and Pereyra, 1973), and runs the
reference solver from the most promising draws. All work is bounded by counts.
"""

from dataclasses import dataclass

import numpy as np

from gdexplorer.cancellation import NEVER_CANCELLED, CancellationToken
from gdexplorer.engine.dimensions import infer_unit_exponents
from gdexplorer.engine.solver import estimate_iteration_cost, solve_reference
from gdexplorer.formula.differentiate import build_gradient
from gdexplorer.formula.evaluate import evaluate_nodes
from gdexplorer.formula.tree import find_symbol_names, make_symbol
from gdexplorer.problems.fit import Fit

_MAX_SEARCH_ROWS = 2_000
_MAX_SCREENING_ROWS = 250
_DRAWS_PER_NONLINEAR_PARAMETER = 96
_MAX_DRAWS = 512
_MAX_SCREENING_VALUES = 1_000_000  # bounds the memory of one round's design matrices
_SOLVES_PER_GROUP = 6
_SHORT_ITERATIONS, _LONG_ITERATIONS = 40, 1_000
_MAX_ROUNDS = 12
_BUDGET_NS = 5e8  # in estimated operations, not measured time
_EQUAL_LOSS_RTOL = 1e-7
_EXACT_FIT_RTOL = 1e-11  # residuals below this fraction of the targets are rounding errors


@dataclass(frozen=True, eq=False)
class StartSearchResult:
    """The chosen `start`, and a `loss_bound` that a run is below if it found the best minimum."""

    start: np.ndarray
    loss_bound: float


def search_start(
    fit: Fit, seed: int, token: CancellationToken = NEVER_CANCELLED
) -> StartSearchResult:
    """Find the lowest minimum of a custom model, and return a start in its basin.

    The start is that minimum rounded to as few significant digits as still lead back to it, so it
    is easy to read and leaves a descent to watch.
    """
    if fit.loss.is_classification:
        baseline, exact_fit_loss = _compute_loss(fit, 0.0), _EXACT_FIT_RTOL
    else:
        baseline = _compute_loss(fit, fit.y.mean())
        exact_fit_loss = _compute_loss(fit, fit.y + _EXACT_FIT_RTOL * np.abs(fit.y).max())

    def get_loss_bound(loss: float) -> float:
        return loss * (1 + _EQUAL_LOSS_RTOL) + exact_fit_loss

    subsample = fit.subsample(_MAX_SEARCH_ROWS)
    sampler = _StartSampler(subsample.subsample(_MAX_SCREENING_ROWS), seed)
    nonlinear_count = len(sampler.nonlinear_indexes)
    round_cost = 2 * _SOLVES_PER_GROUP * _SHORT_ITERATIONS * estimate_iteration_cost(subsample)
    best, best_loss, unimproved_rounds = fit.default_start, np.inf, 0
    for _ in range(int(np.clip(_BUDGET_NS / round_cost, 1, _MAX_ROUNDS))):
        token.raise_if_cancelled()
        starts = [best[None], sampler.draw_starts()]
        if nonlinear_count > 1 and best_loss < np.inf:
            starts.append(sampler.draw_starts(around=best))
        short = solve_reference(subsample, np.vstack(starts), _SHORT_ITERATIONS)
        finalists = short.points[np.argsort(short.values, kind="stable")[:3]]
        long = solve_reference(subsample, finalists, _get_iteration_limit(subsample))
        loss = float(long.values.min())
        unimproved_rounds = 0 if get_loss_bound(loss) < best_loss else unimproved_rounds + 1
        if loss < np.inf:
            points = np.vstack([long.points, short.points])
            is_tied = np.concatenate([long.values, short.values]) <= get_loss_bound(loss)
            best, best_loss = min(points[is_tied], key=sampler.measure_complexity), loss
            # More nonlinear parameters mean more local minima, so the search persists for longer.
            if unimproved_rounds >= nonlinear_count - 1 or loss <= exact_fit_loss:
                break

    iterations = _get_iteration_limit(fit)
    solution = solve_reference(fit, best[None], iterations)
    minimum, loss = solution.points[0], float(solution.values[0])
    max_start_loss = loss + max(baseline - loss, loss / 10) / 4  # well inside the basin
    for digits in range(1, 16):
        token.raise_if_cancelled()
        start = np.array([float(f"{value:.{digits}g}") for value in minimum])
        if fit.compute_values(start) <= max_start_loss and (
            solve_reference(fit, start[None], iterations).values[0] <= get_loss_bound(loss)
        ):
            return StartSearchResult(start, get_loss_bound(loss))
    return StartSearchResult(minimum, get_loss_bound(loss))


class _StartSampler:
    """Draws starts at the data's scales, and keeps those with the lowest loss."""

    def __init__(self, fit: Fit, seed: int) -> None:
        self._fit, self._random = fit, np.random.RandomState([seed, 4])
        self._exponents = infer_unit_exponents(fit.model)
        # A classifier's output is a logit, which least squares can aim at ±2.
        self._targets = 4 * fit.y - 2 if fit.loss.is_classification else fit.y
        self._columns = np.column_stack([fit.x, self._targets])
        magnitudes, ranges = np.abs(self._columns).max(axis=0), np.ptp(self._columns, axis=0)
        self._magnitudes = np.where(magnitudes > 0, magnitudes, 1.0)
        self._ranges = np.where(ranges > 0, ranges, self._magnitudes)

        partials = build_gradient(fit.model.prediction, list(map(make_symbol, fit.variables)))
        self._linear_indexes: list[int] = []
        for index, partial in enumerate(partials):
            linear_names = {fit.variables[each] for each in (*self._linear_indexes, index)}
            if linear_names.isdisjoint(find_symbol_names(partial)):
                self._linear_indexes.append(index)
        self._basis_functions = [partials[index] for index in self._linear_indexes]
        self.nonlinear_indexes = sorted(set(range(fit.dimension)) - set(self._linear_indexes))

    def draw_starts(self, around: np.ndarray | None = None) -> np.ndarray:
        """Return the best of many draws. With `around`, a draw changes only part of that point."""
        nonlinear_count = len(self.nonlinear_indexes)
        max_count = _MAX_SCREENING_VALUES // (self._fit.row_count * (len(self._linear_indexes) + 1))
        count = max(1, min(_DRAWS_PER_NONLINEAR_PARAMETER * nonlinear_count, _MAX_DRAWS, max_count))
        points = np.zeros((count, self._fit.dimension))
        with np.errstate(all="ignore"):
            for index in self.nonlinear_indexes:
                points[:, index] = self._draw_parameter(self._exponents[index], count)
            if around is not None:
                ranks = self._random.rand(count, nonlinear_count).argsort(axis=1)
                is_redrawn = np.zeros(points.shape, dtype=bool)
                is_redrawn[:, self.nonlinear_indexes] = ranks <= np.arange(count)[:, None] % 3
                points = np.where(is_redrawn, points, around)
            losses = self._project(points)
        order = np.argsort(losses, kind="stable")[: max(1, int((losses < np.inf).sum()))]
        # The very best draws often share one basin, so the ranks are spread over the best quarter.
        spread = np.geomspace(1, max(len(order) / 4, min(len(order), 8)), _SOLVES_PER_GROUP) - 1
        starts: np.ndarray = points[order[np.unique(np.ceil(spread - 1e-9).astype(int))]]
        return starts

    def measure_complexity(self, point: np.ndarray) -> float:
        """Rank equal minima, preferring positive widths and the lowest of aliased frequencies."""
        with np.errstate(all="ignore"):
            scaled = point / np.prod(self._magnitudes**self._exponents, axis=1)
        return float(np.abs(np.where(scaled < 0, 2 * scaled, scaled))[self.nonlinear_indexes].sum())

    def _draw_parameter(self, exponents: np.ndarray, count: int) -> np.ndarray:
        """Draw values for a parameter whose unit has these exponents of the data's columns."""
        random = self._random
        # A rate or a width relates to a column's range; a power law's coefficient to its magnitude.
        widths = self._ranges * 10 ** random.uniform(-2.2, 0.3, (count, 1))
        magnitudes = self._magnitudes * 10 ** random.uniform(-0.7, 0.7, (count, 1))
        scales = np.where(random.rand(count, 1) < 0.6, widths, magnitudes)
        values: np.ndarray = np.prod(scales**exponents, axis=1)
        if not exponents.any():
            values = 10 ** random.uniform(-0.7, 1, count)
        # The analysis can be wrong, as when a constant in the formula has a unit.
        values *= np.where(random.rand(count) < 0.15, 10 ** random.uniform(-3, 3, count), 1)
        signs = np.where(random.rand(count) < 0.25, -1, 1)
        if np.count_nonzero(exponents) == 1 and exponents.sum() == 1:  # it may be a location
            locations = random.choice(self._columns[:, exponents.argmax()], count)
            locations += 0.01 * widths[:, exponents.argmax()] * random.standard_normal(count)
            values = np.where(random.rand(count) < 0.5, locations, values)
        values *= signs
        return values

    def _project(self, points: np.ndarray) -> np.ndarray:
        """Set the linear parameters of `points` by least squares, and return the squared errors."""
        fit = self._fit
        points[:, self._linear_indexes] = 0.0
        bindings = dict(zip(fit.variables, points.T[..., None], strict=True))
        bindings.update(zip(fit.model.features, fit.x.T, strict=True))
        terms = evaluate_nodes([fit.model.prediction, *self._basis_functions], bindings)
        shape = len(points), fit.row_count
        values = np.stack([np.broadcast_to(term, shape) for term in terms], axis=-1)
        is_defined = (np.abs(values) < 1e150).all(axis=(1, 2))
        values[~is_defined] = 0.0
        residuals, design = self._targets - values[..., 0], values[..., 1:]
        if self._linear_indexes:
            norms = np.maximum(np.abs(design).max(axis=1, keepdims=True), 1e-150)
            design = design / norms
            coefficients = np.linalg.pinv(design, 1e-13) @ residuals[..., None]
            residuals = residuals - (design @ coefficients)[..., 0]
            points[:, self._linear_indexes] = coefficients[..., 0] / norms[:, 0]
        return np.where(is_defined, (residuals**2).sum(axis=1), np.inf)


def _compute_loss(fit: Fit, prediction: float | np.ndarray) -> float:
    """Return the objective for a given prediction: one value, or one for each row."""
    (row_losses,) = evaluate_nodes([fit.loss.tree], {"h": prediction, "y": fit.y})
    return float(fit.row_weight * np.sum(row_losses))


def _get_iteration_limit(fit: Fit) -> int:
    within_budget = _BUDGET_NS / 10 / estimate_iteration_cost(fit)
    return int(np.clip(within_budget, _SHORT_ITERATIONS, _LONG_ITERATIONS))
