"""The form in which a new row is typed, with the model's prediction for it."""

import math

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QFontMetrics
from PySide6.QtWidgets import QFormLayout, QFrame, QLabel, QLineEdit, QScrollArea, QWidget

from gdexplorer.analysis.results.predictions import predict_table
from gdexplorer.data.selection import Selection
from gdexplorer.data.table import Column, Table
from gdexplorer.errors import InputError
from gdexplorer.gui.features.fit.base import format_percent
from gdexplorer.gui.theme import themes
from gdexplorer.gui.widgets.basic import MessageLabel
from gdexplorer.gui.widgets.combo_box import ValueComboBox
from gdexplorer.gui.widgets.fields import create_column_layout
from gdexplorer.number_text import format_number, try_parse_number
from gdexplorer.problems.fit import Fit

MAX_FORM_COLUMNS = 30  # nobody types more; such rows come from a table
_MAX_LISTED_CLASSES = 3
_MAX_LABEL_WIDTH = 190


class RowForm(QWidget):
    """A field for each x column, which starts with the table's first row, below the prediction."""

    edited = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._columns: object = None
        self._boxes: dict[str, QLineEdit | ValueComboBox] = {}
        self._prediction = MessageLabel("Prediction", "plain")
        self._prediction.setProperty("heading", True)
        self._scroll_area = QScrollArea(widgetResizable=True)
        self._scroll_area.setFrameShape(QFrame.Shape.NoFrame)
        self._scroll_area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        create_column_layout(self, [self._prediction, self._scroll_area], 4).setStretch(1, 1)

    def show_prediction(self, fit: Fit, selection: Selection, point: np.ndarray) -> None:
        """Predict the typed row with the model at `point`."""
        if (columns := (selection.x_names, selection.x_levels)) != self._columns:
            self._columns = columns
            self._create_fields(selection)
        try:
            text, tone = _format_prediction(fit, selection, point, self._read_row()), "plain"
        except InputError as error:
            text, tone = str(error), "error"
        self._prediction.set_tone(tone)
        self._prediction.setText(text)

    def _create_fields(self, selection: Selection) -> None:
        form, theme = QWidget(), themes.current
        layout, metrics = QFormLayout(form), QFontMetrics(theme.font())
        layout.setContentsMargins(0, 0, 4, 0)
        layout.setVerticalSpacing(4)
        self._boxes = {}
        columns = zip(selection.x_names, selection.x_levels, selection.x[0].tolist(), strict=True)
        for name, levels, value in columns:
            box: QLineEdit | ValueComboBox
            if levels:
                box = ValueComboBox(f"New {name}", {level: level for level in levels})
                box.set_value(levels[int(value)])
                box.value_selected.connect(lambda: self.edited.emit())
            else:
                box = QLineEdit(f"{value:.12g}", maxLength=40)
                box.setAccessibleName(f"New {name}")
                box.textEdited.connect(lambda: self.edited.emit())
            title = metrics.elidedText(
                name, Qt.TextElideMode.ElideRight, theme.px(_MAX_LABEL_WIDTH)
            )
            layout.addRow(QLabel(title, textFormat=Qt.TextFormat.PlainText), box)
            self._boxes[name] = box
        self._scroll_area.setWidget(form)

    def _read_row(self) -> Table:
        columns = []
        for name, box in self._boxes.items():
            if isinstance(box, ValueComboBox):
                columns.append(Column(name, np.zeros(1), (box.value,)))
            elif (value := try_parse_number(box.text())) is not None and math.isfinite(value):
                columns.append(Column(name, np.array([value])))
            else:
                raise InputError(f"Type a number for “{name}”.")
        return Table("New row", tuple(columns))


def _format_prediction(fit: Fit, selection: Selection, point: np.ndarray, row: Table) -> str:
    predictions = predict_table(fit, point, row)
    if predictions.skipped_count:
        raise InputError("A feature or the model is undefined for these values.")
    value = float(predictions.values[0])
    if not predictions.class_names:
        return f"{selection.y_name} = {format_number(value, 5)}"
    text = f"{selection.y_name} = {predictions.class_names[int(value)]}"
    if predictions.probabilities is None:
        return text
    probabilities = predictions.probabilities[0]
    ranked = np.argsort(-probabilities, kind="stable")[:_MAX_LISTED_CLASSES].tolist()
    parts = [f"P({fit.class_names[i]}) = {format_percent(probabilities[i])}" for i in ranked]
    return f"{text}\n{',  '.join(parts)}"
