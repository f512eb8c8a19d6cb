"""The outcome bar, which says how the selected run ended and offers fixes."""

from gdexplorer.gui.features.outcome.bar import OutcomeBar
from gdexplorer.gui.services import Area, Feature, ViewSpec

FEATURE = Feature(views=(ViewSpec("outcome", "Outcome", Area.OUTCOME, lambda: OutcomeBar),))
