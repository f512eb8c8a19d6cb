"""A student's printed sheet: the problem, the method, their own start and data, and no result."""

from collections.abc import Iterator
from itertools import zip_longest

import numpy as np

from gdexplorer.cancellation import CancellationToken
from gdexplorer.formula.latex import format_name_latex, format_number_latex
from gdexplorer.gui.rendering.pdf_document import (
    Block,
    Formula,
    Grid,
    Heading,
    Section,
    Text,
    render_pdf,
)
from gdexplorer.homework.assignments.variants import Variant
from gdexplorer.homework.result import format_step_count
from gdexplorer.problems.bounds import format_bounds
from gdexplorer.problems.fit import Fit
from gdexplorer.scene.file import SUFFIX
from gdexplorer.scene.notation import (
    format_problem_latex,
    format_variable_name,
    list_feature_symbols,
)
from gdexplorer.scene.plan import Plan, make_plan

_MAX_START_VALUES = 200
_MAX_ANSWER_COLUMNS, _MAX_ANSWER_STEPS = 5, 12
_MAX_DATA_COLUMNS, _MAX_DATA_ROWS = 8, 500


def render_sheet(variant: Variant, token: CancellationToken) -> bytes:
    """Return the PDF for one student. It needs the application object, on any thread."""
    plan = make_plan(variant.scene)
    blocks: list[Block] = [
        Heading("Gradient descent assignment", level=1),
        Heading(variant.student.name),
        *_describe_problem(plan),
        *_describe_method(plan),
    ]
    if fit := plan.problem.fit:
        blocks += _describe_data(plan, fit, variant.student.stem)
    blocks.append(Section(list(_describe_submission(plan, variant.student.stem))))
    return render_pdf(f"Assignment for {variant.student.name}", blocks, token)


def _make_text(text: str, tone: str = "text") -> Text:
    return Text(text, tone, is_markup=False)


def _format_number(value: float) -> str:
    return f"{round(value, 12) + 0.0 if abs(value) < 1e-12 else value:.10g}"


def _describe_problem(plan: Plan) -> Iterator[Block]:
    problem = plan.problem
    subject = (
        f"this loss, over the m = {problem.row_count:,} rows of your data"
        if problem.fit
        else "this function"
    )
    yield _make_text(f"{'Maximize' if problem.maximize else 'Minimize'} {subject}:")
    yield Formula(format_problem_latex(problem))
    if problem.standardize:
        yield _make_text(
            "First standardize each feature: subtract its mean, and divide by its standard "
            "deviation (with m, not m − 1). The start is for the standardized features."
        )


def _describe_method(plan: Plan) -> Iterator[Block]:
    problem, config = plan.problem, plan.configs[0]
    spec, symbol = config.optimizer_spec, problem.value_symbol
    gradient = f"{'−' * problem.maximize}∇{symbol}"
    step_symbol, point = ("α", "θ") if problem.fit else ("μ", "x")
    yield _make_text(
        f"Take {format_step_count(config.iterations)} with the step size {step_symbol} = "
        f"{config.step_size:.10g}, using this rule ({spec.optimizer.title}). In it, {point} is the "
        f"whole point, and g is {gradient} at that point."
    )
    yield from map(Formula, spec.format_latex_lines(is_fit=bool(problem.fit)))
    symbols, notes = spec.get_symbols(bool(problem.fit)), []
    if settings := [
        f"{symbols.get(name) or format_name_latex(name)} = {format_number_latex(value)}"
        for name, value in spec.rule.hyperparameters.items()
    ]:
        yield Formula(r", \quad ".join(settings))
    if spec.properties.has_momentum or spec.properties.is_adaptive:
        notes.append("Running averages start at 0, and the steps count from t = 1.")
    if not config.bound_schedule.is_constant:
        notes.append(f"The step size follows the schedule “{config.schedule}”.")
    if config.clip_norm:
        notes.append(f"Rescale a gradient whose norm exceeds {config.clip_norm:g} to that norm.")
    if problem.fit and problem.fit.l1:
        notes.append("Leave the L1 term out of g, and soft-threshold the weights after each step.")
    if config.bounds:
        notes.append(f"Clip each new point to the bounds {format_bounds(config.bounds)}.")
    if notes:
        yield _make_text(" ".join(notes))
    pairs = zip(problem.variables, plan.starts[0].tolist(), strict=True)
    start = ",  ".join(f"{format_variable_name(name)} = {_format_number(x)}" for name, x in pairs)
    yield Heading("Your start")
    is_listed = problem.dimension <= _MAX_START_VALUES
    yield _make_text(start if is_listed else "It is the list “start” in your scene file.")


def _describe_submission(plan: Plan, stem: str) -> Iterator[Block]:
    variables, iterations = plan.problem.variables, plan.configs[0].iterations
    yield Heading("What to hand in")
    yield _make_text(
        f"Hand in a table named “{stem}.csv”, with a column for each variable and a row for each "
        "iterate, the start first. Keep at least four significant digits. You may stop early once "
        "the point no longer changes."
    )
    if len(variables) <= _MAX_ANSWER_COLUMNS and iterations <= _MAX_ANSWER_STEPS:
        rows = [["step", *map(format_variable_name, variables)]]
        rows.append(["0", *map(_format_number, plan.starts[0].tolist())])
        rows += [[str(step)] + [" "] * len(variables) for step in range(1, iterations + 1)]
        yield Grid(rows)


def _describe_data(plan: Plan, fit: Fit, stem: str) -> Iterator[Block]:
    """Yield the training rows, in as many side-by-side groups of columns as fit on the page."""
    yield Heading("Your data")
    symbols, table = [*list_feature_symbols(fit), "y"], np.column_stack([fit.x, fit.y])
    if len(symbols) > _MAX_DATA_COLUMNS or len(table) > _MAX_DATA_ROWS:
        yield _make_text(f"The rows are in your scene file, “{stem}{SUFFIX}”.")
        return
    names = [*fit.feature_names, plan.selection.y_name if plan.selection else "y"]
    meanings = [
        f"{s} is {name}"
        for s, name in zip(symbols, names, strict=True)
        if format_variable_name(name) != s
    ]
    if meanings:
        yield _make_text(f"{'; '.join(meanings)}.", "muted")
    groups = np.array_split(table, min(_MAX_DATA_COLUMNS // len(symbols), 1 + len(table) // 8))
    cells = [[list(map(_format_number, row)) for row in group.tolist()] for group in groups]
    rows = zip_longest(*cells, fillvalue=[""] * len(symbols))
    yield Grid([symbols * len(groups), *([cell for part in row for cell in part] for row in rows)])
