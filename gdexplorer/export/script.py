"""Export of one run as a standalone NumPy script."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gdexplorer.atomic_file import write_atomically
from gdexplorer.cancellation import NEVER_CANCELLED, CancellationToken
from gdexplorer.engine.trajectory import Trajectory
from gdexplorer.errors import InputError
from gdexplorer.export.progress import CELLS_PER_CHUNK, complete_trajectory
from gdexplorer.export.python_code import LINE_WIDTH, format_comment, indent_lines
from gdexplorer.export.script_loop import generate_loop_definitions
from gdexplorer.export.script_problem import generate_fit_definitions, generate_function_definitions
from gdexplorer.formula.source import get_helper_definitions
from gdexplorer.optimizers.formula_rule import FormulaRule
from gdexplorer.problems.fit import Fit
from gdexplorer.scene.plan import Plan

_HEADER = '"""A run exported from gdexplorer. It needs only NumPy, and prints the final point."""'


def check_scriptable(plan: Plan, index: int) -> FormulaRule:
    """Return the update rule of run `index`, or raise `InputError` if it cannot be a script."""
    spec = plan.get_config(index).optimizer_spec
    if not isinstance(spec.rule, FormulaRule):
        raise InputError(
            f"{spec.optimizer.title} cannot be exported as a script: a script is for a "
            "first-order rule with no line search, such as gd, momentum or adam. "
            "Choose one of those, or export the iterates as .csv.",
            "optimizer",
        )
    if not (plan.problem.tree or plan.problem.fit):
        raise InputError("A Python function cannot be exported as a script. Type it as a formula.")
    return spec.rule


def write_script(
    path: Path,
    plan: Plan,
    index: int,
    trajectory: Trajectory | None = None,
    token: CancellationToken = NEVER_CANCELLED,
) -> None:
    """Write a script that repeats run `index` of `plan` to `path`, atomically.

    The run is executed if `trajectory` is None or unfinished.
    """
    rule, fit = check_scriptable(plan, index), plan.problem.fit
    with write_atomically(path) as temp, temp.open("w", encoding="utf-8") as file:
        trajectory = complete_trajectory(plan, index, trajectory, token)
        if fit:
            functions = generate_fit_definitions(fit, is_batched=trajectory.batch_size > 0)
        else:
            functions = generate_function_definitions(plan.problem)
        loop = generate_loop_definitions(trajectory, rule)
        is_stochastic = bool(trajectory.batch_size or trajectory.get_config().noise)
        blocks = [
            f"{_HEADER}\n\n" + "import itertools\n\n" * is_stochastic + "import numpy as np",
            get_helper_definitions(functions.formulas + loop.formulas).rstrip(),
            *functions.blocks,
            *loop.blocks,
        ]
        file.writelines(f"{block}\n\n\n" for block in blocks if block)
        if fit:
            file.writelines(f"{line}\n" for line in _generate_data(plan, fit, token))
        file.writelines(f"{line}\n" for line in _generate_main(plan, index))


def _generate_data(plan: Plan, fit: Fit, token: CancellationToken) -> Iterator[str]:
    """Yield the lines that define X and y."""
    if selection := plan.selection:
        features, target = ", ".join(fit.feature_names), selection.y_name
        if selection.is_classification:
            codes = [f"{index} for {name}" for index, name in enumerate(selection.class_names)]
            target += f" ({', '.join(codes if selection.is_multiclass else codes[1:])})"
        yield from format_comment(f"Each row has {features} and then y, {target}.")
    if held_out_count := len(fit.held_out_y):
        yield f"# These are the training rows. {held_out_count:,} more were held out."
    yield 'ROWS = """'
    rows_per_chunk = max(1, CELLS_PER_CHUNK // (fit.x.shape[1] + 1))
    for first in range(0, fit.row_count, rows_per_chunk):
        token.report_progress(first / fit.row_count)
        chunk = np.column_stack([each[first : first + rows_per_chunk] for each in (fit.x, fit.y)])
        rows = [",".join(repr(cell).removesuffix(".0") for cell in row) for row in chunk.tolist()]
        per_line = max(1, LINE_WIDTH // (2 + max(map(len, rows))))
        yield from ("  ".join(rows[i : i + per_line]) for i in range(0, len(rows), per_line))
    yield '"""'
    yield 'table = np.loadtxt(ROWS.split(), delimiter=",", ndmin=2)'
    yield "X, y = table[:, :-1], table[:, -1]"
    if fit.standardize:
        stds = "X.std(axis=0)"
        if not np.ptp(fit.x, axis=0).all():
            stds = f"np.where(np.ptp(X, axis=0) > 0, {stds}, 1.0)"
        yield f"means, stds = X.mean(axis=0), {stds}"
        yield "X = (X - means) / stds  # func and gradient work in these standardized units"
    if not fit.model.is_custom:
        biases = "biases" if fit.model.is_dense else "intercept"
        yield f"X = np.column_stack([np.ones(len(X)), X])  # the ones are for the {biases}"
    yield ""


def _generate_main(plan: Plan, index: int) -> list[str]:
    config, start = plan.configs[index], plan.resolved.runs[index].start or plan.resolved.start
    assert start is not None
    lines = textwrap.wrap(", ".join(repr(float(value)) for value in start), LINE_WIDTH - 16)
    arguments = f"step_size={float(config.step_size)!r}, iterations={config.iterations}"
    body = [
        'np.seterr(all="ignore")  # an overflow shows as inf or nan in the result',
        *(["start = [", *indent_lines(lines), "]"] if lines[1:] else [f"start = [{lines[0]}]"]),
        f"print(gradient_descent(start, {arguments}).tolist())",
    ]
    return ['if __name__ == "__main__":', *indent_lines(body)]
