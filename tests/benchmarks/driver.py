"""A driver that operates the real window and measures stalls of the GUI thread."""

import os
import tempfile
import time
from contextlib import ExitStack

os.environ.setdefault("GDEXPLORER_HOME", tempfile.mkdtemp(prefix="gdexplorer-benchmark-"))
if not os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}:
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ["QT_LOGGING_RULES"] = "*.warning=false"

from PySide6.QtCore import QEvent, QEventLoop, Qt, QTimer

from gdexplorer.gui.app.application import get_application, low_latency_interpreter
from gdexplorer.gui.app.window import MainWindow


class Driver:
    """Window driver. `longest_stall` is the longest delay of a 1 ms timer, in seconds."""

    def __init__(self):
        self.app = get_application()
        self.window = MainWindow()
        self.session, self.landscape = self.window.session, self.window.landscape
        self.longest_stall, self._last_tick_time = 0.0, time.perf_counter()
        self.stall_timer = QTimer(
            interval=1, timerType=Qt.TimerType.PreciseTimer, timeout=self._record_tick
        )
        self.window.show()
        self.app.processEvents()
        self._exit_stack = ExitStack()
        self._exit_stack.enter_context(low_latency_interpreter())
        self.reset_stall_monitor()
        self.wait_until_idle()

    def reset_stall_monitor(self):
        self.longest_stall, self._last_tick_time = 0.0, time.perf_counter()
        self.stall_timer.start()

    def wait_until(self, predicate):
        while not predicate():
            self.app.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
        self.app.processEvents()  # and paint it
        self.app.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def wait_until_idle(self):
        self.wait_until(lambda: self.session.is_idle)

    def wait(self, seconds):
        loop = QEventLoop()
        QTimer.singleShot(round(1000 * seconds), loop.quit)
        loop.exec()

    def load(self, scene):
        self.session.load(scene, play=False)
        self.wait_until_idle()
        self.session.playhead.seek_to_end()
        self.wait_until_idle()

    def close(self):
        self.window.close_guards.clear()
        self.window.close()
        self._exit_stack.close()

    def _record_tick(self):
        now = time.perf_counter()
        self.longest_stall, self._last_tick_time = (
            max(self.longest_stall, now - self._last_tick_time),
            now,
        )
