"""The text of a lesson page with typeset mathematics, at the largest font size that fits."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea, QFrame, QSizePolicy
from typing_extensions import override

from gdexplorer.gui.tasks.runner import TaskRunner
from gdexplorer.gui.theme import themes
from gdexplorer.gui.widgets.text_layout import Line, layout_paragraph, typeset_formulas
from gdexplorer.lessons.markup import SpanKind, find_formulas, parse_paragraphs

_FONT_SIZES = (20, 19, 18, 17, 16, 15, 14)  # If none fits, the text scrolls.
_MAX_WINDOWED_FONT_SIZE = 17
_PARAGRAPH_SPACING, _LIST_ITEM_SPACING = 0.5, 0.2  # in font sizes


@dataclass(frozen=True)
class Passage:
    """Text in the theme color that `tone` names. An optional passage is omitted to save space."""

    text: str
    tone: str = "text"
    is_optional: bool = False


class LessonText(QAbstractScrollArea):
    """Displays passages.

    Attributes
    ----------
    lines : list
        The y coordinate, the contents and the tone of each displayed line.
    font_size : int
        The size of the displayed text, before the theme's scale.
    """

    def __init__(self, tasks: TaskRunner, name: str = "Lesson text") -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.lines: list[tuple[float, Line, str]] = []
        self.font_size = _MAX_WINDOWED_FONT_SIZE
        self._tasks = tasks
        self._passages: Sequence[Passage] = ()
        self._displayed_passages: Sequence[Passage] = ()
        self._formulas: dict[str, list[bytes]] = {}
        themes.changed.connect(self._layout_text)

    @property
    def plain_text(self) -> str:
        """The displayed text without its markup, with a line for each paragraph."""
        return "\n".join(
            "".join(span.text + " " * (span.kind is SpanKind.MARKER) for span in spans)
            for passage in self._displayed_passages
            for spans in parse_paragraphs(passage.text)
        )

    def set_passages(self, passages: Sequence[Passage]) -> None:
        """Display `passages` once their formulas have been typeset."""
        passages = [passage for passage in passages if passage.text]
        if passages == self._passages:
            return
        self._passages = passages
        self.setAccessibleDescription("\n".join(passage.text for passage in passages))
        self.verticalScrollBar().setValue(0)
        if missing := self._find_missing_formulas():
            typeset = partial(typeset_formulas, missing)
            self._tasks.submit(self.accessibleName(), typeset, self._add_formulas)
        else:
            self._layout_text()

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        self._layout_text()

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for y, line, tone in self.lines:
                origin = QPointF(0, y - self.verticalScrollBar().value())
                line.paint(painter, origin, getattr(themes.current, tone))

    def _find_missing_formulas(self) -> set[str]:
        required = {formula for each in self._passages for formula in find_formulas(each.text)}
        return required - self._formulas.keys()

    def _add_formulas(self, formulas: dict[str, list[bytes]]) -> None:
        self._formulas |= formulas
        self._layout_text()

    def _layout_text(self) -> None:
        if self._find_missing_formulas():
            return  # Keep the old text until every formula of the new text is typeset.
        # The size without a scroll bar, so that the bar's appearance cannot change the choice.
        width, available_height = self.width(), self.height()
        for candidate in self._generate_layout_candidates():
            self._displayed_passages, self.font_size = candidate
            height = self._position_lines(width)
            is_full_size = all(line.math_scale == 1 for _, line, _ in self.lines)
            if height <= available_height and is_full_size:
                break
        scroll_bar = self.verticalScrollBar()
        if height > available_height:
            height = self._position_lines(width - scroll_bar.sizeHint().width())
        scroll_bar.setRange(0, max(0, math.ceil(height - available_height)))
        scroll_bar.setPageStep(available_height)
        scroll_bar.setSingleStep(self.font_size)
        self.viewport().update()

    def _generate_layout_candidates(self) -> Iterator[tuple[list[Passage], int]]:
        """Yield passages and a font size: first drop optional passages, then reduce the size."""
        is_presenting = themes.current.scale != 1
        sizes = [size for size in _FONT_SIZES if is_presenting or size <= _MAX_WINDOWED_FONT_SIZE]
        passages = list(self._passages)
        for optional in [passage for passage in passages if passage.is_optional]:
            yield list(passages), sizes[0]
            passages.remove(optional)
        for size in sizes:
            yield passages, size

    def _position_lines(self, width: int) -> float:
        """Fill `lines` with the displayed passages, and return their height."""
        font, y = themes.current.font(self.font_size), 0.0
        self.lines = []
        for passage in self._displayed_passages:
            for spans in parse_paragraphs(passage.text):
                is_item = spans[0].kind is SpanKind.MARKER
                spacing = _LIST_ITEM_SPACING if is_item else _PARAGRAPH_SPACING
                y += spacing * font.pixelSize() * bool(self.lines)
                for line in layout_paragraph(spans, font, width, self._formulas):
                    self.lines.append((y, line, passage.tone))
                    y += line.height
        return y
