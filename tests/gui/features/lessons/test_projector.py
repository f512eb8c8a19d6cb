"""Walks every page of every bundled lesson with the keys, as a teacher presents it."""

import re
from collections import Counter

import pyqtgraph as pg
import pytest
from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtGui import QFontMetricsF
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractScrollArea,
    QApplication,
    QComboBox,
    QLabel,
    QTableView,
    QWidget,
)

from gdexplorer.gui.features.lessons.actions import LessonActions
from gdexplorer.gui.features.presentation import presenter
from gdexplorer.gui.plots import captions
from gdexplorer.gui.plots.base import Plot
from gdexplorer.gui.theme import themes
from gdexplorer.gui.widgets.formula_label import FormulaLabel
from gdexplorer.lessons.registry import get_bundled_lessons

MAX_UNSCROLLED_ROWS = 12  # a table of a data set's rows may scroll
COMBO_BOX_PADDING = 36  # pixels, including the arrow
SCREENS = [(QSize(1280, 720), False), (QSize(1280, 720), True), (QSize(1920, 1080), True)]


def set_screen(user, monkeypatch, size, is_presenting):
    scale = 1.3 * size.height() / 720
    monkeypatch.setattr(presenter, "compute_presentation_scale", lambda _: scale)
    monkeypatch.setattr(user.window, "showFullScreen", lambda: None)  # the test's screen is small
    if is_presenting != user.window.services.workspace.is_presenting:
        user.press_key(Qt.Key.Key_F5)
    user.window.resize(size)


def walk_pages(user, controller):
    """Yield a description of each state of each page: before its run, after it, and solved."""
    controller.go_to_page(0)
    for number, page in enumerate(controller.lesson.pages, start=1):
        user.wait_until_idle()
        assert controller.page is page
        yield f"page {number}, start"
        if page.challenge:
            assert not any(result.is_met for result in controller.evaluation.goal_results)
            user.click("Hint")
            yield f"page {number}, hint"
            user.click("Show a solution")
            user.press_key(Qt.Key.Key_End)
            yield f"page {number}, solved"
        else:
            user.press_key(Qt.Key.Key_PageDown)
            user.press_key(Qt.Key.Key_End)
            assert controller.is_explained
            yield f"page {number}, explained"
            user.press_key(Qt.Key.Key_PageDown)


def find_clipped_text(widget):
    if isinstance(widget, QLabel | QAbstractButton) and widget.text():
        is_wrapped = isinstance(widget, QLabel) and widget.wordWrap()
        visible = widget.visibleRegion().boundingRect()
        if (
            widget.heightForWidth(widget.width()) > visible.height()
            if is_wrapped
            else widget.sizeHint().width() > visible.width() + 1
        ):
            yield f"“{widget.text()}” is clipped"
    elif isinstance(widget, QComboBox):
        text_width = widget.fontMetrics().horizontalAdvance(widget.currentText())
        if text_width > widget.width() - themes.current.px(COMBO_BOX_PADDING):
            yield f"“{widget.currentText()}” is clipped"
    elif isinstance(widget, FormulaLabel):
        if widget.sizeHint().height() > widget.height():
            yield f"the formula {widget.latex} is clipped"
    elif isinstance(widget, Plot):
        bounds = widget.view_box.sceneBoundingRect().adjusted(-3, -3, 3, 3)
        for item in widget.scene().items():
            is_label = isinstance(item, pg.TextItem) and item.isVisible()
            if is_label and not bounds.contains(item.textItem.sceneBoundingRect()):
                yield f"the label “{item.toPlainText()}” is cut"
    elif isinstance(widget, QAbstractScrollArea):
        is_table = isinstance(widget, QTableView)
        may_scroll = is_table and widget.model().rowCount() > MAX_UNSCROLLED_ROWS
        if widget.horizontalScrollBar().maximum() or (
            widget.verticalScrollBar().maximum() and not may_scroll
        ):
            yield f"“{widget.accessibleName()}” scrolls"
        for column in range(widget.model().columnCount() if is_table else 0):
            if 0 < widget.columnWidth(column) < widget.sizeHintForColumn(column) - 2:
                yield f"column {column} of “{widget.accessibleName()}” is elided"


def find_elided_captions(window, monkeypatch):
    elided = []

    class RecordingMetrics(QFontMetricsF):
        def elidedText(self, text, *arguments):  # noqa: N802
            elided.append(f"the caption “{text}” is elided")
            return super().elidedText(text, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(captions, "QFontMetricsF", RecordingMetrics)
        window.grab()
    return elided


def find_page_faults(user, monkeypatch, size):
    throttle_timers = [
        timer
        for view in user.window.services.workspace.get_visible_views().values()
        for timer in view.findChildren(QTimer)
        if timer.isSingleShot()
    ]
    for _ in range(3):  # a new layout can start new work
        QApplication.processEvents()
        user.qtbot.waitUntil(lambda: not any(timer.isActive() for timer in throttle_timers))
        user.wait_until_idle()
    yield from find_elided_captions(user.window, monkeypatch)
    if user.window.size() != size:
        yield f"the window needs {user.window.size().toTuple()}"
    text = user.find_widget("Lesson text")
    for widget in user.window.findChildren(QWidget):
        if widget.isVisible():
            yield from find_clipped_text(widget)
            is_formula = isinstance(widget, FormulaLabel) and widget.latex
            if is_formula and widget.displayed_size < themes.current.px(text.font_size):
                yield f"the formula {widget.latex} is smaller than the text"
    if any(line.math_scale < 1 for _, line, _ in text.lines):
        yield "a formula in the text is smaller than the text"
    paragraphs = [
        line.layout.text() for _, line, _ in text.lines if not line.text_line.lineNumber()
    ]
    sentences = Counter(re.findall(r"[A-Z][^.?!\n]{20,}", "\n".join(paragraphs)))
    yield from (f"“{sentence}” is repeated" for sentence, count in sentences.items() if count > 1)


def open_lesson(user, name):
    actions = user.window.findChild(LessonActions)
    actions.open_lesson(get_bundled_lessons()[name].path)
    user.wait_until_idle()
    return actions.controller


@pytest.mark.parametrize("name", get_bundled_lessons())
def test_bundled_lesson_every_page_is_legible(user, monkeypatch, name):
    controller, faults = open_lesson(user, name), []
    for size, is_presenting in SCREENS:
        set_screen(user, monkeypatch, size, is_presenting)
        for state in walk_pages(user, controller):
            prefix = f"{size.height()} lines{', presenting' * is_presenting}, {state}"
            faults += [f"{prefix}: {each}" for each in find_page_faults(user, monkeypatch, size)]
    assert not faults, "\n".join(faults)


def test_page_check_overfull_page_is_reported(user, monkeypatch, tmp_path):
    path = tmp_path / "full.gdlesson"
    text = "This long sentence is on the page many times. " * 40 + f"$\\sqrt{{{'x+' * 40}x}}$"
    path.write_text(f"format = 2\ntitle = 'A'\n[[page]]\ntitle = 'B'\nsay = '{text}'")
    user.window.findChild(LessonActions).open_lesson(path)
    faults = " ".join(find_page_faults(user, monkeypatch, QSize(1280, 720)))
    assert all(word in faults for word in ("scrolls", "repeated", "smaller"))
