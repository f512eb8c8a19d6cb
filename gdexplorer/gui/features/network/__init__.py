"""The network workspace: the main view of a network, with a picture of each unit."""

from gdexplorer.gui.services import Area, Feature, ViewSpec
from gdexplorer.gui.services.views import ViewFactory
from gdexplorer.scene.scene import Scene


def _load_network_view() -> ViewFactory:
    # Deferred to keep start-up fast.
    from gdexplorer.gui.features.network.view import NetworkView

    return NetworkView


def _is_network(scene: Scene) -> bool:
    return scene.is_fit and scene.model.strip().casefold() == "network"


FEATURE = Feature(
    views=(
        ViewSpec(
            "network",
            "Network",
            Area.MAIN,
            _load_network_view,
            5,
            applies=_is_network,
            is_preferred=_is_network,
            width_percent=65,
        ),
    )
)
