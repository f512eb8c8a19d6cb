"""The check of a student's gradient function."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from gdexplorer.homework.code import findings
from gdexplorer.homework.code.blocks import BlockComparison
from gdexplorer.homework.code.observation import Location, Store
from gdexplorer.homework.code.program import GRADIENT, Program, StudentCodeError, list_shapes
from gdexplorer.homework.code.signature import Form
from gdexplorer.homework.code.variants import (
    find_bias_indices,
    list_bias_mistakes,
    list_model_mistakes,
)
from gdexplorer.homework.gradient import check_gradient, make_full_batch_assignment
from gdexplorer.homework.mutations import NO_MUTATION
from gdexplorer.homework.result import CheckResult, Finding, Mistake, describe_causes, sort_mistakes
from gdexplorer.problems.parameter_layout import Block, ParameterLayout, to_array

MAX_SMALL_DIMENSION = 12  # up to this, every partial derivative is differenced at dozens of points
_MAX_LISTED_BLOCKS = 12


def check_gradient_function(program: Program) -> CheckResult:
    """Compare the gradient with the true one, and name the mistake and the wrong arrays."""
    if is_accumulating(program):
        observation = program.observe(GRADIENT, program.reference.points[0])
        evidence = "each call returns the last result plus a new gradient"
        return findings.explain_accumulation(observation, evidence)
    for check in (_check_absent_blocks, _check_shapes):
        if (result := check(program)) is not None:
            return result
    assignment, gradient = program.assignment, partial(program.evaluate, GRADIENT)
    comparison = BlockComparison(program, _get_report_layout(program))
    problem = assignment.problem
    is_small = problem.dimension <= MAX_SMALL_DIMENSION or program.convention.is_linear_fit
    is_inexact = program.reference.is_float32 and program.reference.uses_differences
    if is_small and len(comparison.layout.group_into_layers()) < 2 and not is_inexact:
        result = check_gradient(assignment, [gradient])
    else:
        followed = make_full_batch_assignment(assignment, gradient)
        make_path = followed.make_path_factory(NO_MUTATION, assignment.config.iterations)
        result = replace(_grade_blocks(comparison), make_path=make_path)
    if result.is_unexplained and (cause := _find_cause(comparison)) is not None:
        result = replace(cause, make_path=result.make_path)
    errors = {block.name or "x": error for block, error in comparison.errors.items()}
    if result.correct:
        return replace(result, parameter_errors=errors)
    blocks = comparison.wrong_blocks or [max(comparison.errors, key=comparison.errors.__getitem__)]
    if result.line is None and (location := _locate_block(comparison, blocks[-1])):
        explanation = f"{result.explanation} See {location}."
        result = replace(result, explanation=explanation, line=location.line)
    names = [block.name or "x" for block in blocks]
    return replace(result, wrong_parameters=names, parameter_errors=errors)


def _get_report_layout(program: Program) -> ParameterLayout:
    """Return the arrays that the student returns or, for a short lone vector, its variables."""
    layout = program.get_reader(GRADIENT).layout
    if layout.is_container or layout.size > _MAX_LISTED_BLOCKS:
        return layout
    return program.convention.get_layout(Form.VARIABLES)


def is_accumulating(program: Program) -> bool:
    """Return whether the gradient grows by the same amount at each call with the same arguments."""
    point = program.reference.points[0]
    try:
        first, second = (program.evaluate(GRADIENT, point) for _ in range(2))
        growth = np.linalg.norm(second - first)
        third = program.evaluate(GRADIENT, point) if growth else second
    except StudentCodeError:
        return False
    return bool(np.linalg.norm(third - 2 * second + first) < 1e-2 * growth)


def _check_absent_blocks(program: Program) -> CheckResult | None:
    """Name the arrays, such as a bias, for which a gradient returns nothing."""
    with suppress(StudentCodeError):
        program.get_reader(GRADIENT)
        return None
    layout = program.convention.get_layout(program.functions[GRADIENT].form)
    output = program.call(GRADIENT, program.reference.points[0])
    biases = find_bias_indices(program, layout)
    absent = [block for block in layout.blocks if np.isin(block.indices, biases).all()]
    if isinstance(output, Mapping):
        absent = [
            b for b in layout.blocks if replace(layout, blocks=(b,)).match_leaves(output) is None
        ]
    elif (array := to_array(output)) is None or array.size != layout.size - biases.size:
        return None
    if not 0 < len(absent) < len(layout.blocks):
        return None
    names = [block.name for block in absent]
    explanation = f"It returns no partial derivative for {' and '.join(names)}."
    return CheckResult([Mistake.MISSING_TERM], explanation, wrong_parameters=names)


def _check_shapes(program: Program) -> CheckResult | None:
    """Name an array of a network's gradient that cannot be subtracted from its parameter."""
    layout, point = program.convention.user_layout, program.reference.points[0]
    if layout is None or not any(block.is_matrix for block in layout.blocks):
        return None
    output = program.call(GRADIENT, point)
    try:
        parts = [program.get_reader(GRADIENT).select(output)]
    except StudentCodeError:
        parts = [reader.select(output) for reader in program.list_readers(GRADIENT, output)]
    shapes = next(filter(None, (list_shapes(layout, part) for part in parts)), None)
    wrong = {
        block: shape
        for block, shape in zip(layout.blocks, shapes or (), strict=False)
        if not _is_compatible(shape, block, layout.is_container)
    }
    if not wrong:
        return None
    clauses = [
        f"The gradient for {block.name or 'the parameters'} has shape {shape}, but it should have "
        f"shape {block.shape}."
        for block, shape in wrong.items()
    ]
    observation, shape = program.observe(GRADIENT, point), list(wrong.values())[-1]
    locations = [store.location for store in observation.stores if store.value.shape == shape]
    advice = "An update would broadcast or fail: check the transposes, the axis and keepdims"
    explanation = f"{' '.join(clauses)} {advice}{f' on {locations[-1]}' if locations else ''}."
    result = findings.make_result(Mistake.SHAPE, explanation, locations[-1] if locations else None)
    return replace(result, wrong_parameters=[block.name or "x" for block in wrong])


