"""Tests of interrupts and of the progress line."""

import signal
import threading

import numpy as np
import pytest

import gdexplorer as gd
from gdexplorer.api import progress
from gdexplorer.engine.config import RunConfig
from gdexplorer.engine.descent import Descent
from gdexplorer.engine.kernel_spec import Slot

needs_signals = pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="POSIX only")


@pytest.fixture(autouse=True)
def interrupt_handler():
    """Raise KeyboardInterrupt on SIGINT, which a process started in the background ignores."""
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous_handler)


def interrupt_later(seconds):
    arguments = threading.main_thread().ident, signal.SIGINT
    threading.Timer(seconds, signal.pthread_kill, arguments).start()


@needs_signals
def test_interrupt_abandons_newton_step_and_ends_its_thread():
    x = np.random.default_rng(0).normal(size=(30_000, 150))
    fit = gd.Fit(x, x[:, 0] > x[:, 1] ** 2, "log-loss")
    descent = Descent(fit, np.zeros(151), RunConfig(1.0, 10_000, "newton", tolerance=0))
    descent.advance(0)
    threads = set(threading.enumerate())
    interrupt_later(0.05)
    with pytest.raises(KeyboardInterrupt):
        descent.advance(10_000)
    for thread in set(threading.enumerate()) - threads:
        thread.join()
    assert descent._read(Slot.STEP_COUNT)[0, 0] <= 1


@needs_signals
def test_interrupt_of_python_function_is_never_lost():
    def run_descent(iterations):
        options = {"gradient": lambda x: 2 * x, "tolerance": 0}
        gd.gradient_descent(lambda x: x * x, 1.0, 1e-9, iterations, **options)

    def run_until_interrupted():
        interrupt_later(0.01)  # on a busy machine, the signal can arrive before this returns
        run_descent(1_000_000)

    run_descent(1)
    for _ in range(40):
        with pytest.raises(KeyboardInterrupt):
            run_until_interrupted()


def test_long_run_in_notebook_shows_its_step_and_erases_it(monkeypatch, capsys):
    monkeypatch.setattr(progress, "is_in_notebook", lambda: True)
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0)
    monkeypatch.setattr(progress, "_INTERVAL_SECONDS", 0.001)
    gd.gradient_descent(lambda x: x * x, 1.0, 1e-9, 2_000, tolerance=0)
    *lines, erased, end = capsys.readouterr().out.split("\r")
    assert any(line.startswith("Step ") and " of 2,000 (" in line for line in lines)
    assert erased.strip() == end == ""
