"""Feature transforms, which map the selected columns to the inputs of a model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from gdexplorer.formula.evaluate import evaluate_nodes
from gdexplorer.formula.tree import Node


class FeatureTransform(Protocol):
    """A row-wise map of a feature matrix.

    Its statistics come from the training rows, and apply unchanged to held-out and new rows.
    """

    def apply(self, x: np.ndarray) -> np.ndarray:
        """Return the transformed features, with one row for each row of `x`."""


@dataclass(frozen=True)
class IndicatorFeatures:
    """Replaces each text column by a 0/1 feature for each of its levels but the first.

    `level_counts` is 0 for a numeric column. The values of a text column index its levels.
    """

    level_counts: tuple[int, ...]

    def apply(self, x: np.ndarray) -> np.ndarray:
        """Return the features, with each column's indicators at that column's position."""
        blocks = [
            np.round(column)[:, None] == np.arange(1, count) if count > 2 else column
            for column, count in zip(x.T, self.level_counts, strict=True)
        ]
        return np.column_stack(blocks).astype(np.float64, copy=False)


@dataclass(frozen=True)
class PolynomialFeatures:
    """Monomials of the features. Each term lists its factors, and follows its own prefix."""

    terms: tuple[tuple[int, ...], ...]

    def apply(self, x: np.ndarray) -> np.ndarray:
        """Return a feature for each term."""
        features = np.empty((len(self.terms), len(x)))
        products: dict[tuple[int, ...], np.ndarray | float] = {(): 1.0}
        with np.errstate(all="ignore"):
            for term, feature in zip(self.terms, features, strict=True):
                products[term] = np.multiply(products[term[:-1]], x[:, term[-1]], out=feature)
        return features.T


@dataclass(frozen=True, eq=False)
class FormulaFeatures:
    """Appends the values of formulas, in which `symbols` stand for the first features."""

    symbols: tuple[str, ...]
    trees: tuple[Node, ...]

    def apply(self, x: np.ndarray) -> np.ndarray:
        """Return `x` and then a feature for each formula, which is NaN outside its domain."""
        values = evaluate_nodes(self.trees, dict(zip(self.symbols, x.T, strict=False)))
        return np.column_stack([x, *(np.broadcast_to(value, len(x)) for value in values)])


@dataclass(frozen=True, eq=False)
class Standardization:
    """The affine transform (x − `shifts`) / `scales`, with one shift and scale per feature."""

    shifts: np.ndarray
    scales: np.ndarray

    @classmethod
    def from_features(cls, x: np.ndarray) -> Standardization:
        """Use each column's mean and population standard deviation, or 1 if that is 0."""
        # Copying a cache line's worth of columns at a time reads a wide table only once.
        groups = (np.ascontiguousarray(x[:, i : i + 8]) for i in range(0, x.shape[1], 8))
        columns = (column for group in groups for column in group.T)
        scales = [(column.std() if np.ptp(column) else 0.0) or 1.0 for column in columns]
        return cls(x.mean(axis=0), np.array(scales))

    def apply(self, x: np.ndarray) -> np.ndarray:
        """Return the standardized features."""
        centered: np.ndarray = x - self.shifts
        centered /= self.scales
        return centered

    def invert(self) -> Standardization:
        """Return the transform from standardized features back to the original units."""
        return Standardization(-self.shifts / self.scales, 1 / self.scales)
