"""Creation of the Qt application, and its event loop."""

import atexit
import gc
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from PySide6.QtCore import QEvent, QEventLoop, QSize, Signal
from PySide6.QtGui import QFileOpenEvent
from PySide6.QtWidgets import QApplication
from typing_extensions import override

from gdexplorer.gui.app.crash_handler import CrashHandler
from gdexplorer.gui.app.window import MainWindow
from gdexplorer.gui.features.files import get_files_feature, open_path
from gdexplorer.gui.features.files.loading import LoadedFile
from gdexplorer.gui.theme import LIGHT, apply_theme
from gdexplorer.scene.scene import Scene

_WINDOW_FRAME_SIZE = QSize(16, 48)  # An estimate: it is unknown until the window is shown.
# The longest that the GUI thread waits for the GIL. Windows rounds less than 1 ms down to zero.
_SWITCH_INTERVAL_SECONDS = 0.001 if sys.platform == "win32" else 0.0002

_windows: list[MainWindow] = []  # Python would delete an open window that nothing refers to.


@atexit.register
def _stop_sessions() -> None:
    """Stop the threads of the windows that are still open, or Qt would abort the process."""
    for window in filter(MainWindow.isVisible, _windows):
        window.session.shutdown()


class Application(QApplication):
    """An application that reports a file double-clicked on macOS, which arrives as an event."""

    file_open_requested = Signal(str)

    @override
    def event(self, event: QEvent) -> bool:
        if isinstance(event, QFileOpenEvent):
            self.file_open_requested.emit(event.file())
            return True
        return super().event(event)


def get_application() -> QApplication:
    """Return the themed `QApplication`, creating it if necessary."""
    app = QApplication.instance() or Application(["gdexplorer"])
    assert isinstance(app, QApplication)
    if not app.styleSheet():
        apply_theme(app, LIGHT)
    return app


def open_window(scene: Scene | None, loaded_file: LoadedFile | None = None) -> MainWindow:
    """Show a window on `scene` or `loaded_file`, for an event loop that the caller runs."""
    app = get_application()
    window = MainWindow(scene)
    _windows[:] = [*filter(MainWindow.isVisible, _windows), window]
    if isinstance(app, Application):  # A notebook or a script may have created its own.
        open_in_window = partial(open_path, window)
        app.file_open_requested.connect(open_in_window)
        window.services.closed.connect(lambda: app.file_open_requested.disconnect(open_in_window))
    available_size = window.screen().availableSize() - _WINDOW_FRAME_SIZE
    if available_size.expandedTo(window.size()) == available_size:
        window.show()
    else:  # On a projector, the title bar would push the outcome bar off the screen.
        window.resize(window.size().boundedTo(available_size))
        window.showMaximized()
    if loaded_file:
        get_files_feature(window).opener.show_file(loaded_file)
    return window


def process_events() -> bool:
    """Handle the pending events in place of an event loop, and return whether a window is open."""
    QApplication.processEvents()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    return any(map(MainWindow.isVisible, _windows))


def show_window(scene: Scene | None, loaded_file: LoadedFile | None = None) -> None:
    """Show a window on `scene` or `loaded_file`, and block until it is closed."""
    window, event_loop = open_window(scene, loaded_file), QEventLoop()
    window.services.closed.connect(event_loop.quit)
    with low_latency_interpreter():
        event_loop.exec()


@contextmanager
def low_latency_interpreter() -> Iterator[None]:
    """Tune the interpreter so that neither other threads nor garbage collection drop frames."""
    previous_interval = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_INTERVAL_SECONDS)
    gc.freeze()  # Objects from start-up are permanent, so collections can skip them.
    gc.enable()
    try:
        yield
    finally:
        gc.unfreeze()
        sys.setswitchinterval(previous_interval)


def run_application(scene: Scene | None, loaded_file: LoadedFile | None = None) -> int:
    """Show the window as a program of its own, with a crash handler, and return the exit code."""
    CrashHandler(get_application()).install()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Otherwise Ctrl+C waits for the next event.
    show_window(scene, loaded_file)
    return 0
