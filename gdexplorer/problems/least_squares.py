"""Compression of a linear least-squares problem by QR factorization.

If [1 X y] = QR, then Q preserves norms, so the residuals of the rows of R have the same sum of
squares as those of the whole table. The cost of a step is then independent of the number of rows,
without the cancellation that comes from forming XᵀX.
"""

from functools import lru_cache

import numpy as np

from gdexplorer.formula.tree import ZERO, Node, make_symbol, substitute_symbols
from gdexplorer.problems.objective import L2_SYMBOL, Objective, ObjectiveGraph

_ROWS_PER_CHUNK = 8192
_MAX_UNROLLED_PARAMETERS = 6  # up to here, R is fastest as one formula with no loop over rows
_RANK_TOLERANCE = 1e-13  # relative to the largest singular value, after scaling the columns


def compute_r_factor(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return R of [1 x y] = QR, updated chunk by chunk so that the table is never copied whole."""
    r = np.zeros((x.shape[1] + 2,) * 2)
    for first_row in range(0, len(y), _ROWS_PER_CHUNK):
        rows = slice(first_row, first_row + _ROWS_PER_CHUNK)
        chunk = np.column_stack([np.ones(len(y[rows])), x[rows], y[rows]])
        r = np.asarray(np.linalg.qr(np.vstack([chunk, r]), mode="r"))
    return r


def solve_least_squares(r: np.ndarray) -> np.ndarray:
    """Return the least-squares parameters from R: those of minimum scaled norm, if not unique."""
    column_norms = np.linalg.norm(r[:, :-1], axis=0)
    column_norms[column_norms == 0] = 1
    scaled = np.linalg.lstsq(r[:, :-1] / column_norms, r[:, -1], rcond=_RANK_TOLERANCE)[0]
    return np.asarray(scaled / column_norms)


def build_objective(
    parameters: tuple[str, ...], loss: Node, penalty: Node, l2: float, r: np.ndarray
) -> Objective:
    """Build `penalty` plus the sum of the squared-error `loss` over the rows of `r`."""
    graph = _build_graph(parameters, loss, penalty)
    if graph.columns:
        return Objective(graph, [l2], list(r.T))
    return Objective(graph, [l2, *r[np.triu_indices(len(r))]])


@lru_cache(maxsize=32)
def _build_graph(parameters: tuple[str, ...], loss: Node, penalty: Node) -> ObjectiveGraph:
    def build_row_loss(entries: list[str]) -> Node:
        """Align `entries` with the last parameters, since a row of R omits its leading zeros."""
        pairs = zip(reversed(parameters), reversed(entries[:-1]), strict=False)
        h = sum((make_symbol(parameter) * make_symbol(entry) for parameter, entry in pairs), ZERO)
        return substitute_symbols(loss, {"h": h, "y": make_symbol(entries[-1])})

    width = len(parameters) + 1
    if len(parameters) > _MAX_UNROLLED_PARAMETERS:
        columns = [f"column {j}" for j in range(width)]
        row_loss = build_row_loss(columns)
        return ObjectiveGraph(parameters, penalty, (L2_SYMBOL,), row_loss, tuple(columns))
    rows = [[f"entry {i} {j}" for j in range(i, width)] for i in range(width)]
    constants = (L2_SYMBOL, *(entry for row in rows for entry in row))
    return ObjectiveGraph(parameters, sum(map(build_row_loss, rows), penalty), constants)
