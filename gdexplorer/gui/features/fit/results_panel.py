"""The Fit panel: the selected run's metrics, coefficients and predictions."""

from enum import Enum
from functools import partial

from PySide6.QtWidgets import QHBoxLayout
from typing_extensions import override

from gdexplorer.analysis.results.metrics import Metrics, compute_metrics
from gdexplorer.gui.features.fit.base import FitView
from gdexplorer.gui.features.fit.results_table import (
    ResultsTable,
    tabulate_confusion,
    tabulate_metrics,
    tabulate_parameters,
)
from gdexplorer.gui.features.fit.row_form import MAX_FORM_COLUMNS, RowForm
from gdexplorer.gui.features.fit.table_prediction import TablePrediction
from gdexplorer.gui.model.session import Session
from gdexplorer.gui.theme import themes
from gdexplorer.gui.widgets.basic import create_button
from gdexplorer.gui.widgets.combo_box import ValueComboBox
from gdexplorer.gui.widgets.fields import create_column_layout
from gdexplorer.problems.fit import Fit
from gdexplorer.scene.plan import Plan


class _Page(Enum):
    COEFFICIENTS = "Coefficients"
    HELD_OUT_CONFUSION = "Confusion matrix, held out"
    TRAINING_CONFUSION = "Confusion matrix, training"
    NEW_ROW = "Predict a row"


class ResultsPanel(FitView):
    """The metrics above one of several pages. All follow the playhead."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._chosen_page: _Page | None = None
        self._metrics_table, self._page_table = ResultsTable("Metrics"), ResultsTable("Fit details")
        self._row_form, self._table_prediction = RowForm(), TablePrediction(session)
        self._page_box = ValueComboBox("Fit page")
        self._page_box.setProperty("chip", True)
        self._predict_button = create_button(
            "Predict a table…", self._table_prediction.ask_for_files, "chip", "Predict a table"
        )
        self._predict_button.setToolTip("Copy a table's rows with the finished run's predictions")
        toolbar = QHBoxLayout()
        toolbar.addWidget(self._page_box, 1)
        toolbar.addWidget(self._predict_button)
        widgets = [self._metrics_table, self._table_prediction, self._page_table, self._row_form]
        column = create_column_layout(self, widgets, spacing=6)
        column.setContentsMargins(10, 2, 10, 4)
        column.insertLayout(1, toolbar)
        for page in (self._page_table, self._row_form):
            column.setStretchFactor(page, 1)
        column.addStretch()
        self._page_box.value_selected.connect(self._select_page)
        self._row_form.edited.connect(self.show_index)
        themes.changed.connect(self.refresh)

    @override
    def show_fit(self, plan: Plan, fit: Fit) -> None:
        session, pages = self.session, _list_pages(fit)
        assert session.progress and plan.selection
        page = self._chosen_page if self._chosen_page in pages else next(iter(pages), None)
        self._page_box.set_options({each: each.value for each in pages})
        self._page_box.set_value(page)
        self._page_box.setVisible(bool(pages))
        self._predict_button.setEnabled(session.is_current and session.progress.is_finished)
        self._row_form.setVisible(page is _Page.NEW_ROW)
        self._page_table.setVisible(page not in (_Page.NEW_ROW, None))
        point = session.point
        if page is _Page.COEFFICIENTS:
            self._page_table.set_cells(tabulate_parameters(fit, point))
        elif page is _Page.NEW_ROW:
            self._row_form.show_prediction(fit, plan.selection, point)
        compute, show = partial(compute_metrics, fit, point), partial(self._show_metrics, fit)
        self.run_or_submit("metrics", compute, show, len(point), len(plan.selection.y))

    def _show_metrics(self, fit: Fit, metrics: Metrics) -> None:
        self._metrics_table.set_cells(tabulate_metrics(metrics))
        self._metrics_table.setFixedHeight(self._metrics_table.content_height)
        subsets = {
            _Page.TRAINING_CONFUSION: metrics["training"],
            _Page.HELD_OUT_CONFUSION: metrics["held_out"],
        }
        if (subset := subsets.get(self._page_box.value)) and fit.class_names:
            matrix = subset["confusion_matrix"]
            self._page_table.set_cells(tabulate_confusion(fit.class_names, matrix))

    def _select_page(self, page: _Page) -> None:
        self._chosen_page = page
        self.show_index()


def _list_pages(fit: Fit) -> list[_Page]:
    applies = {
        _Page.COEFFICIENTS: not fit.model.is_network,
        _Page.HELD_OUT_CONFUSION: bool(fit.class_names) and fit.has_held_out_rows,
        _Page.TRAINING_CONFUSION: bool(fit.class_names),
        _Page.NEW_ROW: len(fit.expansion.column_names) <= MAX_FORM_COLUMNS,
    }
    return [page for page in _Page if applies[page]]
