"""The More fields for a model's derived features, and for a synthetic set's size and noise."""

from functools import partial

from PySide6.QtWidgets import QWidget

from gdexplorer.data.datasets import get_sampling
from gdexplorer.gui.model.session import Session
from gdexplorer.gui.widgets.fields import Field, TextField, create_column_layout
from gdexplorer.number_text import parse_setting
from gdexplorer.problems.models import is_formula_model
from gdexplorer.scene import edits
from gdexplorer.scene.scene import Scene


class DataFields(QWidget):
    """Shows only the fields that apply to the current fit. An empty field means the default.

    Attributes
    ----------
    fields : dict
        The field of each scene attribute.
    """

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.degree = TextField("Degree", self._set_degree, "1")
        self.degree.setToolTip("Every product of up to this many x columns is a feature")
        self.features = TextField("Extra features", self._set_features, inline=False)
        self.features.setToolTip("Formulas of the x columns, separated by semicolons")
        self.rows = TextField("Rows", partial(self._set_sampling, "rows"))
        self.noise = TextField("Data noise", partial(self._set_sampling, "data_noise"))
        self.noise.setToolTip("The standard deviation of the noise in the synthetic data")
        self.fields: dict[str, Field] = {
            "degree": self.degree,
            "features": self.features,
            "rows": self.rows,
            "data_noise": self.noise,
        }
        create_column_layout(self, self.fields.values())

    def show_scene(self, resolved: Scene) -> None:
        """Display the values of `resolved`."""
        sampling = get_sampling(resolved.data)
        has_features = resolved.is_fit and not is_formula_model(resolved.model)
        self.setVisible(has_features or sampling is not None)
        for field in (self.degree, self.features):
            field.setVisible(has_features)
        for field in (self.rows, self.noise):
            field.setVisible(sampling is not None)
        self.degree.set_text(str(resolved.degree))
        self.features.set_text("; ".join(resolved.features))
        example = "sin(x); abs(x)" if len(resolved.x) == 1 else "sin(x1); x1*x2"
        self.features.box.setPlaceholderText(example)
        if sampling:
            noise = sampling.noise if resolved.data_noise is None else resolved.data_noise
            self.rows.set_text(f"{resolved.rows or sampling.row_count:,}")
            self.noise.set_text(f"{noise:.12g}")

    def _set_degree(self, text: str) -> None:
        self._session.edit(
            lambda scene: edits.change_model(scene, degree=parse_setting(text or "1", "degree"))
        )

    def _set_features(self, text: str) -> None:
        formulas = tuple(filter(None, map(str.strip, text.split(";"))))
        self._session.edit(partial(edits.change_model, features=formulas))

    def _set_sampling(self, field: str, text: str) -> None:
        def change(scene: Scene) -> Scene:
            return scene.with_options(**{field: parse_setting(text, field) if text else None})

        self._session.edit(change)
