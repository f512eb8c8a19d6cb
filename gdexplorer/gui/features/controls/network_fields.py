"""The fields for a network's hidden layers, activation and initialization."""

from PySide6.QtWidgets import QWidget

from gdexplorer.gui.model.session import Session
from gdexplorer.gui.widgets.combo_box import ValueComboBox
from gdexplorer.gui.widgets.fields import Field, TextField, create_column_layout
from gdexplorer.problems.activations import ACTIVATIONS
from gdexplorer.problems.architecture import format_hidden, parse_hidden
from gdexplorer.problems.initialization import SCALE_KEYS, Scheme, parse_initialization
from gdexplorer.scene.network_edits import change_network
from gdexplorer.scene.scene import Scene

_EXAMPLE_ACTIVATION = "z*tanh(softplus(z))"
_SCHEME_TITLES = {
    Scheme.AUTO: "Automatic",
    Scheme.HE: "He",
    Scheme.XAVIER: "Xavier",
    Scheme.NORMAL: "Normal",
    Scheme.CONSTANT: "All equal",
    Scheme.ZEROS: "Zeros",
}
_SCALE_TITLES = {Scheme.NORMAL: "Their std. dev.", Scheme.CONSTANT: "Their value"}


class NetworkFields(QWidget):
    """Shown only for a network. A formula or a scale gets a field when its option is selected.

    Attributes
    ----------
    fields : dict
        The field that shows the errors of each scene attribute.
    """

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.hidden = TextField("Hidden layers", self._set_hidden, "8, 8, 4")
        self.hidden.setToolTip("The number of units in each hidden layer, such as 8, 8, 4")
        activations = {name: name for name in ACTIVATIONS} | {_EXAMPLE_ACTIVATION: "Formula…"}
        self.activation_box = ValueComboBox("Activation", activations)
        self.activation_box.value_selected.connect(self._set_activation)
        self.formula = TextField(
            "Activation formula", self._set_activation, _EXAMPLE_ACTIVATION, inline=False
        )
        self.formula.label.hide()
        self.init_box = ValueComboBox("Initial weights", _SCHEME_TITLES)
        self.init_box.value_selected.connect(lambda: self._set_initialization(""))
        self.scale = TextField("Scale of the initial weights", self._set_initialization, "1")
        self.fields: dict[str, Field] = {
            "hidden": self.hidden,
            "activation": self.formula,
            "init": self.scale,
        }
        activation = Field("Activation", self.activation_box, inline=True)
        init = Field("Initial weights", self.init_box, inline=True)
        create_column_layout(self, [self.hidden, activation, self.formula, init, self.scale])

    def show_scene(self, resolved: Scene) -> None:
        """Display the values of `resolved`, which is a fit of a network."""
        activation, initialization = resolved.activation or "", parse_initialization(resolved.init)
        is_custom = activation not in ACTIVATIONS
        self.hidden.set_text(format_hidden(resolved.hidden or ()))
        self.activation_box.set_value(_EXAMPLE_ACTIVATION if is_custom else activation)
        self.formula.setVisible(is_custom)
        self.formula.set_text(activation * is_custom)
        self.init_box.set_value(initialization.scheme)
        self.scale.setVisible(initialization.scheme in SCALE_KEYS)
        self.scale.label.setText(_SCALE_TITLES.get(initialization.scheme, ""))
        self.scale.set_text(f"{initialization.scale:.12g}")

    def _set_hidden(self, text: str) -> None:
        resolved = self._session.resolved_scene
        self._session.edit(lambda scene: change_network(scene, resolved, hidden=parse_hidden(text)))

    def _set_activation(self, text: str) -> None:
        resolved = self._session.resolved_scene
        self._session.edit(lambda scene: change_network(scene, resolved, activation=text))

    def _set_initialization(self, scale: str) -> None:
        scheme, resolved = self.init_box.value, self._session.resolved_scene
        init = f"{scheme.value}:{SCALE_KEYS[scheme]}={scale}" if scale else scheme.value
        self._session.edit(lambda scene: change_network(scene, resolved, init=init))
