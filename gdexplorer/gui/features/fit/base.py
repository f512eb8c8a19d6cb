"""The base class of the fit panels, and the sample of rows that they draw."""

from collections.abc import Callable
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from PySide6.QtGui import QPalette
from typing_extensions import override

from gdexplorer.data.selection import Selection
from gdexplorer.gui.model.session import Session
from gdexplorer.gui.plots.drawing import MarkerStyle
from gdexplorer.gui.theme import themes
from gdexplorer.gui.widgets.session_view import SessionView
from gdexplorer.number_text import format_number
from gdexplorer.problems.fit import Fit
from gdexplorer.scene.plan import Plan

_Result = TypeVar("_Result")

_MAX_DRAWN_ROWS = 1500
_TRAILING_ROW_COUNT = 20  # always drawn, since added points are appended
_MAX_SYNCHRONOUS_COST = 300_000  # parameters × rows: about a millisecond
_CALL_OVERHEAD_ROWS = 1000  # the overhead of a NumPy call, as an equivalent number of rows

_sample_cache: WeakKeyDictionary[Fit, np.ndarray] = WeakKeyDictionary()


def sample_rows(selection: Selection, fit: Fit) -> np.ndarray:
    """Return the indexes in `selection` of the rows to draw.

    A large table gives a seeded sample that includes its extremes and its last rows.
    """
    x, y = selection.x, selection.y
    if len(y) <= _MAX_DRAWN_ROWS:
        return np.arange(len(y))
    if fit not in _sample_cache:
        columns = [y, *x.T] if x.shape[1] <= 2 else [y]
        extremes = [index for column in columns for index in (column.argmin(), column.argmax())]
        stop = len(y) - _TRAILING_ROW_COUNT
        count = _MAX_DRAWN_ROWS - _TRAILING_ROW_COUNT - len(extremes)
        sample = np.sort(np.random.default_rng(fit.seed).choice(stop, count, replace=False))
        _sample_cache[fit] = np.concatenate([extremes, sample, np.arange(stop, len(y))])
    return _sample_cache[fit]


def get_marker_radius(point_count: int) -> float:
    """Return a marker radius in pixels, which decreases as `point_count` grows."""
    radii = (12, 6.0), (60, 4.2), (400, 3.4)
    return next((radius for max_count, radius in radii if point_count <= max_count), 2.3)


def make_point_marker(
    shape: str, color: str, radius: float = 3.6, is_hollow: bool = False
) -> MarkerStyle:
    """Return the marker of a data point. A held-out row's marker is hollow."""
    background = themes.current.surface
    if is_hollow:
        return MarkerStyle(shape, radius - 0.4, background, color, fill_opacity=0.85)
    return MarkerStyle(shape, radius + 0.4, color, background, 1.0, fill_opacity=0.85)


def format_percent(fraction: float) -> str:
    """Format `fraction` to three digits, never rounding up to 100%."""
    return f"{format_number(min(100 * fraction, 100 if fraction == 1 else 99.9), 3)}%"


class FitView(SessionView):
    """A view of a fit. It keeps its contents while the scene is not a fit."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.setBackgroundRole(QPalette.ColorRole.Base)
        self.setAutoFillBackground(True)

    def show_fit(self, plan: Plan, fit: Fit) -> None:
        """Show `fit`, which is the problem of `plan`, at the playhead."""
        raise NotImplementedError

    @override
    def show_index(self) -> None:
        if (progress := self.session.progress) and (fit := progress.plan.problem.fit):
            self.show_fit(progress.plan, fit)

    def run_or_submit(
        self,
        key: str,
        function: Callable[[], _Result],
        on_result: Callable[[_Result], None],
        parameter_count: int,
        row_count: int,
    ) -> None:
        """Call `function` now if the two counts make it cheap, and as a task otherwise."""
        if parameter_count * (row_count + _CALL_OVERHEAD_ROWS) <= _MAX_SYNCHRONOUS_COST:
            self.session.tasks.cancel(key)
            on_result(function())
        else:
            self.session.tasks.submit(key, lambda _: function(), on_result, keep_first=True)
