"""Benchmarks of the time from launch to the first paint and to the first moving point."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks.measure import report_value

BUNDLE_DIRECTORY = Path(__file__).parents[2] / "dist" / "gdexplorer"
PROGRAMS = {
    "installed": Path(sys.executable).with_name("gdexplorer"),
    "executable": BUNDLE_DIRECTORY / "gdexplorer",
}
BARE_SCRIPT = """
import pyqtgraph as pg
class Bare(pg.PlotWidget):
    def paintEvent(self, event):
        super().paintEvent(event)
        print("painted", flush=True)
app = pg.mkQApp()
window = Bare()
window.resize(1280, 720)
window.show()
app.exec()
"""
APP_SCRIPT = """
import gc
gc.disable()  # as the command does before it loads these
from gdexplorer.gui.model import session
from gdexplorer.cli.main import main
start = session.Session.start
def started(self):  # called just after the first paint
    print("painted", flush=True)
    self.progressed.connect(lambda: print("drawn", flush=True))
    self.playhead.index_changed.connect(lambda: print("moved", flush=True))
    start(self)
session.Session.start = started
main([])
"""


def get_user_environment():
    """Return the environment with bytecode caching on, as it is for users."""
    return {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}


def time_launch(command, wait):
    with tempfile.TemporaryDirectory() as home:
        environment = {"QT_QPA_PLATFORM": "xcb" if "DISPLAY" in os.environ else "offscreen"}
        environment |= {**get_user_environment(), "GDEXPLORER_HOME": home}
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
        start_time = time.perf_counter()
        with subprocess.Popen(command, env=environment, **streams) as process:
            try:
                wait(process)
                return time.perf_counter() - start_time
            finally:
                process.kill()


def measure_median_seconds(*launches):
    """Return the median time of each launch, interleaved so that load affects all alike."""
    rounds = [[time_launch(*launch) for launch in launches] for _ in range(11)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def make_output_waiter(word):
    return lambda process: next(line for line in process.stdout if line.strip() == word)


def wait_for_x_window(process):
    search = ["xdotool", "search", "--onlyvisible", "--name", "^gdexplorer$"]
    deadline = time.monotonic() + 30
    while subprocess.run(search, capture_output=True).returncode:
        assert time.monotonic() < deadline, "no window appeared"
        time.sleep(0.01)


def main():
    milestones = {
        "painted": ("the window", 1.5),
        "drawn": ("the first path", None),
        "moved": ("the first moving point", 4),
    }
    bare, *our_seconds = measure_median_seconds(
        ([sys.executable, "-c", BARE_SCRIPT], make_output_waiter("painted")),
        *(([sys.executable, "-c", APP_SCRIPT], make_output_waiter(word)) for word in milestones),
    )
    report_value("A bare pyqtgraph window", 1e3 * bare, "ms")
    for (what, maximum), elapsed in zip(milestones.values(), our_seconds, strict=True):
        report_value(
            f"Launch to {what} ({1e3 * elapsed:.0f} ms)", elapsed / bare, "× bare", maximum
        )

    if not PROGRAMS["executable"].exists():
        print("  Build the executable to time it too: python release/build.py")
        return
    size = sum(file.stat().st_size for file in BUNDLE_DIRECTORY.rglob("*") if file.is_file())
    report_value("The executable, unpacked", size / 1e6, "MB", 360)
    runs = measure_median_seconds(
        *(([each, "run"], subprocess.Popen.communicate) for each in PROGRAMS.values())
    )
    for name, elapsed in zip(PROGRAMS, runs, strict=True):
        report_value(f"`gdexplorer run`, {name}", 1e3 * elapsed, "ms")
    if "DISPLAY" in os.environ and shutil.which("xdotool"):
        installed_seconds, our_seconds = measure_median_seconds(
            *(([each], wait_for_x_window) for each in PROGRAMS.values())
        )
        report_value(
            f"The executable's window ({1e3 * our_seconds:.0f} ms)",
            our_seconds / installed_seconds,
            "× installed",
            1.5,
        )
    else:
        print("  Timing the executable's window needs an X display and xdotool.")
