"""Selection of the parameters, or their gradient, from whatever a student's function returns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from gdexplorer.homework.code.signature import is_bias_name
from gdexplorer.problems.parameter_layout import ParameterLayout, is_module, is_tensor

_Path = tuple[object, ...]  # keys and indices, from the returned value to one of its parts
_MAX_ITEMS = 8  # a longer list is a history, and not several results

SCALAR_LAYOUT = ParameterLayout.from_value(0.0)


@dataclass(frozen=True)
class Reader:
    """The parts of a returned value that, in this order, hold the arrays of `layout`."""

    layout: ParameterLayout
    paths: tuple[_Path, ...]

    def select(self, output: object) -> object:
        """Return the one part, or a list of the parts. A part that is absent is None."""
        parts = [_get_part(output, path) for path in self.paths]
        return parts[0] if len(parts) == 1 else parts

    def count_siblings(self, output: object) -> int:
        """Return the length of the list or tuple that holds the first part, or 0 if none does."""
        parent = _get_part(output, self.paths[0][:-1]) if self.paths[0] else None
        return len(parent) if isinstance(parent, tuple | list) else 0

    def read_point(self, output: object) -> np.ndarray | None:
        """Return the parts as one vector, or None if they do not fit the layout."""
        return self.layout.flatten(self.select(output))

    def read_rows(self, output: object) -> np.ndarray | None:
        """Return a point as one row or a history as many, or None if the parts are neither."""
        if (point := self.read_point(output)) is not None:
            return point[None]
        histories = [
            _list_history(_get_part(output, path), self.layout.size) for path in self.paths
        ]
        if len({len(history) for history in histories}) > 1:
            return None
        rows = []
        for items in zip(*histories, strict=True):
            if (row := self.layout.flatten(items[0] if len(items) == 1 else list(items))) is None:
                return None
            rows.append(row)
        return np.array(rows) if rows else None


def list_readers(output: object, layout: ParameterLayout, is_order_free: bool) -> Iterator[Reader]:
    """Yield the ways in which `output` might hold the arrays of `layout`, the most literal first.

    With `is_order_free`, two parts may come in either order, as `dw, db` and `db, dw` do.
    """
    for path in _list_paths(output, (), depth=2):
        yield Reader(layout, (path,))
        if not layout.is_container:
            continue
        part = _get_part(output, path)
        paths = [(*path, key) for key in _list_keys(part)]
        if isinstance(part, Mapping) and layout.flatten(part) is not None:
            continue  # its keys name the arrays
        count = len(layout.blocks)
        if len(paths) > count > 1:
            windows = (paths[first : first + count] for first in range(len(paths) - count + 1))
            yield from (Reader(layout, tuple(window)) for window in windows)
        biases = [each for each in paths if is_bias_name(str(each[-1]))]
        for pair in permutations(paths, 2) if is_order_free else ():
            if not biases or any(path in biases for path in pair):
                yield Reader(layout, pair)


def _list_paths(value: object, path: _Path, depth: int) -> Iterator[_Path]:
    yield path
    for key in _list_keys(value) if depth else ():
        yield from _list_paths(_get_part(value, (key,)), (*path, key), depth - 1)


def _list_keys(value: object) -> Sequence[object]:
    if is_module(value):
        value = dict(value.named_parameters())
    if isinstance(value, Mapping):
        return list(value)[: 4 * _MAX_ITEMS]
    return range(len(value)) if isinstance(value, tuple | list) and len(value) <= _MAX_ITEMS else ()


def _get_part(value: object, path: _Path) -> object:
    for key in path:
        if is_module(value):
            value = dict(value.named_parameters())
        if isinstance(value, Mapping):
            value = value.get(key)
        elif isinstance(value, tuple | list) and isinstance(key, int) and key < len(value):
            value = value[key]
        else:
            return None
    return value


def _list_history(value: object, dimension: int) -> list[object]:
    if (
        isinstance(value, np.ndarray)
        and value.ndim == 2
        and len(value) == dimension != len(value.T)
    ):
        return list(value.T)  # a column for each iterate
    if isinstance(value, list):
        return value
    if (isinstance(value, np.ndarray) or is_tensor(value)) and value.ndim:
        return list(value)
    return []
