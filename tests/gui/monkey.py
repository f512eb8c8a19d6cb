"""Seeded random-action test of the window: `python -m tests.gui.monkey SEED COUNT`."""

import contextlib
import faulthandler
import gc
import inspect
import itertools
import os
import random
import re
import sys
import tempfile
import threading
import time
import traceback
from collections import Counter, deque
from dataclasses import replace
from pathlib import Path

import numpy as np
import shiboken6
from PySide6.QtCore import (
    QEvent,
    QMimeData,
    QObject,
    QPoint,
    QPointF,
    Qt,
    QTimer,
    QUrl,
    qInstallMessageHandler,
)
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractScrollArea,
    QAbstractSlider,
    QComboBox,
    QFileDialog,
    QLineEdit,
    QMainWindow,
    QMenu,
    QMenuBar,
    QPlainTextEdit,
    QTabBar,
    QWidget,
)

from gdexplorer.analysis.landscape.principal_plane import project_samples
from gdexplorer.engine.lazy_rows import approximate_rows
from gdexplorer.gui.app.application import get_application
from gdexplorer.gui.app.window import MainWindow
from gdexplorer.gui.features.graph.plot import GraphPlot
from gdexplorer.gui.features.network.diagram import NetworkDiagram
from gdexplorer.scene.file import save_scene
from gdexplorer.scene.scene import View
from tests.random_scenes import generate_scene

NUMBERS = [
    *("0", "1", "2", "3", "16", "0.5", "0,05", "0.9", "1e-3", "1e-18", "300", "20000", "1e30"),
    *("-1", "nan", "", "1, 2", "-3 4", "1e200, 1e200", "0, 0", "0.1, 0.2, 0.3", "<b>x</b>"),
]
FORMULAS = [
    *("x^2", "x^2 - y^2", "ln(x) + y^2", "1/x", "1/(x*y)", "|x| + |y|", "sqrt(1 - x^2 - y^2)"),
    *("tan(x)", "exp(x^2 + y^2)", "a^2 + b^2 + (c - a)^4", "0x", "sign(x) + sign(y)", "x^x", "x"),
    *("1e300 x^2", "1e-300(x^2 + y^2)", "sinus(x", "beale", "iris", "a*exp(-b*x) + c", "a*x"),
    *("a*x1 + b*x2^2", "2x; 2y", "v = 0.9v + g; x = x - step*v", "x = x/0", "x = g", "1 2\n3 4"),
]
TEXTS_BY_NAME_PATTERN = {
    "bounds": ["-1:1,0:", "0:,:", "-2:2", "1:1,0:3", "2:1", "0:1,0:1,0:1", ""],
    "hidden": ["1", "3,2", "2,2,2,2,2", "40,3", "0"],
    "activation": ["z^3", "max(z, 0.1z)", "sqrt(z)", "1"],
    "feature": ["sin(x1)", "x1 x2; x1^2", "ln(x1)", "1/0", ""],
    "folder": ["assignment", "assignment", "submissions", "line.csv"],
    "students": ["Ada", "Zoë\nAda\nNg, Li"],
    "text|title|say|ask|explain|answer|question|hint": [
        "*a* $x^2$",
        "- a\n- {loss}",
        "$\\frac{$",
        "<b>",
    ],
    "formula|radient|rule|model": FORMULAS,
}
FILES = {
    "path.csv": "step,x,y\n0,1,1\n1,0.8,0.6\n2,0.7,0.4\n",
    "overflow.txt": "1 1\n1e200 -1e200\ninf nan\n",
    "roster.csv": "Name\nZoë\nAda\n",
    "rows.csv": "x1,x2,x,petal_length,petal_width,sex\n1,2,3,4,1,male\n0,,1,2,NA,other\n",
    "submissions/ada.csv": "0,0\n0.1,0.2\n",
    "own.gdlesson": 'format = 1\ntitle = "Own"\n[[page]]\nsay = "Look."\n',
    "broken.gdlesson": "[[page",
    "line.csv": "hours;<b>score</b>\n1,5;2\n2,5;4,5\n3;NA\n4;8\n5;9,5\n",
    "classes.tsv": "a\tb\tc\tkind\n1\t2\t3\tcat\n2\t1\t0\tdog\n0\t3\t3\tcat\n3\t0\t1\tdog\n",
    "flat.csv": "x,y\n1,1\n1,1\n",
    "broken.gdscene": '{"format": 1, "runs": [',
}
KEYS = [
    *("Space", "Left", "Right", "Up", "Down", "Home", "End", "PageDown", "PageUp"),
    *("Escape", "Tab", "Return", "Delete", "Plus", "Minus"),
]
CONTROL_CLASSES = (
    QAbstractButton,
    QAbstractSlider,
    QAbstractScrollArea,
    QComboBox,
    QLineEdit,
    QTabBar,
)
MAX_OBJECTS_PER_CLASS = 1000
MAX_WINDOWS_PER_CLASS = 25  # pyqtgraph keeps a parentless QWidget for each plot
MAX_THREADS = 30
LEFT, NONE = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


