"""The gradient's formulas and the update rule, which a main view shows under the objective."""

import math

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QFrame, QScrollArea, QWidget
from typing_extensions import override

from gdexplorer.cancellation import CancellationToken
from gdexplorer.errors import InputError
from gdexplorer.gui.model.session import Session
from gdexplorer.gui.theme import themes
from gdexplorer.gui.widgets.basic import MessageLabel, create_button
from gdexplorer.gui.widgets.fields import create_column_layout
from gdexplorer.gui.widgets.session_view import SessionView
from gdexplorer.gui.widgets.text_layout import FormulaBlock, Formulas, typeset_formulas

_FONT_SIZES = (20, 18, 16)  # the largest that fits is used, and the smallest scrolls
_MAX_HEIGHT_FRACTION = 0.36  # of the main view
_MARGIN, _COLUMN_GAP, _ROW_GAP = 12, 30, 6  # pixels, before the theme's scale


class _EquationSheet(QWidget):
    """Equations side by side in centered rows."""

    def __init__(self) -> None:
        super().__init__()
        self.formulas: Formulas = {}
        self._blocks: list[tuple[QPointF, FormulaBlock]] = []

    def arrange_equations(self, width: int, font_size: int) -> int:
        """Lay the equations out in `width` pixels, and return their height."""
        px = themes.current.px
        available_width, gap = width - 2 * px(_MARGIN), px(_COLUMN_GAP)
        rows: list[list[FormulaBlock]] = []
        for parts in filter(None, self.formulas.values()):
            block = FormulaBlock(parts, px(font_size), available_width)
            if (
                not rows
                or sum(each.width + gap for each in rows[-1]) + block.width > available_width
            ):
                rows.append([])
            rows[-1].append(block)
        self._blocks, y = [], float(px(_ROW_GAP))
        for row in rows:
            x = (width - sum(block.width + gap for block in row) + gap) / 2
            height = max(block.height for block in row)
            for block in row:
                self._blocks.append((QPointF(x, y + (height - block.height) / 2), block))
                x += block.width + gap
            y += height + px(_ROW_GAP)
        self.update()
        return math.ceil(y)

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(themes.current.window))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for origin, block in self._blocks:
                block.paint(painter, origin, themes.current.text, is_centered=False)


class DerivativesPanel(SessionView):
    """Visible while `scene.view.derivatives` is set, which `button` toggles."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.setAccessibleName("Gradient formulas")
        self.button = create_button("Gradient", self._toggle_visibility, "chip")
        self.button.setCheckable(True)
        self.button.setToolTip("Show the partial derivatives and the update rule (Ctrl+D)")
        self._sheet, self._message = _EquationSheet(), MessageLabel("Gradient message", "muted")
        self._scroll_area = QScrollArea(widgetResizable=True)
        self._scroll_area.setFrameShape(QFrame.Shape.NoFrame)
        self._scroll_area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._scroll_area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._scroll_area.setWidget(self._sheet)
        self._scroll_area.setFixedHeight(0)
        create_column_layout(self, [self._scroll_area, self._message], spacing=0)
        self._requested_inputs: object = None
        self.button.setChecked(session.scene.view.derivatives)
        if not session.scene.view.derivatives:  # showing it before it has a parent opens a window
            self.hide()
        for signal in (session.scene_changed, session.progressed):
            signal.connect(self._update_visibility)
        themes.changed.connect(self._update_layout)

    @property
    def equations(self) -> list[str]:
        """The LaTeX of the equations on display."""
        return list(self._sheet.formulas)

    @override
    def show_runs(self) -> None:
        problem, config = self.session.run.problem, self.session.run.config
        if (problem, config) == self._requested_inputs:
            return
        self._requested_inputs = problem, config

        def typeset_equations(token: CancellationToken) -> Formulas:
            from gdexplorer.scene import gradient_formulas  # deferred for a fast start-up

            equations = gradient_formulas.format_gradient_latex(problem)
            equations += gradient_formulas.format_update_latex(problem, config) if config else []
            return typeset_formulas(equations, token)

        key = f"derivatives {id(self)}"
        self.session.tasks.submit(
            key, typeset_equations, self._set_formulas, self._show_error, keep_first=True
        )

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_layout()

    def _toggle_visibility(self) -> None:
        self.session.set_view(derivatives=not self.session.scene.view.derivatives)

    def _update_visibility(self) -> None:
        is_shown = self.session.scene.view.derivatives
        self.button.setChecked(is_shown)
        if self.button.parentWidget():  # A lesson page gives the button's width to the formula.
            self.button.setVisible(
                is_shown or "more" not in self.session.scene.view.hidden_controls
            )
        self.setVisible(is_shown)

    def _set_formulas(self, formulas: Formulas) -> None:
        self._sheet.formulas = formulas
        self._message.clear()
        self._update_layout()

    def _show_error(self, error: InputError) -> None:
        self._set_formulas({})
        self._message.setText(str(error))

    def _update_layout(self) -> None:
        max_height = round(_MAX_HEIGHT_FRACTION * (self.parentWidget() or self).height())
        for font_size in _FONT_SIZES:
            height = self._sheet.arrange_equations(self.width(), font_size)
            if height <= max_height:
                break
        self._sheet.setMinimumHeight(height)
        self._scroll_area.setFixedHeight(min(height, max_height))
