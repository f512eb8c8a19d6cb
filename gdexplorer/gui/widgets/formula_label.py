"""A widget that displays typeset mathematics."""

import math
from functools import partial

from PySide6.QtCore import QPointF, QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QWidget
from typing_extensions import override

from gdexplorer.gui.tasks.runner import TaskRunner
from gdexplorer.gui.theme import themes
from gdexplorer.gui.widgets.text_layout import FormulaBlock, Formulas, typeset_formulas


class FormulaLabel(QWidget):
    """Draws a formula as vectors, wrapped to fit. The old one stays until the new is typeset."""

    def __init__(
        self,
        tasks: TaskRunner,
        name: str = "Formula",
        size: float = 20,
        centered: bool = True,
        min_height: int = 0,
    ) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.latex = ""
        self._tasks, self._font_size, self._is_centered = tasks, size, centered
        self._min_height = min_height
        self._task_key = task_key = f"formula {id(self)}"
        self._formulas: Formulas = {}
        self._block: FormulaBlock | None = None
        self.destroyed.connect(lambda: tasks.cancel(task_key))
        themes.changed.connect(self._update_layout)
        self._update_layout()

    @property
    def displayed_size(self) -> float:
        """The font size in pixels of the smallest part of the formula, or 0 if there is none."""
        return self._block.font_size if self._block else 0

    def set_latex(self, text: str, plain_text: str = "") -> None:
        """Typeset `text`. `plain_text` is for screen readers, and is shown if typesetting fails."""
        self.setAccessibleDescription(plain_text)
        if text != self.latex:
            self.latex = text
            typeset = partial(typeset_formulas, [text] if text else [])
            self._tasks.submit(self._task_key, typeset, self._set_formulas, keep_first=True)

    @override
    def sizeHint(self) -> QSize:
        block = self._block
        return QSize(math.ceil(block.width), math.ceil(block.height)) if block else QSize(0, 0)

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():
            self._update_layout()

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            if self._block is None:
                painter.drawText(
                    self.rect(), Qt.AlignmentFlag.AlignCenter, self.accessibleDescription()
                )
                return
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            origin = QPointF(0, (self.height() - self._block.height) / 2)
            self._block.paint(painter, origin, themes.current.text, self._is_centered)

    def _set_formulas(self, formulas: Formulas) -> None:
        self._formulas = formulas
        self._update_layout()

    def _update_layout(self) -> None:
        parts, size = next(iter(self._formulas.values()), ()), themes.current.px(self._font_size)
        self._block = FormulaBlock(parts, size, self.width()) if parts else None
        self.setMinimumHeight(max(themes.current.px(self._min_height), self.sizeHint().height()))
        self.updateGeometry()
        self.update()
