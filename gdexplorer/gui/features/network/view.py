"""The network workspace, which connects the diagram and its controls to the session."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np
from PySide6.QtCore import QElapsedTimer, QPointF
from PySide6.QtGui import QPalette
from typing_extensions import override

from gdexplorer.engine.trajectory import Trajectory
from gdexplorer.gui.features.network.controls import LayerButtons, SceneEdit, Toolbar, WeightEditor
from gdexplorer.gui.features.network.diagram import NetworkDiagram
from gdexplorer.gui.features.network.state import (
    GradientState,
    NetworkState,
    Target,
    compute_gradient_state,
    compute_network_state,
)
from gdexplorer.gui.features.network.unit_maps import ENLARGED_RESOLUTION, RESOLUTION, UnitMapper
from gdexplorer.gui.model.session import Session
from gdexplorer.gui.widgets.derivatives import DerivativesPanel
from gdexplorer.gui.widgets.fields import create_column_layout
from gdexplorer.gui.widgets.session_view import SessionView, ViewFigure
from gdexplorer.problems.fit import Fit
from gdexplorer.scene import network_edits

_Result = TypeVar("_Result")

# Cheaper work runs on the GUI thread, so that it appears in the frame that asked for it.
_MAX_INLINE_MULTIPLICATIONS = 4_000_000
_MAX_INLINE_GRADIENT_NS = 1e6
_STATISTICS_MS = 120  # the interval between updates during playback


def _is_replay_cheap(run: Trajectory) -> bool:
    """Return whether a gradient is cheap, with the steps that reading an iterate may replay."""
    return run.problem.objective.cost_ns * run.point_interval < _MAX_INLINE_GRADIENT_NS


class NetworkView(SessionView):
    """Shows the selected run's network at the playhead, and turns the user's input into edits."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.setBackgroundRole(QPalette.ColorRole.Base)
        self.setAutoFillBackground(True)
        self.diagram = diagram = NetworkDiagram()
        # The first child inherits the previous view's focus, and on a button Space would not play.
        diagram.setParent(self)
        self._toolbar = Toolbar(session, self._edit_scene)
        self._layer_buttons, self._editor = LayerButtons(diagram), WeightEditor(diagram)
        self.derivatives = DerivativesPanel(session)
        widgets = [self._toolbar, self.derivatives, diagram]
        create_column_layout(self, widgets, spacing=0).setStretch(2, 1)
        self._mapper: UnitMapper | None = None
        self._requested_iterate: object = None
        self._gradient_request: object = None
        self._gradient_clock = QElapsedTimer()
        self._has_enlarged_maps = False
        self._edited: tuple[NetworkState, int] | None = None  # the editor's iterate and parameter

        diagram.layout_changed.connect(self._layer_buttons.position_buttons)
        diagram.selection_changed.connect(self.show_index)
        diagram.activated.connect(self._activate)
        diagram.resize_requested.connect(
            lambda layer, change: self._edit_scene(
                partial(network_edits.resize_layer, layer=layer, change=change)
            )
        )
        self._editor.committed.connect(self._set_parameter)

    @override
    def get_figure(self) -> ViewFigure:
        assert self._mapper
        model = self._mapper.fit.model
        assert model.activation
        widths = (len(model.features), *(layer.unit_count for layer in model.layers))
        title = f"Network {'-'.join(map(str, widths))}, {model.activation.name}"
        edges = self.session.scene.view.edges
        return ViewFigure(self.diagram, f"{title}. Edges show {edges}.")

    @override
    def show_runs(self) -> None:
        assert self.session.progress
        plan, view, mapper = self.session.progress.plan, self.session.scene.view, self._mapper
        fit = plan.problem.fit
        if not (fit and fit.model.is_network and plan.selection):
            self._mapper = None
            return
        # A lesson page that hides More, and an exported figure, show only the features in use.
        offers_features = "more" not in view.hidden_controls and not self.diagram.is_exported
        if mapper is None or mapper.fit is not fit or mapper.offers_features != offers_features:
            self._mapper = UnitMapper(fit, plan.selection, offers_features)
            self._requested_iterate = None
            self._editor.hide()
        self._toolbar.show_model(fit.model, plan.labels)
        self.diagram.shows_gradients = view.edges == "gradients"
        self.diagram.update()

    @override
    def show_index(self) -> None:
        if (mapper := self._mapper) is None or self.session.run.problem is not mapper.fit:
            return
        run, index, diagram = self.session.run, self.session.index, self.diagram
        diagram.set_looping(self.session.playhead.is_playing)
        is_enlarged = diagram.selected is not None and diagram.selected.source is None
        is_new_iterate = (run.run_id, index) != self._requested_iterate
        self._requested_iterate = run.run_id, index
        if is_new_iterate or (is_enlarged and not self._has_enlarged_maps):
            self._has_enlarged_maps = is_enlarged
            self._request_maps(mapper, run, index, is_enlarged)
        self._request_gradients(mapper.fit, run, index)

    def _request_gradients(self, fit: Fit, run: Trajectory, index: int) -> None:
        """While the iterate keeps changing, update less often, and sample a large table."""
        diagram = self.diagram
        is_moving = self.session.playhead.is_playing or (index == run.steps and not run.is_finished)
        is_moving = is_moving and not diagram.is_exported  # each frame of an animation is exact
        is_recent = diagram.gradients and not self._gradient_clock.hasExpired(_STATISTICS_MS)
        request = run.run_id, index, is_moving
        if request == self._gradient_request or (
            is_moving and is_recent and not diagram.draws_gradients
        ):
            return
        self._gradient_request = request
        self._gradient_clock.start()

        def compute() -> GradientState:
            return compute_gradient_state(fit, run.points[index], is_estimate=is_moving)

        # The first gradient of a network may have to be compiled.
        is_cheap = bool(diagram.gradients) and _is_replay_cheap(run)
        self._run_or_submit("layer statistics", compute, diagram.set_gradients, is_cheap)

    def _request_maps(
        self, mapper: UnitMapper, run: Trajectory, index: int, is_enlarged: bool
    ) -> None:
        def compute() -> NetworkState:
            return compute_network_state(
                mapper, index, run.points[0], run.points[index], is_enlarged
            )

        cost = mapper.estimate_cost(ENLARGED_RESOLUTION if is_enlarged else RESOLUTION)
        is_cheap = cost <= _MAX_INLINE_MULTIPLICATIONS and _is_replay_cheap(run)
        self._run_or_submit("unit maps", compute, self.diagram.set_state, is_cheap)

    def _run_or_submit(
        self,
        key: str,
        compute: Callable[[], _Result],
        on_result: Callable[[_Result], None],
        is_cheap: bool,
    ) -> None:
        if is_cheap:
            self.session.tasks.cancel(key)
            on_result(compute())
        else:
            self.session.tasks.submit(key, lambda _: compute(), on_result, keep_first=True)

    def _edit_scene(self, change: SceneEdit) -> None:
        session, resolved = self.session, self.session.resolved_scene
        is_same_problem = (session.scene.data, session.scene.model) == (
            resolved.data,
            resolved.model,
        )
        if session.is_current or is_same_problem:  # otherwise the diagram is about to be replaced
            session.edit(lambda scene: change(scene, resolved))

    def _activate(self, target: Target) -> None:
        """Switch a feature on or off, or open the editor on a weight or a bias."""
        state, layout = self.diagram.state, self.diagram.network_layout
        assert state and layout
        parameter, tile = target.get_parameter(state.fit), layout.get_tile(target)
        if parameter is None:
            if formula := state.mapper.input_nodes[target.row].formula:
                self._edit_scene(partial(network_edits.toggle_feature, formula=formula))
        elif tile:
            self.session.playhead.pause()
            self._edited, center = (state, parameter), tile.center()
            if target.source is not None and (edges := layout.get_edges(target)):
                center = QPointF(*layout.get_segments(edges).reshape(2, 2).mean(axis=0))
            self._editor.open_at(center, state.point[parameter])

    def _set_parameter(self, value: float) -> None:
        """Train again from the displayed iterate, with the edited parameter set to `value`."""
        assert self._edited
        state, parameter = self._edited
        if state.mapper is self._mapper and self.session.is_current:
            point = np.array(state.point)
            point[parameter] = value
            start = tuple(state.fit.to_original_units(point).tolist())
            self.session.playhead.reset()
            self._edit_scene(partial(network_edits.restart_from, start=start))
