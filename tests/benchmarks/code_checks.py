"""Benchmarks of `gd.check` on the test suite's student programs."""

from contextlib import suppress
from functools import partial
from statistics import median

import pytest

import gdexplorer as gd
from tests.benchmarks.measure import measure_seconds, report_value
from tests.homework.code.test_programs import PROGRAMS


def main():
    with suppress(ImportError):  # PyTorch's optimizers import this on first use, for over a second
        import torch._dynamo  # noqa: F401
    seconds = {}
    for program in PROGRAMS:
        with suppress(pytest.skip.Exception):  # it needs a library that is not installed
            seconds[program.name] = measure_seconds(partial(gd.check, **program.make_arguments()))
    report_value(f"`gd.check`, median of {len(seconds)} programs", median(seconds.values()), "s")
    slowest = max(seconds, key=seconds.get)
    report_value(f"  slowest: {slowest}", seconds[slowest], "s", 2)
