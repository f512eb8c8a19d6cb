"""The result of a scene, as JSON values or as a printed summary."""

import math
from collections.abc import Iterator, Mapping

from gdexplorer.analysis.results.coefficients import tabulate_coefficients
from gdexplorer.analysis.run import Run
from gdexplorer.problems.fit import Fit
from gdexplorer.scene.fixes import find_quick_fixes
from gdexplorer.scene.plan import Plan

_MAX_PRINTED_WEIGHTS = 200
_MAX_PRINTED_CLASSES = 12


def build_report(plan: Plan, runs: list[Run]) -> dict[str, object]:
    """Return plain values for strict JSON, with None in place of ∞ and NaN."""
    selection = plan.selection
    has_classes = selection and selection.is_classification
    return {
        "rows_used": len(selection.row_indexes) if selection else None,
        "rows_dropped": selection.dropped_row_count if selection else None,
        "features": list(plan.problem.fit.feature_names) if plan.problem.fit else None,
        "classes": list(selection.class_names) if selection and has_classes else None,
        "notes": list(plan.notes),
        "runs": [
            {
                "optimizer": run.optimizer,
                "parameters": _to_json(run.parameters),
                "coefficients": _to_json(run.coefficients),
                "metrics": run.metrics,
                "loss": _to_json(run.loss),
                "iterations": run.iterations,
                "outcome": run.outcome,
                "finding": run.finding,
                "explanation": run.explanation,
                "fixes": [
                    {"label": fix.label, "result": fix.result}
                    for fix in find_quick_fixes(plan, index, run.diagnosis)
                ],
                "stable_step_size": _to_json(run.stable_step_size),
                "accuracy": run.accuracy,
                "held_out_loss": _to_json(run.held_out_loss),
                "step_size": run.step_size,
                "gradient_evaluations": run.trajectory.gradient_evaluations,
            }
            for index, run in enumerate(runs)
        ],
    }


def format_summary(plan: Plan, runs: list[Run]) -> str:
    """Return the text that `gdexplorer run` prints."""
    header = []
    if selection := plan.selection:
        target = selection.y_name
        if selection.is_multiclass:
            target += f" ({len(selection.class_names)} classes: {', '.join(selection.class_names)})"
        elif selection.is_classification:
            target += f" = {selection.class_names[1]}"
        dropped = f"; {selection.dropped_row_count:,} dropped for a missing value"
        header += [
            f"Predicting {target} from {', '.join(selection.x_names)}, under {plan.resolved.loss}",
            f"{len(selection.row_indexes):,} rows used"
            + dropped * bool(selection.dropped_row_count),
        ]
    if plan.scene.standardize:
        header.append("Standardized; the parameters are in the data's own units")
    paragraphs = [header + [f"Note: {note}" for note in plan.notes]]
    for index, (label, run) in enumerate(zip(plan.labels, runs, strict=True)):
        fit, dimension = plan.problem.fit, plan.problem.dimension
        is_abridged = bool(fit and fit.model.is_dense and dimension > _MAX_PRINTED_WEIGHTS)
        values = [
            ("loss" if selection else "f", run.loss),
            ("held-out loss", run.held_out_loss),
        ]
        count = f"{run.iterations:,} iteration{'s' * (run.iterations != 1)}"
        count += f" at step {run.step_size:g}" if run.step_size else ""
        status = f"{run.finding} ({run.outcome})" if run.finding else run.outcome
        paragraphs.append(
            [
                f"{label}: {status} after {count}",
                *[f"  {dimension:,} parameters, which --json lists"] * is_abridged,
                *(() if is_abridged else _format_parameters(run)),
                *(f"  {name} = {value:.9g}" for name, value in values if value is not None),
                *(_format_metrics(run, fit) if fit else ()),
                f"  {run.explanation}",
                *(f"  Fix: {fix}" for fix in find_quick_fixes(plan, index, run.diagnosis)),
            ]
        )
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def _format_parameters(run: Run) -> list[str]:
    """Return a line for each parameter, with its feature's name in a linear model."""
    lines = [f"  {name} = {value:.9g}" for name, value in run.parameters.items()]
    fit = run.trajectory.problem.fit
    if fit is None or not fit.model.is_linear:
        return lines
    names = list(tabulate_coefficients(fit, run.trajectory.points[-1])[0])
    if fit.is_multiclass:
        names = [f"{class_name}: {name}" for class_name in fit.class_names for name in names]
    width = max(map(len, lines))
    return [f"{line:{width}}   {name}" for line, name in zip(lines, names, strict=True)]


def _format_metrics(run: Run, fit: Fit) -> Iterator[str]:
    assert run.metrics
    for prefix, metrics in (("", run.metrics["training"]), ("held-out ", run.metrics["held_out"])):
        if metrics is None:
            continue
        values = (metrics.get("r2"), metrics.get("rmse"), metrics.get("accuracy"))
        for name, value in zip(("R²", "RMSE", "accuracy"), values, strict=True):
            if value is not None:
                yield f"  {prefix}{name} = {value:.9g}"
        matrix, names = metrics.get("confusion_matrix"), fit.class_names
        if matrix and len(names) <= _MAX_PRINTED_CLASSES:
            yield f"  {prefix}confusion matrix (rows are actual, columns predicted):"
            rows = [
                ["", *names],
                *([n, *map(str, row)] for n, row in zip(names, matrix, strict=True)),
            ]
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            yield from ("    " + "  ".join(map(str.rjust, row, widths)) for row in rows)


def _to_json(value: float | Mapping[str, float | Mapping[str, float]] | None) -> object:
    if isinstance(value, Mapping):
        return {key: _to_json(item) for key, item in value.items()}
    return value if value is not None and math.isfinite(value) else None
