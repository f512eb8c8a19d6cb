"""Timing functions, and the formatting of the benchmark report."""

import time
from pathlib import Path


def measure_seconds(work):
    start_time = time.perf_counter()
    work()
    return time.perf_counter() - start_time


def measure_best_seconds(work, repeats=15):
    """Return the shortest time of `repeats` calls of `work`, after one warm-up call."""
    work()
    return min(measure_seconds(work) for _ in range(repeats))


def read_memory_megabytes(kind="VmRSS"):
    """Return this process's resident memory, or its peak for kind=VmHWM. Linux only."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(kind)) / 1000


def report_speedup(work, ours, peer, theirs, target=None):
    ratio = theirs / ours
    figures = f"{ours * 1e3:,.2f} ms; {peer} {theirs * 1e3:,.2f} ms; {ratio:,.2f}×"
    _print_row(work, figures, target and (ratio >= target, f"{target:,}× or more"))


def report_value(work, value, unit, maximum=None):
    _print_row(
        work,
        f"{value:,.3g} {unit}" if value < 100 else f"{value:,.0f} {unit}",
        maximum and (value <= maximum, f"{maximum:,} or less"),
    )


def report_scaling(work, timed, sizes):
    """Report `timed(size)`, in seconds, at two sizes of which the second is ten times the first."""
    small, large = map(timed, sizes)
    figures = f"{small * 1e3:,.0f} ms at {sizes[0]:,}; {large * 1e3:,.0f} ms at {sizes[1]:,}"
    _print_row(work, figures, (large <= 12 * small, "grows no faster than its input"))


def _print_row(work, figures, check):
    status = f"{'met' if check[0] else 'MISSED'}: {check[1]}" if check else ""
    print(f"  {work:<58} {figures:<52} {status}".rstrip(), flush=True)
