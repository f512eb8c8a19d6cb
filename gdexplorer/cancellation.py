"""Cooperative cancellation and progress reporting for long computations."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, wait
from contextlib import contextmanager
from typing import TypeVar

_Result = TypeVar("_Result")

MAX_UNINTERRUPTED_NS = 5e7
_SIGNAL_POLL_SECONDS = 0.05  # on Windows, a wait without a timeout ignores Ctrl+C


class CancellationToken:
    """A flag that one thread sets to ask a computation on another thread to stop.

    Attributes
    ----------
    progress : float
        The fraction of the computation that is done, as last reported.
    """

    def __init__(self) -> None:
        self.progress = 0.0
        self._event = threading.Event()
        self._callbacks: list[Callable[[], object]] = []
        self._lock = threading.Lock()

    @property
    def is_cancelled(self) -> bool:
        """Whether `cancel` has been called."""
        return self._event.is_set()

    def cancel(self) -> None:
        """Ask the computation to stop."""
        with self._lock:
            self._event.set()
            for callback in self._callbacks:
                callback()

    def raise_if_cancelled(self) -> None:
        """Raise `concurrent.futures.CancelledError` if `cancel` has been called."""
        if self._event.is_set():
            raise CancelledError

    def wait(self, timeout: float) -> None:
        """Block for `timeout` seconds, or raise `CancelledError` as soon as `cancel` is called."""
        self._event.wait(timeout)
        self.raise_if_cancelled()

    def report_progress(self, fraction: float) -> None:
        """Record `fraction` as `progress`, or raise `CancelledError` if cancelled."""
        self.raise_if_cancelled()
        self.progress = fraction

    @contextmanager
    def on_cancel(self, callback: Callable[[], object]) -> Iterator[None]:
        """Have `cancel` call `callback` during the `with` block, to interrupt a blocking call."""
        with self._lock:
            self.raise_if_cancelled()
            self._callbacks.append(callback)
        try:
            yield
        finally:
            with self._lock:
                self._callbacks.remove(callback)


NEVER_CANCELLED = CancellationToken()
"""The default token, for callers that do not cancel."""


def call_interruptibly(
    function: Callable[[], _Result], cost_ns: float, on_interrupt: Callable[[], object] = tuple
) -> _Result:
    """Call `function`, which runs machine code for about `cost_ns`, without delaying Ctrl+C.

    Python handles a signal only on the main thread, and not during a call into machine code. So a
    long call from that thread runs on another. After an interrupt, `on_interrupt` can tell it to
    stop, and its result is discarded.
    """
    if cost_ns < MAX_UNINTERRUPTED_NS or threading.current_thread() is not threading.main_thread():
        return function()
    future: Future[_Result] = Future()

    def call_function() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    try:
        threading.Thread(target=call_function, daemon=True).start()
        while not wait([future], _SIGNAL_POLL_SECONDS).done:
            pass
    except BaseException:
        on_interrupt()
        raise
    return future.result()
