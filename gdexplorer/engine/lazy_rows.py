"""`LazyRows`, which stands in for a matrix of iterates that is too large to store."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from types import EllipsisType
from typing import TypeAlias, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

_Key: TypeAlias = int | slice | list[int] | np.ndarray | EllipsisType

_BYTES_PER_CHUNK = 2**24


@dataclass(frozen=True, eq=False)
class LazyRows(NDArrayOperatorsMixin):
    """A read-only matrix with a row for each of `steps`, which computes the rows that are read.

    Indexing costs only the rows that it selects, and a slice of rows stays lazy. Any other use as
    an array computes every row.

    Attributes
    ----------
    kept, interval
        The stored rows, which are those of every `interval`-th step.
    compute_rows
        Returns the exact rows of an ascending array of steps.
    is_exact
        If False, the rows between two stored ones are interpolated linearly instead.
    """

    steps: range
    kept: np.ndarray
    interval: int
    compute_rows: Callable[[np.ndarray], np.ndarray]
    is_exact: bool = True

    def to_array_type(self) -> np.ndarray:
        """Return this object, typed as the array that it behaves like."""
        return cast(np.ndarray, self)

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows and of columns."""
        return len(self.steps), self.kept.shape[1]

    def __len__(self) -> int:
        return len(self.steps)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, key: _Key | tuple[_Key, _Key]) -> np.ndarray:
        if isinstance(key, slice):
            return replace(self, steps=self.steps[key]).to_array_type()
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        if isinstance(rows, int | np.integer):
            return np.asarray(self._read(np.array([self.steps[rows]]), columns)[0])[()]
        all_steps = np.arange(self.steps.start, self.steps.stop, self.steps.step)
        steps, positions = np.unique(all_steps[rows], return_inverse=True)
        chunks = np.array_split(steps, 1 + len(steps) * self.kept[0].nbytes // _BYTES_PER_CHUNK)
        if not self.is_exact:
            chunks = [steps]  # interpolation reads only `columns`
        return np.asarray(np.concatenate([self._read(each, columns) for each in chunks])[positions])

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:, :], dtype)

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *operands: object, **options: object
    ) -> object:
        arrays = [np.asarray(each) if isinstance(each, LazyRows) else each for each in operands]
        return getattr(ufunc, method)(*arrays, **options)

    def __getattr__(self, name: str) -> object:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)

    def _read(self, steps: np.ndarray, columns: _Key) -> np.ndarray:
        if self.is_exact or not len(steps):
            return np.array(self.compute_rows(steps)[:, columns])
        known_steps, known = np.arange(len(self.kept)) * self.interval, self.kept[:, columns]
        if steps[-1] > known_steps[-1]:
            known_steps = np.append(known_steps, self.steps[-1])
            known = np.concatenate([known, self.compute_rows(known_steps[-1:])[:, columns]])
        return interpolate_rows(steps, known_steps, known)


def interpolate_rows(steps: np.ndarray, known_steps: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Interpolate the rows `known` linearly. Before a non-finite row, the previous one repeats."""
    before = np.searchsorted(known_steps, steps, side="right") - 1
    after = np.minimum(before + 1, len(known) - 1)
    spans = np.maximum(known_steps[after] - known_steps[before], 1)
    fractions = ((steps - known_steps[before]) / spans).reshape(-1, *[1] * (known.ndim - 1))
    with np.errstate(all="ignore"):
        changes = fractions * (known[after] - known[before])
    return np.asarray(known[before] + np.where(np.isfinite(changes), changes, 0.0))


def approximate_rows(rows: np.ndarray) -> np.ndarray:
    """Return `rows` for drawing: if they are lazy, interpolated, so that nothing is replayed."""
    lazy: object = rows
    return replace(lazy, is_exact=False).to_array_type() if isinstance(lazy, LazyRows) else rows


def transform_rows(rows: np.ndarray, transform: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Apply an affine `transform` to each row. Lazy rows stay lazy."""
    lazy: object = rows
    if not isinstance(lazy, LazyRows):
        return transform(rows)
    compute_rows = lazy.compute_rows
    return replace(
        lazy, kept=transform(lazy.kept), compute_rows=lambda steps: transform(compute_rows(steps))
    ).to_array_type()
