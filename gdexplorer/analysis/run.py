"""`Run`, the result that the Python interface and the commands report."""

import warnings
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from gdexplorer.analysis.diagnosis.diagnose import Diagnosis, diagnose
from gdexplorer.analysis.diagnosis.outcome import Outcome
from gdexplorer.analysis.diagnosis.training import Finding
from gdexplorer.analysis.results.coefficients import Coefficients, get_coefficients
from gdexplorer.analysis.results.iterate_frame import create_iterate_frame
from gdexplorer.analysis.results.metrics import Metrics, compute_metrics
from gdexplorer.analysis.results.predictions import Predictions, predict_table
from gdexplorer.cancellation import NEVER_CANCELLED, CancellationToken
from gdexplorer.data.frames import build_table, list_columns
from gdexplorer.data.table import Table
from gdexplorer.engine.descent import MAX_TRACE_BYTES
from gdexplorer.engine.trajectory import Trajectory
from gdexplorer.errors import InputError
from gdexplorer.problems.fit import Fit
from gdexplorer.problems.parameter_layout import ParameterLayout


class Run:
    """The result of a descent.

    Points are in the data's own units. When maximizing, the losses are f, not −f.

    Attributes
    ----------
    notes
        Sentences on how the data was read and on the settings that were chosen automatically.
    """

    def __init__(
        self,
        trajectory: Trajectory,
        layout: ParameterLayout | None = None,
        notes: Sequence[str] = (),
        name: str = "path",
    ) -> None:
        self._layout, self._name = layout, name
        self.trajectory = trajectory
        self.notes = list(notes)

    @cached_property
    def path(self) -> np.ndarray:
        """The start, then a row for each step taken. Past 1 GB, rows are computed as indexed."""
        path = self.trajectory.path
        return path if 8 * path.shape[0] * path.shape[1] > MAX_TRACE_BYTES else np.asarray(path)

    @property
    def losses(self) -> np.ndarray:
        """The objective at each iterate."""
        return self._exact_values[:, 0]

    @property
    def gradient_norms(self) -> np.ndarray:
        """The norm of the gradient at each iterate."""
        return self._exact_values[:, 1]

    @cached_property
    def _exact_values(self) -> np.ndarray:
        return self.trajectory.compute_exact_values(np.arange(self.iterations + 1))

    @property
    def final_point(self) -> np.ndarray:
        """The final point as a vector, in the order of the variables."""
        return np.array(self.trajectory.problem.to_original_units(self.trajectory.points[-1]))

    @property
    def x(self) -> object:
        """The final point, in the start's shape and container. A number gives a vector of one."""
        point = self._layout.unflatten(self.final_point) if self._layout else self.final_point
        return np.array([point]) if isinstance(point, float) else point

    @property
    def parameters(self) -> dict[str, float]:
        """The final point, by variable name."""
        return dict(zip(self.trajectory.problem.variables, self.final_point.tolist(), strict=True))

    @property
    def loss(self) -> float:
        """The objective at the final point."""
        return float(self.trajectory.compute_exact_values([self.iterations])[0, 0])

    @property
    def iterations(self) -> int:
        """The number of steps taken."""
        return self.trajectory.steps

    @property
    def optimizer(self) -> str:
        """The optimizer's name with any non-default hyperparameter, or else the path's name."""
        config = self.trajectory.config
        return config.optimizer_spec.label if config else self._name

    @property
    def step_size(self) -> float | None:
        """The step size, before any schedule. A path from other code has none."""
        return self.trajectory.config.step_size if self.trajectory.config else None

    @cached_property
    def diagnosis(self) -> Diagnosis:
        """The outcome with its cause, computed on first use."""
        return diagnose(self.trajectory)

    @property
    def outcome(self) -> Outcome:
        """How the run ended. It equals a string such as "converged", and prints as one."""
        return self.diagnosis.outcome

    @property
    def finding(self) -> Finding | None:
        """What training did to a fit's model, such as "overfitting", if anything stands out."""
        return self.diagnosis.finding

    @property
    def explanation(self) -> str:
        """Why the run ended as it did, in a sentence or two."""
        return self.diagnosis.explanation

    @property
    def stable_step_size(self) -> float | None:
        """2/λmax at the final point, or None if the Hessian has no positive eigenvalue."""
        return self.diagnosis.curvature.stable_step_size

    @property
    def accuracy(self) -> float | None:
        """The training accuracy, or None unless the targets are classes."""
        return self.trajectory.problem.compute_accuracy(self.trajectory.points[-1])

    @property
    def held_out_loss(self) -> float | None:
        """The loss on the held-out rows, or None if there are none."""
        fit = self.trajectory.problem.fit
        if fit is None or not fit.has_held_out_rows:
            return None
        return float(fit.compute_held_out_losses(self.trajectory.points[-1:])[0])

    @property
    def coefficients(self) -> Coefficients | None:
        """A linear model's intercept and weights by feature name, or None for any other problem.

        With three or more classes, there is such a dict for each class.
        """
        fit = self.trajectory.problem.fit
        return get_coefficients(fit, self.trajectory.points[-1]) if fit else None

    @cached_property
    def metrics(self) -> Metrics | None:
        """R² and RMSE, or accuracy and the confusion matrix, or None unless this is a fit.

        Its keys are "training" and "held_out".
        """
        fit = self.trajectory.problem.fit
        return compute_metrics(fit, self.trajectory.points[-1]) if fit else None

    def predict(self, new_rows: object) -> np.ndarray:
        """Return the predicted number or class of each row.

        Parameters
        ----------
        new_rows
            A pandas or polars frame, a dict or a list of dicts, whose columns are matched by name;
            or an array with the columns of the fit's `x`, in order.

        Returns
        -------
        ndarray
            A row that lacks a value, or has a level that the fit has not seen, gets NaN, or None
            among text. A `UserWarning` names such rows.

        Raises
        ------
        InputError
            If this is not a fit, or if a column is absent or unreadable.
        """
        return self._predict_rows(new_rows).to_labels()

    def predict_proba(self, new_rows: object) -> np.ndarray:
        """Return a row of probabilities for each of `new_rows`, with a column for each class.

        The classes are in the order of `Fit.class_names`. The loss must be a log loss. In all else
        this is like `predict`.
        """
        loss = self._get_fit().loss
        if not loss.is_log_loss:
            raise InputError(f"Only a log loss gives probabilities, not {loss.name}.", "loss")
        return np.asarray(self._predict_rows(new_rows).probabilities)

    def predict_table(
        self, table: Table, token: CancellationToken = NEVER_CANCELLED
    ) -> Predictions:
        """Return the predictions for a table that has been read already, with notes."""
        return predict_table(self._get_fit(), self.trajectory.points[-1], table, token)

    def to_frame(self, library: str | None = None) -> object:
        """Return a data frame with the columns iteration, each variable, loss and gradient_norm.

        `library` is "pandas" or "polars". By default it is the first of them that is installed.
        """
        return create_iterate_frame(self.trajectory, library)

    def _get_fit(self) -> Fit:
        if (fit := self.trajectory.problem.fit) is None:
            raise InputError("Only the run of a Fit can predict, and this one has a function.")
        return fit

    def _predict_rows(self, new_rows: object) -> Predictions:
        has_several_columns = len(self._get_fit().expansion.column_names) > 1
        columns = list_columns(new_rows, "new_rows", has_several_columns)
        predictions = self.predict_table(build_table(columns, "new_rows", keeps_source_cells=True))
        if predictions.skipped_count:
            warnings.warn(" ".join(predictions.skip_notes), stacklevel=3)
        return predictions

    def __repr__(self) -> str:
        return (
            f"Run(outcome={self.outcome!r}, x={np.array2string(self.final_point, separator=', ')}, "
            f"loss={self.loss:.6g}, iterations={self.iterations})"
        )
