"""The Sweep panel, which runs the scene at many step sizes."""

from gdexplorer.gui.services import Area, Feature, ViewSpec
from gdexplorer.gui.services.views import ViewFactory


def _load_sweep_panel() -> ViewFactory:
    from gdexplorer.gui.features.sweep.panel import SweepPanel

    return SweepPanel


FEATURE = Feature(views=(ViewSpec("sweep", "Sweep", Area.PANEL, _load_sweep_panel, 40),))