class Monkey:
    """Random user. `failures` collects exceptions, Qt warnings, hangs, stale plots and leaks.

    `use_counts` counts the uses of each control and menu command, by name. The less one has been
    used, the more likely it is to be chosen.
    """

    def __init__(self, seed, directory):
        self.app, self.random, self.directory = (
            get_application(),
            random.Random(seed),
            Path(directory),
        )
        self.window = MainWindow()
        self.failures, self.action_counts, self._recent_actions = [], Counter(), deque(maxlen=8)
        self.use_counts, self.peak_counts = Counter(), Counter()
        (self.directory / "submissions").mkdir()
        for name, text in FILES.items():
            (self.directory / name).write_text(text, "utf-8")

    def run(self, count):
        previous_hook, sys.excepthook = sys.excepthook, self._record_exception
        previous_handler = qInstallMessageHandler(self._record_qt_warning)
        # A dialog or a menu may wait in an event loop of its own, so a timer must answer it.
        dialog_timer = QTimer(interval=15, timeout=self._answer_dialog)
        dialog_timer.start()
        self.window.close_guards.append(lambda: False)  # Quit must not end the test
        self.window.show()
        action_weights = {
            self._operate_control: 12,
            self._trigger_menu_action: 2,
            self._press_key: 2,
            self._drop_file: 0.2,
            self._drop_random_scene: 0.2,
        }
        try:
            for number in itertools.count():
                if self.action_counts.total() >= count:
                    break
                faulthandler.dump_traceback_later(180, exit=True)
                try:
                    self.random.choices(list(action_weights), list(action_weights.values()))[0]()
                except Exception as error:
                    self._record_exception(type(error), error, None)
                self._wait(self.random.choice([0, 0, 0, 0.004, 0.02]))
                if number % 100 == 99:
                    self._check_plots_are_current()
                if number % 400 == 399:
                    self._check_leaks()
                    print(f"{self.action_counts.total()} actions so far", flush=True)
        finally:
            faulthandler.cancel_dump_traceback_later()
            self.window.close_guards.clear()
            self.window.close()
            self._wait(0.05)
            dialog_timer.stop()
            sys.excepthook = previous_hook
            qInstallMessageHandler(previous_handler)

    def _record_action(self, kind, detail):
        self.action_counts[kind] += 1
        self._recent_actions.append(f"{kind} {detail!r}")

    def _choose_least_used(self, candidates, get_name):
        names = [get_name(candidate) for candidate in candidates]
        name_counts = Counter(names)
        for name in names:
            self.use_counts[name] += 0  # lists the ones that were offered and never used
        weights = [1 / name_counts[name] / (0.2 + self.use_counts[name]) for name in names]
        (index,) = self.random.choices(range(len(names)), weights)
        self.use_counts[names[index]] += 1
        return candidates[index]

    def _record_failure(self, text):
        failure = f"{text}\nafter {list(self._recent_actions)}\non {self.window.session.scene}"
        if not any(each.startswith(text) for each in self.failures):
            print(failure, end="\n\n", flush=True)  # at once, in case the process dies
        self.failures.append(failure)

    def _record_exception(self, kind, error, trace):
        self._record_failure("".join(traceback.format_exception(error)))

    def _record_qt_warning(self, kind, context, message):
        if "This plugin does not support" not in message:
            self._record_failure(f"Qt: {message}")

    def _wait(self, seconds):
        deadline = time.monotonic() + seconds
        while True:
            self.app.processEvents()
            self.app.sendPostedEvents(None, QEvent.Type.DeferredDelete)
            if time.monotonic() >= deadline:
                return
            time.sleep(0.001)

    def _answer_dialog(self):
        popup, modal = self.app.activePopupWidget(), self.app.activeModalWidget()
        if popup:
            if isinstance(popup, QMenu) and (actions := _list_enabled_actions(popup)):
                action = self._choose_least_used(actions, _get_action_name)
                QTimer.singleShot(0, action, action.trigger)  # this timer must be free to answer it
            popup.close()
        elif isinstance(modal, QFileDialog):
            self._answer_file_dialog(modal)
        elif modal and modal.inherits("QMessageBox"):
            self.random.choice(modal.buttons()).click()

    def _answer_file_dialog(self, dialog):
        self.use_counts[f"dialog {dialog.windowTitle()}"] += 1
        name_filter = self.random.choice(dialog.nameFilters() or [""])
        suffixes = re.findall(r"\*(\.\w+)", name_filter)
        if dialog.fileMode() == QFileDialog.FileMode.Directory:
            path = self.directory / self.random.choice(["submissions", "assignment"])
            path.mkdir(exist_ok=True)
        elif dialog.acceptMode() == QFileDialog.AcceptMode.AcceptSave:
            suffix = suffixes[0] if suffixes else ".csv"
            path = self.directory / f"saved{self.use_counts.total()}{suffix}"
            if suffix in (".gif", ".webp") and self.random.random() < 0.7:  # they are slow
                dialog.reject()
                return
            self.use_counts[f"save {suffix}"] += 1
        else:
            paths = sorted(self.directory.glob("[!.]*.*"))
            matches = [each for each in paths if each.suffix in (suffixes or [".csv"])]
            path = self.random.choice(matches if matches and self.random.random() < 0.9 else paths)
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
        dialog.accept()

    def _choose_window(self):
        """Return the modal window if there is one, or else a random visible window."""
        others = [
            each
            for each in self._list_windows()
            if each.isVisible() and not each.testAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
        ]
        others.sort(key=lambda each: type(each).__name__)  # Qt's order differs between runs
        weights = [
            1 + 4 * (each is self.window) + 2 * isinstance(each, QMainWindow) for each in others
        ]
        return self.app.activeModalWidget() or self.random.choices(others, weights)[0]

    def _list_windows(self):
        transient_types = Qt.WindowType.Popup, Qt.WindowType.ToolTip
        return [
            each for each in self.app.topLevelWidgets() if each.windowType() not in transient_types
        ]

    def _operate_control(self):
        top = self._choose_window()
        if top is not self.window and self.random.random() < 0.06:
            self._record_action("close", type(top).__name__)
            top.close()
            return
        widgets = [
            each
            for each in top.findChildren(QWidget)
            if (isinstance(each, CONTROL_CLASSES) or _handles_mouse(each))
            and each.isVisible()
            and each.isEnabled()
            and each.window() is top
        ]
        if not widgets or isinstance(top, QFileDialog):
            return
        widget = self._choose_least_used(widgets, _get_control_name)
        name = _get_control_name(widget)
        if isinstance(widget, QComboBox):
            rows = [
                r
                for r in range(widget.count())
                if widget.model().index(r, 0).flags() & Qt.ItemFlag.ItemIsEnabled
            ]
            if rows:
                row = self.random.choice(rows)
                self._record_action("choose", (name, widget.itemText(row)))
                widget.setCurrentIndex(row)
        elif isinstance(widget, QTabBar):
            index = self.random.choice([i for i in range(widget.count()) if widget.isTabVisible(i)])
            self._record_action("tab", widget.tabText(index))
            QTest.mouseClick(widget, LEFT, NONE, widget.tabRect(index).center())
        elif isinstance(widget, QLineEdit | QPlainTextEdit):
            text = self._choose_text(name, isinstance(widget, QPlainTextEdit))
            self._record_action("type", (name, text))
            widget.setFocus()
            widget.selectAll()
            if text.isascii() and "\n" not in text:
                QTest.keyClicks(widget, text or " ")
            else:  # QTest types only ASCII
                self.app.clipboard().setText(text)
                widget.paste()
            QTest.keyClick(widget, Qt.Key.Key_Return)
        elif isinstance(widget, QAbstractButton):
            self._record_action("click", name)
            QTest.mouseClick(widget, LEFT, NONE, QPoint(10, widget.height() // 2))
        else:
            self._perform_mouse_gesture(
                widget.viewport() if hasattr(widget, "viewport") else widget, name, widget
            )

    def _choose_text(self, name, is_multiline):
        if self.random.random() < 0.1:
            return self.random.choice(FORMULAS + NUMBERS)
        for pattern, texts in TEXTS_BY_NAME_PATTERN.items():
            if re.search(pattern, name, re.IGNORECASE):
                return self.random.choice(texts)
        return self.random.choice(FORMULAS if is_multiline else NUMBERS)

    def _perform_mouse_gesture(self, surface, name, widget):
        def choose_position():
            x, y = (
                self.random.uniform(0, 1) * side for side in (surface.width(), surface.height())
            )
            return QPoint(int(x), int(y))

        gesture, position = (
            self.random.choice(
                ["click", "double", "right", "drag", "drag", "wheel", "hover", "keys"]
            ),
            choose_position(),
        )
        handle = widget.get_start_pixel() if hasattr(widget, "get_start_pixel") else None
        if handle is not None and self.random.random() < 0.5:
            position = (widget.view_box.scenePos() + handle).toPoint()
        self._record_action(gesture, (name, position.toTuple()))
        if gesture == "hover":
            for _ in range(8):
                if shiboken6.isValid(surface):
                    QTest.mouseMove(surface, choose_position())
                    self.app.processEvents()
        elif gesture == "keys":
            widget.setFocus()
            QTest.keyClick(widget, Qt.Key.Key_Right, Qt.KeyboardModifier.ShiftModifier)
            for key in self.random.sample(["Up", "Down", "Return", "Plus", "Minus"], 2):
                if shiboken6.isValid(widget):
                    QTest.keyClick(widget, getattr(Qt.Key, f"Key_{key}"))
        elif gesture == "wheel":
            angle_delta = QPoint(0, self.random.choice([-2400, -120, 120, 2400]))
            event = QWheelEvent(
                QPointF(position),
                QPointF(surface.mapToGlobal(position)),
                QPoint(),
                angle_delta,
                Qt.MouseButton.NoButton,
                NONE,
                Qt.ScrollPhase.NoScrollPhase,
                False,
            )
            self.app.sendEvent(surface, event)
        elif gesture == "drag":
            QTest.mousePress(surface, LEFT, NONE, position)
            for _ in range(4):
                QTest.mouseMove(surface, position := choose_position())
                self.app.processEvents()
                if not shiboken6.isValid(surface):  # its dialog was answered meanwhile
                    return
            QTest.mouseRelease(surface, LEFT, NONE, position)
        else:
            QTest.mouseClick(
                surface, Qt.MouseButton.RightButton if gesture == "right" else LEFT, NONE, position
            )
            if gesture == "double" and shiboken6.isValid(surface):
                QTest.mouseDClick(surface, LEFT, NONE, position)
                QTest.mouseRelease(surface, LEFT, NONE, position)

    def _trigger_menu_action(self):
        menu_bar = self._choose_window().findChild(
            QMenuBar, options=Qt.FindChildOption.FindDirectChildrenOnly
        )
        if menu_bar is None:
            return
        action = self._choose_least_used(_list_enabled_actions(menu_bar), _get_action_name)
        self._record_action("menu", action.text())
        self.app.clipboard().setText(self.random.choice(list(FILES.values())))
        action.trigger()

    def _press_key(self):
        key, top = self.random.choice(KEYS), self._choose_window()
        self._record_action("key", key)
        top.activateWindow()
        QTest.keyClick(top.focusWidget() or top, getattr(Qt.Key, f"Key_{key}"))

    def _drop_random_scene(self):
        save_scene(generate_scene(self.random), self.directory / "random.gdscene")
        self._drop_file("random.gdscene")

    def _drop_file(self, name=None):
        if self.app.activeModalWidget():
            return
        name, dropped = name or self.random.choice(list(FILES)), QMimeData()
        self._record_action("drop", name)
        dropped.setUrls([QUrl.fromLocalFile(self.directory / name)])
        details = Qt.DropAction.CopyAction, dropped, LEFT, NONE
        self.app.sendEvent(self.window, QDragEnterEvent(QPointF(5, 5), *details))
        self.app.sendEvent(self.window, QDropEvent(QPointF(5, 5), *details))

    def _check_plots_are_current(self):
        session, landscape = self.window.session, self.window.landscape
        session.playhead.pause()
        deadline = time.monotonic() + 90
        while not session.is_idle:
            self._wait(0.005)
            if time.monotonic() > deadline:
                state = (
                    session.is_current,
                    session.progress.is_finished,
                    vars(session.tasks),
                )
                self._record_failure(
                    f"the session did not become idle (is_current, is_finished, tasks): {state}"
                )
                return
        drawn = {trajectory.style: trajectory.points for trajectory in landscape.plot.trajectories}
        shown = {
            i: run.points
            for i, run in enumerate(session.progress.runs)
            if session.scene.runs[i].shown
        }
        requested_scene = replace(session.scene.with_every_run(shown=True), view=View())
        index, history = session.playhead.index, self.window.history
        is_fresh = {
            "run": session.progress.plan.scene == requested_scene,
            "path": not landscape.isVisible()
            or all(
                i in drawn and _is_same_path(drawn[i], points, landscape.projection)
                for i, points in shown.items()
            ),
            "point": not landscape.isVisible() or landscape.plot.index == index,
            "history": not history.isVisible() or history.chart.index == index,
        }
        if (diagram := self.window.findChild(NetworkDiagram)) and diagram.isVisible():
            state = diagram.state
            is_fresh["network"] = state.fit is session.run.problem and np.array_equal(
                state.point, session.point, equal_nan=True
            )
            is_fresh["layer statistics"] = diagram.gradients is not None
        if (graph := self.window.findChild(GraphPlot)) and graph.isVisible() and graph.walkthrough:
            request, _ = graph.parent()._result
            is_fresh["graph"] = (request.run_id, request.index) == (
                session.run.run_id,
                session.index,
            )
        if stale := [name for name, fresh in is_fresh.items() if not fresh]:
            self._record_failure(f"these plots are stale: {stale}")

    def _check_leaks(self):
        """Fail if Qt objects, windows or threads accumulate."""
        gc.collect()
        self._wait(0)
        objects = Counter(type(each).__name__ for each in self.window.findChildren(QObject))
        windows = Counter(type(each).__name__ for each in self._list_windows())
        threads = Counter(threads=threading.active_count())
        self.peak_counts |= Counter(objects=objects.total(), windows=windows.total()) | threads
        limits = MAX_OBJECTS_PER_CLASS, MAX_WINDOWS_PER_CLASS, MAX_THREADS
        for counts, limit in zip((objects, windows, threads), limits, strict=True):
            if leaked := [name for name, count in counts.items() if count > limit]:
                self._record_failure(f"more than {limit} are alive: {leaked}")


def _is_same_path(drawn, points, projection):
    if len(drawn) != len(points):
        return False
    if projection:
        expected = project_samples(projection.plane, np.arange(1), np.array([points[-1]]))
        tolerance = 1e-6 * np.abs(expected).max() + 1e-9
        return not np.isfinite(expected).all() or np.allclose(
            drawn[-1], expected[0], atol=tolerance
        )
    return np.array_equal(drawn[-1], approximate_rows(points)[-1], equal_nan=True)


def _handles_mouse(widget):
    return inspect.isfunction(type(widget).mousePressEvent) or hasattr(widget, "render_to")


def _get_control_name(widget):
    """Return the accessible name without its numbers, so that the rows of a list share one."""
    name = widget.accessibleName() or (isinstance(widget, QAbstractButton) and widget.text())
    name = name or f"{widget.parent().accessibleName()} {type(widget).__name__}"
    return re.sub(r"\d+", "N", name)


def _get_action_name(action):
    """Return the action's text, or one name for all the recent files and recovered scenes."""
    return "menu " + re.sub(r".*(  \(.*\)|\d:\d\d)$", "FILE", action.text())


def _list_enabled_actions(menu):
    if isinstance(menu, QMenu):
        menu.aboutToShow.emit()
    actions = []
    for action in menu.actions():
        if action.isEnabled() and action.isVisible() and not action.isSeparator():
            actions += _list_enabled_actions(action.menu()) if action.menu() else [action]
    return actions


if __name__ == "__main__":
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        os.environ["GDEXPLORER_HOME"] = str(Path(directory, "home"))
        monkey = Monkey(int(sys.argv[1]), directory)
        monkey.run(int(sys.argv[2]))
    print(
        f"used: {sorted(+monkey.use_counts)}",
        f"offered and never used: {sorted(monkey.use_counts.keys() - (+monkey.use_counts).keys())}",
        f"peak counts: {dict(monkey.peak_counts)}",
        dict(monkey.action_counts),
        f"{len(monkey.failures)} failures",
        sep="\n\n",
    )
    sys.exit(bool(monkey.failures))
