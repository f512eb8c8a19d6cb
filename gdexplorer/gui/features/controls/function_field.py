"""The Function control: a list of fits and landscapes, whose text can be edited as a formula."""

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtWidgets import QComboBox
from typing_extensions import override

from gdexplorer.data.datasets import DATA_SETS
from gdexplorer.errors import InputError
from gdexplorer.gui.model.session import Session
from gdexplorer.gui.widgets.combo_box import GroupHeading, ValueComboBox
from gdexplorer.gui.widgets.fields import Debouncer, Field
from gdexplorer.problems.landscapes import LANDSCAPES
from gdexplorer.scene import edits
from gdexplorer.scene.scene import Scene

_TYPE_FORMULA, _OPEN_TABLE = "Type your own formula…", "Open your own table…"


def _create_presets() -> dict[str, Scene | None]:
    """Return the scene of each item, by title. Headings and commands have None."""
    presets: dict[str, Scene | None] = {_TYPE_FORMULA: None, _OPEN_TABLE: None}
    presets |= {GroupHeading("Fit a model"): None, **edits.EXAMPLES}
    for name, landscape in LANDSCAPES.items():
        presets.setdefault(GroupHeading(landscape.group))
        presets[landscape.title] = Scene(function=name)
    presets[GroupHeading("More data")] = None
    return presets | {entry.title: Scene(data=name) for name, entry in DATA_SETS.items()}


class FunctionField(Field):
    """Loads the selected preset or the typed formula."""

    table_requested = Signal()

    def __init__(self, session: Session) -> None:
        self._presets = _create_presets()
        self.box = ValueComboBox("Function", {title: title for title in self._presets})
        self.box.setEditable(True)
        self.box.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.box.setCompleter(None)  # type: ignore[arg-type]
        self.box.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        editor = self.box.lineEdit()
        assert editor
        self._editor = editor
        editor.setPlaceholderText("such as (x-1)^2 + 5y^2")
        editor.setAccessibleName("Function formula")
        super().__init__("Function", self.box)
        self._session = session
        self._displayed_problem: object = None
        self._title: str | None = None  # None while a typed formula is displayed.
        self._debouncer = Debouncer(self)
        editor.textEdited.connect(self._debouncer.restart)
        editor.editingFinished.disconnect()  # Otherwise Qt reselects the item on focus loss.
        editor.editingFinished.connect(self._debouncer.flush)
        editor.installEventFilter(self)
        self._debouncer.triggered.connect(self._commit_text)
        self.box.value_selected.connect(self._select_item)
        self.box.set_value(None)

    def show_scene(self, resolved: Scene) -> None:
        """Display the problem of `resolved`, unless the user is typing."""
        problem = resolved.function, resolved.data, resolved.x, resolved.y, resolved.model
        if self._debouncer.is_pending or problem == self._displayed_problem:
            return
        self._displayed_problem = problem
        title, description = _describe_problem(resolved)
        self._title = None if title == resolved.function else title
        self.set_error("")
        self.note.setText(description)
        if not (self.box.hasFocus() and self._editor.text().strip() == resolved.function):
            self.box.set_value(None)  # Selecting the same item again must reload it.
            self._editor.setText(title)
            self._editor.setCursorPosition(0)

    @override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Open the list on a click on a preset's title. A click on a formula moves the cursor."""
        is_click = event.type() == QEvent.Type.MouseButtonRelease
        if is_click and self._editor.text() == self._title and not self._editor.selectedText():
            self.box.showPopup()
        return False

    def _select_item(self, title: str | None) -> None:
        self._debouncer.cancel()
        self.set_error("")
        self._displayed_problem, preset = None, self._presets.get(title or "")
        self.box.clearFocus()  # Space must play, not type.
        if preset:
            self._session.load(edits.switch_problem(self._session.scene, preset))
            return
        self.show_scene(self._session.resolved_scene)
        if title == _OPEN_TABLE:
            self.table_requested.emit()
        elif title == _TYPE_FORMULA:
            function = self._session.scene.function
            landscape = LANDSCAPES.get(function) if isinstance(function, str) else None
            formula = function if isinstance(function, str) else ""
            self._editor.setText(landscape.formula if landscape else formula)
            self._editor.selectAll()
            self.box.setFocus()

    def _commit_text(self) -> None:
        # Imported here because it loads the compiler, which the first paint must not wait for.
        from gdexplorer.problems.problem import FormulaProblem

        session, text = self._session, self._editor.text().strip()
        titles = {title.casefold(): title for title, scene in self._presets.items() if scene}
        titles |= {name: entry.title for name, entry in DATA_SETS.items()}
        self.set_error("")
        if text.casefold() in titles and text.casefold() not in LANDSCAPES:
            preset = self._presets[titles[text.casefold()]]
            assert preset
            session.load(edits.switch_problem(session.scene, preset))
            return
        if not text or text == session.scene.function:
            return
        try:
            function = FormulaProblem(text)
        except InputError as error:
            self.set_error(str(error))
            return
        previous = session.progress.plan.problem if session.progress else None
        is_edit = (
            previous and previous.tree is not None and previous.variables == function.variables
        )
        if is_edit and not function.landscape and not session.scene.is_fit:
            session.edit(edits.set_formula(session.scene, session.resolved_scene, text))
        else:
            session.load(edits.switch_problem(session.scene, Scene(function=text)))


def _describe_problem(scene: Scene) -> tuple[str, str]:
    """Return the title and a one-line description of the scene's problem."""
    if isinstance(scene.function, str):
        landscape = LANDSCAPES.get("-".join(scene.function.casefold().split()))
        return (landscape.title, landscape.teaches) if landscape else (scene.function, "")
    if not scene.is_fit:
        return "Python function", ""
    name = scene.data if isinstance(scene.data, str) else getattr(scene.data, "name", "")
    title = DATA_SETS[name].title if name in DATA_SETS else name
    features = ", ".join(scene.x) if len(scene.x) <= 3 else f"{len(scene.x)} columns"
    target = f"{scene.positive} or not" if scene.positive else scene.y
    return title, f"Predict {target!s:.60} from {features:.120}." if scene.y else ""
