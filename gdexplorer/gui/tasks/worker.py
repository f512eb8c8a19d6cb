"""The thread that runs the engine and streams its iterates to the GUI thread."""

from __future__ import annotations

import gc
import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QThread, QTimer, Signal
from typing_extensions import override

from gdexplorer.cancellation import CancellationToken
from gdexplorer.scene.scene import Scene

if TYPE_CHECKING:
    from gdexplorer.scene.stream import PinnedRun, Progress

# The GUI thread gets a cooldown after each delivery, in which it can paint and handle input.
_MAX_COOLDOWN_MS = 30
_THROTTLED_COOLDOWN_MS = 60
_MAX_STREAMING_COOLDOWN_MS = 200  # An unfinished run is far ahead of the playhead.
_STREAMING_COOLDOWN_FACTOR = 6  # Times the duration of the delivery.
# Diagnosing a race holds the GIL for several frames, so it waits for a pause in a drag.
_RACE_DIAGNOSIS_DELAY_SECONDS = 0.1


class DescentWorker(QThread):
    """Runs the most recently requested scene. Only the GUI thread may call its methods.

    Attributes
    ----------
    progressed : Signal(object, Progress)
        A request's tag and all its iterates so far. A slow receiver gets only the newest.
    failed : Signal(object, Exception)
        A request's tag and the exception that stopped it, which is `CancelledError` if `cancel`
        came before its runs had started.
    """

    progressed = Signal(object, object)
    failed = Signal(object, object)
    _result_ready = Signal()
    _error_raised = Signal(object, object)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.setStackSize(16 * 2**20)  # macOS gives a thread 512 kB, and kernels have large frames
        self._condition = threading.Condition()  # Guards the pending request and result.
        self._pending_request: tuple[object, Scene, CancellationToken] | None = None
        self._pending_result: tuple[object, Progress] | None = None
        self._token = CancellationToken()  # Shared by the requests since the last `cancel`.
        self._is_stopped = False
        self._is_throttled = False
        self._cooldown = QTimer(self, singleShot=True)
        self._cooldown.timeout.connect(self._deliver_result)
        self._result_ready.connect(self._deliver_unless_cooling_down)
        self._error_raised.connect(self._deliver_error)

    def request(self, tag: object, scene: Scene) -> None:
        """Replace the running scene with `scene`, unless `scene` turns out to be invalid."""
        if self._cooldown.remainingTime() > _MAX_COOLDOWN_MS and not self._is_throttled:
            self._cooldown.start(_MAX_COOLDOWN_MS)
        with self._condition:
            self._pending_request = tag, scene, self._token
            self._condition.notify()

    def cancel(self) -> None:
        """Cancel every request so far. Runs that have started end at their current iterate."""
        self._token.cancel()
        self._token = CancellationToken()

    def set_throttled(self, is_throttled: bool) -> None:
        """Deliver results less often while `is_throttled`."""
        if self._is_throttled and not is_throttled and self._cooldown.isActive():
            self._cooldown.start(0)
        self._is_throttled = is_throttled

    def stop(self) -> None:
        """End the thread and wait for it."""
        with self._condition:
            self._is_stopped = True
            self._token.cancel()
            self._condition.notify()
        self.wait()

    @override
    def run(self) -> None:
        # Imported on this thread, since it loads the compiler and the first paint must not wait.
        from gdexplorer.scene.stream import stream_scene

        if gc.get_freeze_count():  # The engine's modules are as permanent as those of start-up.
            gc.freeze()
        batches: Iterator[Progress | None] | None = None
        pinned: PinnedRun | None = None
        tag: object = None
        while True:
            with self._condition:
                while not (self._is_stopped or self._pending_request or batches):
                    self._condition.wait()
                request, self._pending_request = self._pending_request, None
                if self._is_stopped:
                    return
            if request:
                try:
                    batches = stream_scene(request[1], pinned, request[2])
                    tag = request[0]
                except Exception as error:
                    self._error_raised.emit(request[0], error)
            try:
                if batches and (progress := next(batches)):
                    pinned = progress.pinned
                    batches = None if progress.is_finished else batches
                    with self._condition:
                        self._pending_result = tag, progress
                    self._result_ready.emit()
                    runs = progress.runs
                    if batches and len(runs) > 1 and all(run.is_finished for run in runs):
                        self._wait_for_request(_RACE_DIAGNOSIS_DELAY_SECONDS)
            except Exception as error:
                batches = None
                self._error_raised.emit(tag, error)

    def _wait_for_request(self, timeout: float) -> None:
        with self._condition:
            self._condition.wait_for(lambda: self._is_stopped or self._pending_request, timeout)

    def _deliver_unless_cooling_down(self) -> None:
        if not self._cooldown.isActive():
            self._deliver_result()

    def _deliver_result(self) -> None:
        with self._condition:
            result, self._pending_result = self._pending_result, None
        if result:
            start_time = time.perf_counter()
            self.progressed.emit(*result)
            elapsed_ms = round(1000 * (time.perf_counter() - start_time))
            self._cooldown.start(self._compute_cooldown_ms(result[1], elapsed_ms))

    def _compute_cooldown_ms(self, progress: Progress, elapsed_ms: int) -> int:
        if not all(run.is_finished for run in progress.runs):
            return min(_STREAMING_COOLDOWN_FACTOR * elapsed_ms, _MAX_STREAMING_COOLDOWN_MS)
        return _THROTTLED_COOLDOWN_MS if self._is_throttled else min(elapsed_ms, _MAX_COOLDOWN_MS)

    def _deliver_error(self, tag: object, error: Exception) -> None:
        self._deliver_result()  # A result from before the error must not arrive after it.
        self.failed.emit(tag, error)
