"""The forms of the table dialog: `ColumnForm` and `ReadOptionsForm`. They only edit values."""

from dataclasses import replace

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QCheckBox, QHBoxLayout, QListWidget, QListWidgetItem, QWidget
from typing_extensions import override

from gdexplorer.data.classes import list_class_names
from gdexplorer.data.options import NO_HEADER, ReadOptions, format_row_ranges, parse_read_options
from gdexplorer.data.table import Table
from gdexplorer.gui.features.files.column_choice import ColumnChoice
from gdexplorer.gui.theme import Theme, themes
from gdexplorer.gui.widgets.combo_box import ValueComboBox
from gdexplorer.gui.widgets.fields import Field, TextField, create_column_layout
from gdexplorer.paths import get_resource_path
from gdexplorer.scene.plan import Plan

_ENCODING_TITLES = {
    None: "Automatic",
    "utf-8": "UTF-8",
    "utf-16-le": "UTF-16",
    "cp1252": "Western (1252)",
    "mac-roman": "Western (Mac)",
    "cp1250": "Central European (1250)",
    "cp1251": "Cyrillic (1251)",
    "cp1253": "Greek (1253)",
    "cp1254": "Turkish (1254)",
    "cp1255": "Hebrew (1255)",
    "cp1256": "Arabic (1256)",
    "cp1257": "Baltic (1257)",
    "cp1258": "Vietnamese (1258)",
    "cp874": "Thai (874)",
    "cp932": "Japanese (Shift JIS)",
    "cp949": "Korean (949)",
    "gb18030": "Simplified Chinese (GB)",
    "cp950": "Traditional Chinese (Big5)",
}
_DECIMAL_TITLES = {None: "Automatic", ".": "Point: 1,234.5", ",": "Comma: 1.234,5"}


class ColumnForm(QWidget):
    """Edits a `ColumnChoice`.

    Attributes
    ----------
    choice_edited : Signal(ColumnChoice or None)
        The user's new choice, or None if the last x column was unchecked.
    """

    choice_edited = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._y, self._positive = ValueComboBox("y column"), ValueComboBox("Positive class")
        self._x = QListWidget()
        self._x.setAccessibleName("x columns")
        self._x.setUniformItemSizes(True)
        self._x.setStyleSheet(_build_list_style_sheet(themes.current))
        self._x.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._standardize = QCheckBox("Standardize the x columns")
        self._standardize.setAccessibleName(self._standardize.text())
        self._standardize.setToolTip("Centre each and divide it by its SD: descent is often faster")
        self._positive_field = Field("Positive class", self._positive)
        fields = [Field("Predict (y)", self._y), self._positive_field, Field("From (x)", self._x)]
        create_column_layout(self, [*fields, self._standardize]).setStretch(2, 1)
        self._choice = ColumnChoice()
        self._names: tuple[str, ...] = ()

        self._y.value_selected.connect(self._select_target)
        self._positive.value_selected.connect(
            lambda name: self._emit_choice(replace(self._choice, positive=name))
        )
        self._standardize.clicked.connect(
            lambda is_checked: self._emit_choice(replace(self._choice, standardize=is_checked))
        )
        self._x.itemClicked.connect(self._toggle_feature)  # the whole row, not only its check box
        self._x.installEventFilter(self)

    def set_choice(self, table: Table, choice: ColumnChoice, plan: Plan | None = None) -> None:
        """Display `choice`, with what it leaves automatic taken from `plan`."""
        self._choice = choice
        self._y.set_options({name: name for name in table.column_names})
        self._y.set_value(choice.y)
        self._standardize.setChecked(bool((plan.resolved if plan else choice).standardize))
        if table.column_names != self._names:
            self._names = table.column_names
            self._x.clear()
            self._x.addItems(self._names)
        self._update_feature_items()

        target = table.get_column(choice.y) if choice.y else None
        classes = list_class_names(target) if target else []
        # Integers such as grades out of ten can be either classes or a regression target.
        is_multiclass = bool(plan and plan.selection and plan.selection.is_multiclass)
        is_regression = target and not target.labels and not is_multiclass
        no_positive: dict[str | None, str] = {
            None: "None: y is a number" if is_regression else "None: predict every class"
        }
        options = (no_positive if len(classes) > 2 else {}) | {name: name for name in classes}
        self._positive.set_options(options)
        positive = plan and plan.selection and not is_multiclass and plan.selection.class_names[1]
        self._positive.set_value(positive or choice.positive)
        self._positive_field.setVisible(bool(classes))

    @override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        is_space = isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Space
        if is_space and event.type() == QEvent.Type.KeyPress and self._x.currentItem():
            self._toggle_feature(self._x.currentItem())
            return True
        return False

    def _update_feature_items(self) -> None:
        for row, name in enumerate(self._names):
            item, is_checked = self._x.item(row), name in self._choice.x
            item.setFlags(Qt.ItemFlag.ItemIsEnabled)
            item.setCheckState(Qt.CheckState.Checked if is_checked else Qt.CheckState.Unchecked)
            item.setHidden(name == self._choice.y)

    def _select_target(self, name: str) -> None:
        x = tuple(feature for feature in self._choice.x if feature != name)
        self._emit_choice(replace(self._choice, x=x, y=name, positive=None))

    def _toggle_feature(self, item: QListWidgetItem) -> None:
        checked = set(self._choice.x) ^ {self._names[self._x.row(item)]}
        self._choice = replace(self._choice, x=tuple(n for n in self._names if n in checked))
        self._update_feature_items()
        self.choice_edited.emit(self._choice if checked else None)

    def _emit_choice(self, choice: ColumnChoice) -> None:
        self._choice = choice
        self.choice_edited.emit(choice)


