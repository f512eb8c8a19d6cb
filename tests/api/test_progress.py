"""Tests of the progress line's effect on memory."""

import gc
import weakref

import gdexplorer as gd


def test_gradient_descent_discarded_run_frees_trace_without_garbage_collection():
    gc.disable()
    try:
        trace = weakref.ref(gd.gradient_descent("x^2", 1, 0.1, 50).path.base)
        assert trace() is None
    finally:
        gc.enable()
