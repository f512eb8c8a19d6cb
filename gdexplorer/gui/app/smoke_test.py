"""The self-test's check of the window."""

import sys
import time

from PySide6.QtGui import QFontDatabase, QImage

from gdexplorer.gui.app.application import get_application
from gdexplorer.gui.app.window import MainWindow
from gdexplorer.gui.features.help import manual
from gdexplorer.paths import get_resource_path
from gdexplorer.scene.edits import EXAMPLES
from gdexplorer.scene.scene import LAYERS, MAIN_VIEWS, PANELS

_TIMEOUT_SECONDS = 60


def run_smoke_test() -> None:
    """Open the window, display each panel and layer, and raise the first error that occurs."""
    app = get_application()
    missing = [
        name
        for name in ("check", "down", "gdexplorer")
        if QImage(str(get_resource_path("icons", f"{name}.svg"))).isNull()
    ]
    missing += [
        page
        for page in (manual.TEACHERS_GUIDE, manual.STUDENTS_GUIDE)
        if not (manual.get_docs_directory() / page).is_file()
    ]
    missing += ["the font"] * (not QFontDatabase.hasFamily(app.font().family()))
    if missing:
        raise FileNotFoundError(f"could not load {', '.join(missing)}")

    errors: list[BaseException] = []
    previous_hook, sys.excepthook = sys.excepthook, lambda _, error, traceback: errors.append(error)
    window = MainWindow(EXAMPLES["XOR network"])

    def wait_until_idle() -> None:
        deadline = time.perf_counter() + _TIMEOUT_SECONDS
        while not (errors or window.session.is_idle):
            if time.perf_counter() > deadline:
                raise TimeoutError(f"the session was still busy after {_TIMEOUT_SECONDS} s")
            app.processEvents()
            time.sleep(0.002)
        window.grab()
        if errors:
            raise errors[0]

    try:
        window.show()
        window.session.start()
        wait_until_idle()
        window.session.playhead.seek(5)
        window.controls.more_button.click()
        for main in MAIN_VIEWS:
            window.session.set_view(main=main, derivatives=True)
            wait_until_idle()
        for panel in PANELS:
            window.session.set_view(panel=panel)
            wait_until_idle()
        window.session.load(EXAMPLES["Iris line"], play=False)
        window.session.set_view(panel="sweep", sweep_axis="momentum")
        wait_until_idle()
        for layer in LAYERS:
            window.session.set_view(layers=(layer,))
            wait_until_idle()
        if (
            window.landscape.contour.contour_data is None
            or window.landscape.formula.sizeHint().isEmpty()
        ):
            raise RuntimeError("the contours or the formula were not drawn")
    finally:
        window.close_guards.clear()
        window.close()
        sys.excepthook = previous_hook