class ReadOptionsForm(QWidget):
    """Edits the `ReadOptions` other than the sheet, and emits `edited` after each change."""

    edited = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._header_row, self._skip_rows, self._keep_rows = (
            TextField(title, lambda _: self.edited.emit(), hint, inline=False)
            for title, hint in (
                ("Header row", "Number or none"),
                ("Skip rows", "Such as 6, 9-12"),
                ("Keep rows", "Such as 6"),
            )
        )
        self._decimal = ValueComboBox("Decimal separator", _DECIMAL_TITLES)
        self._encoding = ValueComboBox("Encoding")
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for field in (self._header_row, self._skip_rows, self._keep_rows):
            layout.addWidget(field, 1)
        for combo_box in (self._decimal, self._encoding):
            layout.addWidget(Field(combo_box.accessibleName(), combo_box), 1)
            combo_box.value_selected.connect(self.edited)

    def parse_options(self, sheet: str) -> ReadOptions:
        """Return the options as entered; raise `InputError` if one is malformed."""
        return parse_read_options(
            sheet,
            self._encoding.value,
            self._header_row.box.text(),
            self._skip_rows.box.text(),
            self._keep_rows.box.text(),
            self._decimal.value,
        )

    def set_options(self, options: ReadOptions) -> None:
        """Display `options`, without emitting `edited`."""
        header = "none" if options.header_row == NO_HEADER else str(options.header_row or "")
        self._header_row.box.setText(header)
        self._skip_rows.box.setText(", ".join(format_row_ranges(options.skip_rows)))
        self._keep_rows.box.setText(", ".join(format_row_ranges(options.keep_rows)))
        self._decimal.set_value(options.decimal_separator)
        title = _ENCODING_TITLES.get(options.encoding, str(options.encoding))
        self._encoding.set_options({**_ENCODING_TITLES, options.encoding: title})
        self._encoding.set_value(options.encoding)


def _build_list_style_sheet(theme: Theme) -> str:
    """Return a style sheet that draws the list's indicators like the theme's check boxes."""
    icon_path, px = get_resource_path("icons", "check.svg").as_posix(), theme.px
    return f"""
    QListWidget {{ border: 1px solid {theme.border}; border-radius: {px(6)}px; padding: 2px; }}
    QListWidget:focus {{ border-color: {theme.accent}; }}
    QListWidget::item {{ padding: {px(2)}px; }}
    QListWidget::indicator {{ width: {px(14)}px; height: {px(14)}px;
        border: 1px solid {theme.muted}; border-radius: {px(4)}px; }}
    QListWidget::indicator:checked {{
        background: {theme.accent}; border-color: {theme.accent}; image: url("{icon_path}"); }}
    """