def _is_compatible(shape: tuple[int, ...], block: Block, is_container: bool) -> bool:
    if not shape or shape == block.shape:
        return True
    if not is_container:  # a lone matrix may be returned flat, as SciPy requires
        return shape != block.shape[::-1]
    return tuple(np.trim_zeros(np.array(shape) - 1, "f")) == tuple(
        np.trim_zeros(np.array(block.shape, int) - 1, "f")
    )


def _grade_blocks(comparison: BlockComparison) -> CheckResult:
    """Grade by the error in each array. In a network, the last wrong layer is the source."""
    wrong, layers = comparison.wrong_blocks, comparison.layout.group_into_layers()
    if not wrong:
        point_count, error = len(comparison.actual), max(comparison.errors.values())
        message = f"It equals the true gradient at all {point_count} points tried"
        return CheckResult([], f"{message}: the largest relative error is {error:.1g}.")
    listed = list(comparison.errors.items())
    if len(listed) > _MAX_LISTED_BLOCKS:
        listed = [(block, comparison.errors[block]) for block in wrong[-_MAX_LISTED_BLOCKS:]]
    errors = ", ".join(f"{block.name} {error:.1g}".strip() for block, error in listed)
    sentences = [f"The relative errors are: {errors}."]
    causes: list[Finding | None] = [comparison.explain_block(block) for block in wrong]
    if len(layers) > 1:
        index = max(i for i, layer in enumerate(layers) if any(each in wrong for each in layer))
        names = " and ".join(block.name for block in layers[index] if block in wrong)
        later = " The layers after it are right." * (index < len(layers) - 1)
        sentences.append(
            f"Backpropagation first goes wrong at layer {index + 1}, in {names}.{later}"
        )
        causes = [each for each, block in zip(causes, wrong, strict=True) if block in layers[index]]
    if not all(causes) and layers:
        layer = next(each for each in reversed(layers) if any(block in wrong for block in each))
        causes = [comparison.find_missing_derivative(layer)]
    named = [cause for cause in causes if cause]
    if len(named) < len(causes):
        sentences.append("None of the usual mistakes explains it.")
        return CheckResult([Mistake.OTHER], " ".join(sentences))
    sentences.append(describe_causes([named[:2]])[1])
    return CheckResult(sort_mistakes(cause.mistake for cause in named), " ".join(sentences))


def _find_cause(comparison: BlockComparison) -> CheckResult | None:
    """Look for the mistakes that only code can make, in a gradient that is wrong."""
    program, reference = comparison.program, comparison.program.reference
    is_finite = np.isfinite(comparison.actual).all(axis=1)
    observation = program.observe(GRADIENT, reference.points[int(np.argmin(is_finite))])
    if (result := findings.explain_broadcast(observation)) is not None:
        return result
    if not is_finite.all():
        return findings.explain_overflow(observation)
    biases = find_bias_indices(program, program.get_reader(GRADIENT).layout)
    wrong = np.concatenate([[], *(block.indices.ravel() for block in comparison.wrong_blocks)])
    values = comparison.actual * np.isin(np.arange(len(reference.start)), wrong)
    if wrong.size and (result := findings.explain_truncation(observation, values)) is not None:
        return result
    for gradient, finding in (
        *list_bias_mistakes(reference.compute_gradient, biases),
        *list_model_mistakes(program.assignment.problem.fit),
    ):
        expected = np.array([gradient(point) for point in reference.points])
        errors = [comparison.measure_error(block, expected) for block in comparison.layout.blocks]
        if max(errors) <= reference.rtol:
            return CheckResult(*describe_causes([[finding]]))
    result = _grade_blocks(comparison)
    return None if result.correct or result.is_unexplained else result


def _locate_block(comparison: BlockComparison, block: Block) -> Location | None:
    """Return the first line that stores the wrong array, or the row errors that sum to it."""
    point, gradient = comparison.program.reference.points[0], comparison.actual[0]
    values = gradient[block.indices.ravel()]
    observation = comparison.program.observe(GRADIENT, point)
    layers = comparison.layout.group_into_layers()
    is_whole_layer = any(
        block in layer and all(each in comparison.wrong_blocks for each in layer)
        for layer in layers
    )

    def is_equal(array: np.ndarray, target: np.ndarray) -> bool:
        return array.size == target.size and np.allclose(array.ravel(), target, 1e-9, 0)

    def is_row_error(store: Store) -> bool:
        reductions = (f(store.value, axis) for f in (np.sum, np.mean) for axis in (0, 1))
        return store.value.ndim == 2 and any(is_equal(each, values) for each in reductions)

    if not values.any():
        return None
    location = observation.find_store(is_row_error) if is_whole_layer and len(layers) > 1 else None
    return location or observation.find_store(
        lambda store: is_equal(store.value, values) or is_equal(store.value, gradient)
    )
