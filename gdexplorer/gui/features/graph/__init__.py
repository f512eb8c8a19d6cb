"""The computation graph: a main view that steps through backpropagation."""

from gdexplorer.gui.services import Area, Feature, Menu, Services, ViewSpec
from gdexplorer.gui.services.views import ViewFactory


def _load_graph_view() -> ViewFactory:
    # Deferred to keep start-up fast.
    from gdexplorer.gui.features.graph.view import GraphView

    return GraphView


def _install(services: Services) -> None:
    session, commands = services.session, services.commands

    def toggle_graph() -> None:
        session.set_view(main=None if session.scene.view.main == "graph" else "graph")

    def toggle_derivatives() -> None:
        session.set_view(derivatives=not session.scene.view.derivatives)

    derivatives_action = commands.add(Menu.VIEW, "Gradient formulas", toggle_derivatives, "Ctrl+D")
    graph_action = commands.add(Menu.VIEW, "Computation graph", toggle_graph, "Ctrl+G")
    commands.menus[Menu.VIEW].addSeparator()

    def update_check_marks() -> None:
        derivatives_action.setChecked(session.scene.view.derivatives)
        graph_action.setChecked(session.scene.view.main == "graph")

    for action in (derivatives_action, graph_action):
        action.setCheckable(True)
    session.scene_changed.connect(update_check_marks)


FEATURE = Feature(
    (ViewSpec("graph", "Computation graph", Area.MAIN, _load_graph_view, 90, width_percent=100),),
    _install,
)
