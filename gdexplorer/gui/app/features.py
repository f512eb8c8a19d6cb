"""The list of features. Their commands appear in the menus in this order."""

from gdexplorer.gui.features import (
    comparison,
    controls,
    export,
    files,
    fit,
    graph,
    help,
    history,
    homework,
    inspector,
    landscape,
    lessons,
    network,
    outcome,
    presentation,
    sweep,
)
from gdexplorer.gui.services import ViewSpec

FEATURES = tuple(
    package.FEATURE
    for package in (
        *(controls, landscape, graph),
        *(history, outcome, fit, inspector, comparison, sweep, network),
        *(files, presentation, lessons, homework, export, help),
    )
)


def get_views() -> dict[str, ViewSpec]:
    """Return the views of all features, by key."""
    return {spec.key: spec for feature in FEATURES for spec in feature.views}
