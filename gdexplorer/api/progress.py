"""A line of progress for a long call, in a notebook or a terminal."""

import sys
import threading
import time
from collections.abc import Callable
from contextvars import copy_context

from gdexplorer.api.shell import is_in_notebook

_DELAY_SECONDS, _INTERVAL_SECONDS = 1.0, 0.25
_LINE_WIDTH = 60


class ProgressLine:
    """Shows `get_text()` while a `with` block runs for over a second, and then erases it.

    It prints nothing to a file or a pipe.
    """

    def __init__(self, get_text: Callable[[], str]) -> None:
        self.get_text = get_text
        self._stream = sys.stdout if is_in_notebook() else sys.stderr
        self._finished = threading.Event()
        # A thread that never starts keeps its target. That reference cycle would keep the caller's
        # results in memory until the next garbage collection.
        self._thread: threading.Thread | None = None

    def __enter__(self) -> "ProgressLine":
        if is_in_notebook() or (self._stream and self._stream.isatty()):
            # The context tells a notebook's kernel which cell the output belongs to.
            context = copy_context()
            self._thread = threading.Thread(target=context.run, args=[self._report], daemon=True)
            self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._finished.set()
        if self._thread:
            self._thread.join()

    def _report(self) -> None:
        start_time = time.monotonic()
        if self._finished.wait(_DELAY_SECONDS):
            return
        while not self._finished.is_set():
            self._write(f"{self.get_text()} ({time.monotonic() - start_time:.0f} s)")
            self._finished.wait(_INTERVAL_SECONDS)
        self._write("")

    def _write(self, text: str) -> None:
        print(f"\r{text:{_LINE_WIDTH}}", end="" if text else "\r", file=self._stream, flush=True)
