"""The Losses panel, which places the training rows on the curve of the selected loss."""

from functools import partial

import numpy as np
from typing_extensions import override

from gdexplorer.analysis.inspection.likelihood import Likelihood, compute_likelihood
from gdexplorer.analysis.inspection.loss_summary import LossSummary, summarize_loss
from gdexplorer.gui.features.fit.base import FitView, sample_rows
from gdexplorer.gui.features.fit.loss_plot import LossPlot, Residuals
from gdexplorer.gui.model.session import Session
from gdexplorer.gui.widgets.fields import create_column_layout
from gdexplorer.gui.widgets.session_view import ViewFigure
from gdexplorer.problems.fit import Fit
from gdexplorer.problems.losses import compute_log_odds
from gdexplorer.scene.plan import Plan


class LossPanel(FitView):
    """Feeds the selected run's residuals and total loss at the playhead to a `LossPlot`."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.plot = LossPlot()
        create_column_layout(self, [self.plot]).setContentsMargins(0, 0, 0, 6)

    @override
    def get_figure(self) -> ViewFigure:
        return ViewFigure(self.plot, "Losses")

    @override
    def show_fit(self, plan: Plan, fit: Fit) -> None:
        # Without the Loss control, a lesson's class would meet losses that it cannot try. The
        # same holds for three or more classes, to which only log loss applies.
        self.plot.shows_other_losses = (
            "loss" not in self.session.scene.view.hidden_controls and not fit.is_multiclass
        )
        selection, point, style = plan.selection, self.session.point, self.session.selected_index
        assert selection
        rows = sample_rows(selection, fit)
        rows = rows[~fit.is_held_out[rows]]

        def compute_residuals() -> Residuals:
            h, y = fit.predict(point, fit.expansion.apply(selection.x[rows])), selection.y[rows]
            with np.errstate(all="ignore"):
                values = compute_log_odds(h, y) if fit.loss.is_classification else h - y
            return Residuals(fit, style, values, float(np.ptp(y)) if len(y) else 0.0)

        def compute_total() -> Likelihood | LossSummary:
            if fit.loss.is_classification:
                return compute_likelihood(fit, point)
            return summarize_loss(fit, fit.loss, point)

        dimension, show_total = len(point), partial(self.plot.set_total, fit)
        show_residuals = self.plot.set_residuals
        self.run_or_submit("residuals", compute_residuals, show_residuals, dimension, len(rows))
        self.run_or_submit("total loss", compute_total, show_total, dimension, len(fit.y))
