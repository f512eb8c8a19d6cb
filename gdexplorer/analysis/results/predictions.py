"""The predictions of a fitted model for a table of new rows."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from gdexplorer.cancellation import NEVER_CANCELLED, CancellationToken
from gdexplorer.data.new_rows import describe_skipped_rows, encode_new_rows
from gdexplorer.data.table import Table
from gdexplorer.errors import InputError
from gdexplorer.problems.fit import Fit

_ROWS_PER_CHUNK = 4096  # so that the expanded features of a large table are never all in memory


@dataclass(frozen=True, eq=False)
class Predictions:
    """A prediction for each row of a table, with NaN for a row that has none.

    Attributes
    ----------
    values
        The predicted number or, if there are `class_names`, an index into them.
    probabilities
        A column for each class, if the loss is a log loss.
    column_notes, skip_notes
        How the columns were matched if not by name, and why rows have no prediction.
    """

    values: np.ndarray
    class_names: tuple[str, ...]
    probabilities: np.ndarray | None
    column_notes: tuple[str, ...]
    skip_notes: tuple[str, ...]

    @property
    def skipped_count(self) -> int:
        """The number of rows that have no prediction."""
        return int(np.isnan(self.values).sum())

    def to_labels(self) -> np.ndarray:
        """Return `values` with each class as its number, its flag or its text (None if absent)."""
        if not self.class_names:
            return self.values
        indexes = np.nan_to_num(self.values, nan=-1).astype(np.intp)
        with suppress(ValueError):
            return np.asarray(np.take([*map(float, self.class_names), np.nan], indexes))
        labels = (False, True) if self.class_names == ("False", "True") else self.class_names
        return np.asarray(np.array([*labels, None], dtype=object)[indexes])


def predict_table(
    fit: Fit, point: np.ndarray, table: Table, token: CancellationToken = NEVER_CANCELLED
) -> Predictions:
    """Predict each row of `table` with the model at `point`, which is in working units.

    A row gets no prediction if it lacks a value, has a level that the fit has not seen, or is
    outside the domain of a feature or of the model.

    Raises
    ------
    InputError
        If `point` is not finite, or if a column is absent or unreadable.
    """
    if not np.isfinite(point).all():
        raise InputError("The run diverged, so there is no model to predict with.", "step_size")
    rows = encode_new_rows(table, fit.expansion, fit.has_column_names, _list_seen_levels(fit))
    is_classifier = fit.loss.is_classification
    values = np.full(table.row_count, np.nan)
    probabilities = np.full((table.row_count, fit.class_count * fit.loss.is_log_loss), np.nan)
    for first in range(0, table.row_count, _ROWS_PER_CHUNK):
        token.raise_if_cancelled()
        indexes = first + np.flatnonzero(rows.is_usable[first : first + _ROWS_PER_CHUNK])
        with np.errstate(all="ignore"):
            x = fit.expansion.apply(rows.columns[indexes])
            outputs = fit.predict(point, x)
            is_defined = np.isfinite(np.column_stack([x, outputs])).all(axis=1)
            indexes, outputs = indexes[is_defined], outputs[is_defined]
            values[indexes] = fit.classify_outputs(outputs) if is_classifier else outputs
            if fit.loss.is_log_loss:
                probabilities[indexes] = fit.predict_probabilities(point, x[is_defined])
    notes = list(rows.skip_notes)
    if (is_undefined := rows.is_usable & np.isnan(values)).any():
        cause = "a feature or the model is undefined there"
        notes.append(describe_skipped_rows(table, is_undefined, cause))
    return Predictions(
        values,
        fit.class_names if is_classifier else (),
        probabilities if fit.loss.is_log_loss else None,
        rows.column_notes,
        tuple(notes),
    )


def _list_seen_levels(fit: Fit) -> list[np.ndarray]:
    """Return each column's level indexes in the training rows. Nothing was learned for others."""
    selection, is_training = fit.selection, ~fit.is_held_out
    return [
        np.flatnonzero(np.bincount(selection.x[is_training, index].astype(np.intp)))
        if selection and levels
        else np.empty(0)
        for index, levels in enumerate(fit.expansion.levels)
    ]
