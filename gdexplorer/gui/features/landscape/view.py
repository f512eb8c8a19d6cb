"""The center of the window: the objective's formula, and its landscape with the runs on it."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtGui import QPalette
from PySide6.QtWidgets import QHBoxLayout, QStackedWidget, QVBoxLayout
from typing_extensions import override

from gdexplorer.gui.features.landscape.constraints import ConstraintOverlay, include_box
from gdexplorer.gui.features.landscape.projection import AXIS_LABELS, Projection, project_runs
from gdexplorer.gui.features.landscape.slice_row import SliceRow
from gdexplorer.gui.features.landscape.slices import Slice
from gdexplorer.gui.model.session import Session
from gdexplorer.gui.model.styled_trajectory import StyledTrajectory
from gdexplorer.gui.plots.contour import Arrow, ContourPlot
from gdexplorer.gui.plots.curve import CurvePlot
from gdexplorer.gui.plots.landscape import Landmark
from gdexplorer.gui.widgets.derivatives import DerivativesPanel
from gdexplorer.gui.widgets.formula_label import FormulaLabel
from gdexplorer.gui.widgets.session_view import SessionView
from gdexplorer.scene import edits

if TYPE_CHECKING:
    from gdexplorer.problems.problem import Problem

_MAX_INLINE_GRADIENT_NS = 3e5  # a more expensive gradient is computed in the background
_MAX_LABELED_STEPS = 40  # while a longer run plays, the gradient's components change too fast
_GRADIENT_TASK_KEY, _PROJECTION_TASK_KEY = "gradient", "projection"


class LandscapeView(SessionView):
    """A curve or a contour plot of the objective.

    With more than two variables, it shows a slice through the current iterate, or the plane of the
    selected run's principal components.

    Attributes
    ----------
    plot
        Whichever of `contour` and `curve` suits the problem.
    axes
        The indices of the one or two plotted variables, or (0, 1) for the principal components.
    projection
        The runs in the principal plane, or None while a slice is shown or it is being computed.
    stack
        The plots. A layer may add a plot of its own.
    notes_layout
        The layout under the plot, for the layers' notes.
    """

    slice_changed = Signal()  # emitted once the view range suits the new slice
    landmarks_changed = Signal()
    projection_changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.setBackgroundRole(QPalette.ColorRole.Base)
        self.setAutoFillBackground(True)
        self.formula, self.derivatives = (
            FormulaLabel(session.tasks, min_height=54),
            DerivativesPanel(session),
        )
        self.contour, self.curve = ContourPlot(session.tasks), CurvePlot(session.tasks)
        self.plot: ContourPlot | CurvePlot = self.contour
        self.constraints = {p: ConstraintOverlay(session, p) for p in (self.contour, self.curve)}
        self.axes: tuple[int, ...] = (0, 1)
        self.projection: Projection | None = None
        self.landmarks: list[Landmark] = []
        self._projection_key: object = None  # the inputs of the last request for a projection
        self._arrow_keys: set[str] = set()
        self._detected_landmarks: list[Landmark] | None = None
        self._slice: Slice | None = None
        self._range_key: object = None  # what the home range was last chosen for
        self._compiled_graph: object = None
        self._start: tuple[float, ...] = ()

        self.stack = QStackedWidget()
        self.notes_layout = QVBoxLayout()
        self.notes_layout.setContentsMargins(12, 0, 12, 0)
        self._slice_row = SliceRow(session)
        self.formula_row = QHBoxLayout()
        self.formula_row.setContentsMargins(12, 0, 12, 0)
        self.formula_row.setSpacing(10)
        self.formula_row.addWidget(self.formula, 1)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 4, 0, 2)
        layout.setSpacing(0)
        layout.addLayout(self.formula_row)
        layout.addWidget(self.derivatives)
        layout.addWidget(self.stack, 1)
        layout.addWidget(self._slice_row)
        layout.addLayout(self.notes_layout)

        for plot in (self.contour, self.curve):
            self.stack.addWidget(plot)
            plot.start_moved.connect(self._move_start)
            plot.drag_started.connect(session.begin_drag)
            plot.drag_finished.connect(session.end_drag)
        self.contour.drag_finished.connect(self.refresh)  # a drag keeps the principal plane fixed
        session.loaded.connect(self._invalidate_home_range)

    @property
    def problem(self) -> Problem:
        """The problem of the session's current plan."""
        assert self.session.progress
        return self.session.progress.plan.problem

    @property
    def is_current(self) -> bool:
        """Whether the plot's function and view range have been set for `problem` and `axes`.

        It is false before the first run, and after a change that came while the view was hidden.
        """
        shown = self._slice
        return shown is not None and shown.problem is self.problem and shown.axes == self.axes

    @property
    def uses_principal_plane(self) -> bool:
        """Whether the scene asks for the principal plane, which is the default for a network."""
        plane, fit = self.session.scene.view.plane, self.problem.fit
        is_default = plane is None and fit is not None and fit.model.is_network
        return self.problem.dimension > 2 and (plane == "principal" or is_default)

    @property
    def axis_labels(self) -> tuple[str, ...]:
        """The title of each plotted axis."""
        from gdexplorer.scene.notation import format_axis_label  # deferred for a fast start-up

        if self.uses_principal_plane:
            return AXIS_LABELS
        return tuple(format_axis_label(self.problem, axis) for axis in self.axes)

    @property
    def view_ranges(self) -> tuple[tuple[float, float], ...] | None:
        """The requested x and y ranges, as a scene saves them."""
        if self._range_key is None:  # the plot has yet to show the scene that was loaded
            return self.session.scene.view.ranges
        if not self.is_current:
            return None
        return tuple((float(low), float(high)) for low, high in self.plot.requested_range)

    def get_slice(self) -> Slice:
        """Return the principal plane, or the slice along `axes` through the current iterate."""
        if self.projection:
            return Slice(self.problem, self.axes, plane=self.projection.plane)
        return Slice.from_point(self.problem, self.axes, self.session.point)

    def get_tracks(self) -> list[StyledTrajectory]:
        """Return the runs to draw. `axes` index the columns of their points."""
        return self.projection.tracks if self.projection else self.session.get_tracks()

    def set_arrows(self, key: str, arrows: list[Arrow]) -> None:
        """Replace a group of arrows. They are in a slice's coordinates, so a plane has none."""
        self._arrow_keys.add(key)
        self.contour.set_arrows(key, [] if self.projection else arrows)

    def set_detected_landmarks(self, landmarks: list[Landmark] | None) -> None:
        """Show `landmarks` instead of the problem's known points, or restore those with None."""
        self._detected_landmarks = landmarks
        if self.is_current:  # otherwise `axes` are those of an earlier problem
            self._show_landmarks()

    @override
    def show_plan(self) -> None:
        # Deferred to keep start-up fast.
        from gdexplorer.scene.notation import format_problem_latex

        assert self.session.progress
        problem, function = self.problem, self.session.progress.plan.scene.function
        plain_text = function if isinstance(function, str) else ""
        self.formula.set_latex(format_problem_latex(problem), plain_text)
        plot = self.curve if len(problem.variables) == 1 else self.contour
        if plot is not self.plot:
            self.plot.set_trajectories([])
            if self.stack.currentWidget() is self.plot:
                self.stack.setCurrentWidget(plot)
            self.plot = plot
        self._slice_row.setVisible(len(problem.variables) > 2)

    @override
    def show_runs(self) -> None:
        problem, requested = self.problem, self.session.scene.view.axes
        dimension = len(problem.variables)
        is_valid = max(requested) < dimension and requested[0] != requested[1]
        self.axes = requested if is_valid and not self.uses_principal_plane else (0, 1)[:dimension]
        self._request_projection()
        names = self.axis_labels
        if dimension == 1:
            self.curve.set_labels(names[0], problem.value_symbol)
        else:
            self.contour.set_labels(names[0], names[1], problem.value_symbol)
            self.contour.set_columns(*self.axes)
        if self.uses_principal_plane:
            self._slice_row.show_principal_plane(self.projection)
        elif dimension > 2:
            self._slice_row.show_slice(problem, self.axes)
        self.plot.set_revealed(self.session.is_revealed)
        if self.uses_principal_plane and not self.projection:
            self._slice = None
            self.contour.set_surface(None)
            self.contour.set_trajectories([])
            return
        if not self.plot.is_showing(tracks := self.get_tracks()):
            self.plot.set_trajectories(tracks)
        self._update_slice(update_range=True)
        self._show_landmarks()

    @override
    def show_index(self) -> None:
        session, problem = self.session, self.problem
        self.plot.set_revealed(session.is_revealed)
        self.plot.set_index(session.playhead.index)
        for plot, overlay in self.constraints.items():
            overlay.show_axes(
                self.axes if plot is self.plot and not self.uses_principal_plane else ()
            )
        if self.uses_principal_plane:  # the iterate is off the plane, so its gradient would mislead
            session.tasks.cancel(_GRADIENT_TASK_KEY)
            self.contour.set_gradient(None)
            return
        self._update_slice(update_range=False)
        point, objective = session.point, problem.objective

        def show_gradient(gradient: np.ndarray) -> None:
            self._compiled_graph = objective.graph
            if problem is self.problem:
                self._show_gradient(point, problem.sign * gradient)

        is_compiled = not objective.graph.columns or objective.graph == self._compiled_graph
        if is_compiled and objective.cost_ns < _MAX_INLINE_GRADIENT_NS:
            session.tasks.cancel(_GRADIENT_TASK_KEY)
            show_gradient(problem.compute_gradients(point))
        else:
            session.tasks.submit(
                _GRADIENT_TASK_KEY,
                lambda token: problem.compute_gradients(point),
                show_gradient,
                keep_first=True,
            )

    def _request_projection(self) -> None:
        """Discard a `projection` that no longer applies, and start a task if the runs changed."""
        session, run = self.session, self.session.run
        if self.projection and not (
            self.uses_principal_plane and self.projection.problem is self.problem
        ):
            self.projection = None
        if not self.uses_principal_plane:
            self._projection_key = None
            session.tasks.cancel(_PROJECTION_TASK_KEY)
            return
        tracks = session.get_tracks()
        plane = self.projection.plane if self.projection and session.is_dragging else None
        key = run.run_id, run.steps, plane, [(each.style, len(each.points)) for each in tracks]
        if key != self._projection_key:
            self._projection_key = key
            task = partial(project_runs, run, tracks, plane)
            session.tasks.submit(_PROJECTION_TASK_KEY, task, self._set_projection, keep_first=True)

    def _set_projection(self, projection: Projection) -> None:
        if projection.problem is self.problem and self.uses_principal_plane:
            self.projection = projection
            for key in self._arrow_keys:
                self.contour.set_arrows(key, [])
            self.refresh()
            self.projection_changed.emit()

    def _show_gradient(self, point: np.ndarray, gradient: np.ndarray) -> None:
        session, axes = self.session, list(self.axes)
        if len(point) == 1:
            x = point[0] if session.scene.selected_run.shown else None
            self.curve.set_tangent(x, session.run.losses[session.index], gradient[0])
        elif not session.scene.selected_run.shown or self._is_at_stationary_point():
            self.contour.set_gradient(None)
        else:
            playhead = session.playhead
            is_fast_playback = playhead.is_playing and playhead.last_index > _MAX_LABELED_STEPS
            self.contour.set_gradient(point[axes], gradient[axes], not is_fast_playback)

    def _is_at_stationary_point(self) -> bool:
        """Return whether the run has ended here, so the gradient's direction is rounding error."""
        session, progress = self.session, self.session.progress
        if not (progress and progress.diagnoses and 0 < session.index == session.run.steps):
            return False
        if (box := session.run.box) and (session.point == (box.lower, box.upper)).any():
            return False  # at an active bound, the gradient need not vanish
        return progress.diagnoses[session.selected_index].outcome in ("converged", "stationary")

    def _update_slice(self, update_range: bool) -> None:
        current = self.get_slice()
        has_changed = current != self._slice
        if has_changed and len(self.axes) == 1:
            self.curve.set_curve(current.compute_values, current.cost_ns, self.problem.maximize)
        elif has_changed:
            self.contour.set_surface(current.compute_values, current.cost_ns)
        if update_range:
            self._update_home_range()
        # Only now does `is_current` hold, so no layer reads a range that was never meant for it.
        self._slice = current
        if has_changed:
            self.slice_changed.emit()

    def _update_home_range(self) -> None:
        """Choose new ranges for a new kind of problem, or for a start that is out of view.

        A small change keeps the ranges, so that its effect can be seen.
        """
        session, problem = self.session, self.problem
        assert session.progress
        scene, transform = session.progress.plan.resolved, self.plot.view_transform
        key = (
            (problem.landscape, getattr(scene.data, "name", scene.data)),
            (scene.x, scene.y, scene.positive, scene.standardize, scene.model),
            problem.fit.loss.is_classification if problem.fit else problem.objective.graph,
            (problem.variables, self.axes, self.get_slice().plane),
        )
        start = self.get_slice().project(session.run.points[0])
        previous_start, self._start = self._start, tuple(start)
        pairs = zip(self._start, (transform.x_range, transform.y_range), strict=False)
        is_start_visible = all(low <= value <= high for value, (low, high) in pairs)
        keeps_start = is_start_visible or session.is_dragging or self._start == previous_start
        if key == self._range_key and keeps_start:
            return
        saved_ranges = (session.scene.view.ranges or ()) if self._range_key is None else ()
        # Saved ranges belong to the principal plane of the whole run, which may be yet to come.
        if not (saved_ranges and self.projection) or self._is_projection_final():
            self._range_key = key
        projection = self.projection
        bounds = (
            projection.bounds
            if projection
            else include_box(session.progress.default_bounds, session.run)
        )
        ranges = [(low, high) for low, high in bounds[list(self.axes)]]
        ranges[: len(saved_ranges)] = saved_ranges
        if len(self.axes) == 1:
            self.curve.set_home_range(ranges[0], ranges[1] if len(ranges) > 1 else None)
        else:
            spans = [high - low for low, high in ranges]
            self.contour.set_home_range(ranges[0], ranges[1], equal=max(spans) <= 4 * min(spans))

    def _is_projection_final(self) -> bool:
        run, length = self.session.run, len(self.projection.points) if self.projection else 0
        return run.is_finished and length > run.clamp_to_finite(run.steps)

    def _invalidate_home_range(self) -> None:
        self._range_key = None

    def _show_landmarks(self) -> None:
        from gdexplorer.scene.known_points import get_known_points  # deferred for a fast start-up

        landmarks = self._detected_landmarks
        if self.projection:
            landmarks = []
        elif landmarks is None:
            landmarks = get_known_points(self.problem, self.axes) if self.session.progress else []
        self.plot.set_landmarks(landmarks)
        if landmarks != self.landmarks:
            self.landmarks = landmarks
            self.landmarks_changed.emit()

    def _move_start(self, x: float, y: float) -> None:
        session = self.session
        if session.progress is None or not self.is_current:
            return
        point = session.run.points[0].copy()
        if self.projection:
            plane = self.projection.plane
            point += ((x, y) - plane.project(point)) @ plane.directions
        else:
            point[list(self.axes)] = (x, y)[: len(self.axes)]
        start = tuple(self.problem.to_original_units(point).tolist())
        resolved = session.progress.plan.resolved
        session.edit(lambda scene: edits.move_start(scene, resolved, start))
