"""The About dialog."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QLabel,
    QPlainTextEdit,
    QVBoxLayout,
    QWidget,
)

from gdexplorer.data.datasets import DATA_SETS, SYNTHETIC_CREDIT
from gdexplorer.gui.widgets.combo_box import ValueComboBox


class AboutDialog(QDialog):
    """Shows the version, the credits of the data sets, and the bundled licenses."""

    def __init__(self, parent: QWidget) -> None:
        from gdexplorer import credits  # Imported here because importlib.metadata loads slowly.

        data_sets = [entry for entry in DATA_SETS.values() if entry.credit != SYNTHETIC_CREDIT]
        super().__init__(parent)
        self.setWindowTitle("About gdexplorer")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        column = QVBoxLayout(self)
        for text, is_heading in (
            (f"gdexplorer {credits.get_versions()['gdexplorer']}", True),
            ("See how gradient descent works. It never uses the network.", False),
            ("Data", True),
            ("\n".join(f"{entry.title}: {entry.credit}" for entry in data_sets), False),
            ("Licences", True),
            (credits.QT_NOTICE, False),
        ):
            label = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=True)
            label.setProperty("heading", is_heading)
            column.addWidget(label)
        licenses = credits.read_licenses()
        component_box = ValueComboBox("Licence of", {name: name for name in licenses})
        license_text = QPlainTextEdit(
            licenses[component_box.value], readOnly=True, tabChangesFocus=True
        )
        license_text.setAccessibleName("Licence")
        component_box.value_selected.connect(lambda name: license_text.setPlainText(licenses[name]))
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        buttons.rejected.connect(self.reject)
        for widget in (component_box, license_text, buttons):
            column.addWidget(widget)
        self.resize(680, 580)
