"""The Data, Fit and Losses panels, which show a model on its data."""

from gdexplorer.gui.services import Area, Feature, ViewSpec
from gdexplorer.gui.services.views import ViewFactory


def _load_data_panel() -> ViewFactory:
    # Deferred to keep start-up fast.
    from gdexplorer.gui.features.fit.data_panel import DataPanel

    return DataPanel


def _load_loss_panel() -> ViewFactory:
    # Deferred to keep start-up fast.
    from gdexplorer.gui.features.fit.loss_panel import LossPanel

    return LossPanel


def _load_results_panel() -> ViewFactory:
    # Deferred to keep start-up fast.
    from gdexplorer.gui.features.fit.results_panel import ResultsPanel

    return ResultsPanel


FEATURE = Feature(
    views=(
        ViewSpec(
            "data", "Data", Area.PANEL, _load_data_panel, 10, applies=lambda scene: scene.is_fit
        ),
        ViewSpec(
            "fit", "Fit", Area.PANEL, _load_results_panel, 15, applies=lambda scene: scene.is_fit
        ),
        ViewSpec(
            "losses", "Losses", Area.PANEL, _load_loss_panel, 50, applies=lambda scene: scene.is_fit
        ),
    )
)
