"""Seeded gradient noise and mini-batch permutations.

Values are drawn in fixed pages, so a step's values do not depend on how a run is split into calls.
RandomState is used because NumPy guarantees that its streams never change.
"""

import threading
from collections.abc import Callable
from functools import lru_cache

import numpy as np

PAGE_SIZE = 8192
_thread_state = threading.local()


def draw_standard_normal(seed: int, dimension: int, first: int, stop: int) -> np.ndarray:
    """Return a row of standard normal values for each step in `range(first, stop)`."""
    return _read_rows(_draw_noise_page, seed, dimension, first, stop)


def draw_permutations(seed: int, row_count: int, first: int, stop: int) -> np.ndarray:
    """Return a permutation of the table's rows for each epoch in `range(first, stop)`."""
    return _read_rows(_draw_permutation_page, seed, row_count, first, stop)


def _read_rows(
    draw_page: Callable[[int, int, int, int], np.ndarray],
    seed: int,
    width: int,
    first: int,
    stop: int,
) -> np.ndarray:
    rows_per_page = max(1, PAGE_SIZE // width)
    page_indexes = range(first // rows_per_page, max(stop - 1, first) // rows_per_page + 1)
    pages = [draw_page(seed, index, rows_per_page, width) for index in page_indexes]
    rows = pages[0] if len(pages) == 1 else np.concatenate(pages)
    return rows[first % rows_per_page :][: stop - first]


@lru_cache(maxsize=32)
def _draw_noise_page(seed: int, page_index: int, row_count: int, width: int) -> np.ndarray:
    return _seed_generator(seed, 1, page_index).standard_normal((row_count, width))


@lru_cache(maxsize=4)
def _draw_permutation_page(seed: int, page_index: int, row_count: int, width: int) -> np.ndarray:
    keys = _seed_generator(seed, 2, page_index).random_sample((row_count, width))
    return np.argsort(keys).astype(np.int64, copy=False)


def _seed_generator(*key: int) -> np.random.RandomState:
    """Reseed this thread's generator: creating one costs as much as a page, and holds the GIL."""
    if not hasattr(_thread_state, "generator"):
        _thread_state.generator = np.random.RandomState()
    generator: np.random.RandomState = _thread_state.generator
    generator.seed(key)
    return generator
