"""The Step panel, which shows the arithmetic of one update."""

from gdexplorer.gui.services import Area, Feature, ViewSpec
from gdexplorer.gui.services.views import ViewFactory


def _load_inspector_panel() -> ViewFactory:
    # Deferred to keep start-up fast.
    from gdexplorer.gui.features.inspector.panel import InspectorPanel

    return InspectorPanel


FEATURE = Feature(views=(ViewSpec("step", "Step", Area.PANEL, _load_inspector_panel, 20),))
