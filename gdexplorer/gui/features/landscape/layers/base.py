"""The base class of layers, which recompute a result in the background when its inputs change."""

from collections.abc import Callable, Hashable, Iterator
from typing import Generic, TypeVar

from PySide6.QtCore import QEvent, QObject, Qt
from typing_extensions import override

from gdexplorer.cancellation import CancellationToken
from gdexplorer.errors import InputError
from gdexplorer.gui.features.landscape.view import LandscapeView
from gdexplorer.gui.plots.items import ItemGroup
from gdexplorer.gui.plots.scales import Range
from gdexplorer.gui.theme import themes
from gdexplorer.gui.widgets.basic import MessageLabel

Result = TypeVar("Result")
LayerTask = Callable[[CancellationToken], Result | Iterator[Result] | None]

_BUSY_MESSAGE = "Working…"


class LandscapeLayer(QObject, Generic[Result]):
    """An optional layer of the landscape view, with a note under the plot. It starts disabled.

    Attributes
    ----------
    z_value
        If set, `draw` fills a group at this z-value on each 2-D plot.
    is_cached
        Whether those groups are cached. It is false for a layer that changes in every frame.
    tooltip
        An explanation that is too long for the note.
    """

    z_value: float | None = None
    is_cached = True
    tooltip = ""

    def __init__(self, view: LandscapeView, name: str) -> None:
        super().__init__(view)
        self.view, self.session = view, view.session
        self.is_enabled = False
        self.result: Result | None = None
        self.note = MessageLabel(f"Note on {name}", "muted")
        self._title, self._task_key = name.replace("-", " "), f"layer {name}"
        self._problem_and_axes: Hashable = None
        self._inputs: Hashable = None
        self._note_height = 0
        self._groups: list[ItemGroup] = []
        self.note.setToolTip(self.tooltip)
        self.note.setAlignment(Qt.AlignmentFlag.AlignTop)
        view.notes_layout.addWidget(self.note)
        for plot in (view.contour, view.curve):
            plot.view_changed.connect(self.update)
            if self.z_value is not None:
                self._groups.append(plot.add_group(self._draw_group, self.z_value, self.is_cached))
        view.slice_changed.connect(self.update)
        view.stack.currentChanged.connect(self.update)
        view.installEventFilter(self)
        self.session.progressed.connect(self.update)
        themes.changed.connect(self._apply_theme)
        self._apply_theme()

    @property
    def bounds(self) -> tuple[Range, ...]:
        """The visible range of each plotted variable, in the problem's order of variables."""
        plot = self.view.plot
        visible = plot.view_transform.x_range, plot.view_transform.y_range
        ranges = visible if self._is_2d_plot_shown else plot.requested_range
        pairs = sorted(zip(self.view.axes, ranges, strict=False))
        return tuple((float(low), float(high)) for _, (low, high) in pairs)

    def get_inputs(self) -> Hashable:
        """Return everything that the result depends on, other than the problem and the axes."""
        raise NotImplementedError

    def create_task(self) -> LayerTask[Result]:
        """Return a task that returns or yields results, or raises InputError with a reason."""
        raise NotImplementedError

    def show_result(self) -> str:
        """Respond to a new `result`, which may be None, and return the text of the note."""
        raise NotImplementedError

    def draw(self, group: ItemGroup, result: Result) -> None:
        """Add the items that show `result`."""

    def get_state(self) -> object:
        """Return the display settings that the scene does not hold."""
        return None

    def set_state(self, state: object) -> None:
        """Apply the result of another layer's `get_state`."""

    def set_enabled(self, is_enabled: bool) -> None:
        """Switch the layer on or off."""
        if is_enabled != self.is_enabled:
            self.is_enabled = is_enabled
            self._clear(_BUSY_MESSAGE if is_enabled else "")
            self.update()

    def update(self) -> None:
        """Start a new task if the inputs have changed."""
        view = self.view
        if not (self.is_enabled and view.is_current and view.isVisible()):
            return
        if self.z_value is not None and not self._is_2d_plot_shown:
            self._clear(f"Switch off the 3-D surface to see the {self._title}.")
            return
        if (view.problem, view.axes) != self._problem_and_axes:
            self._clear(_BUSY_MESSAGE)  # the result for another problem would be misleading
            self._problem_and_axes = view.problem, view.axes
        if (inputs := self.get_inputs()) != self._inputs:
            self._inputs = inputs
            self.session.tasks.submit(
                self._task_key,
                self.create_task(),
                self._set_result,
                self._show_error,
                keep_first=True,
            )

    @override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Show:
            self.update()
        return False

    @property
    def _is_2d_plot_shown(self) -> bool:
        return self.view.stack.currentWidget() in (self.view.contour, self.view.curve)

    def _clear(self, message: str) -> None:
        self.session.tasks.cancel(self._task_key)
        self._problem_and_axes, self._inputs, self._note_height = None, None, 0
        self._set_result(None, message)

    def _show_error(self, error: InputError) -> None:
        self._set_result(None, str(error))

    def _set_result(self, result: Result | None, message: str = "") -> None:
        self.result = result
        self._set_note(self.show_result() or message)
        for group in self._groups:
            group.setVisible(result is not None)
            group.invalidate()

    def _set_note(self, text: str) -> None:
        if text == self.note.text():
            return
        self.note.setText(text)
        # A new height resizes the plot, which can change the text, so shrinking could oscillate.
        self.note.setMinimumHeight(0)
        height = self.note.heightForWidth(self.view.notes_layout.contentsRect().width())
        self._note_height = max(self._note_height, height)
        self.note.setMinimumHeight(self._note_height)

    def _draw_group(self, group: ItemGroup) -> None:
        if self.result is not None:
            self.draw(group, self.result)

    def _apply_theme(self) -> None:
        self.note.setStyleSheet(f"font-size: {themes.current.px(12)}px;")
        self.note.setMinimumHeight(0)
        self._note_height = 0
