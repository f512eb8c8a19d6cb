"""The descent kernel: the one loop behind single runs, races, sweeps and basin maps.

It is traced into machine code with the problem's gradient and the update rule inlined. For dense
layers the gradient is a call instead, and the dimension is an argument.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial, reduce
from itertools import chain, pairwise, starmap
from typing import TYPE_CHECKING

import numpy as np

from gdexplorer.engine.kernel_spec import KernelSpec, Slot
from gdexplorer.optimizers.base import StepContext
from gdexplorer.problems.objective import (
    GAUSS_NEWTON_PRODUCT,
    HESSIAN_VECTOR_PRODUCT,
    VALUE_AND_GRADIENT,
    Batch,
    Quantity,
)
from gdexplorer.problems.subgradients import (
    add_l1_subgradient,
    clip_values,
    project_gradient,
    soft_threshold,
)

if TYPE_CHECKING:  # the first paint loads no compiler
    from gdexplorer.jit.kernel import Array, Index, Kernel, Span
    from gdexplorer.jit.tracer import Tracer

_BURST_STEPS = 16
_MAX_BURST_TOTAL = 1e200  # a start that is near overflow takes its steps one at a time


def emit_descent(kernel: Kernel, spec: KernelSpec) -> None:
    """Emit steps `first` to `last` for every start. Step 0 only evaluates the start."""
    *offsets, length = spec.compute_slot_bounds(spec.graph.declare_dimension(kernel))
    for group in kernel.range(0, kernel.declare_int("group_count")):
        stored = kernel.declare_float_array("memory", spec.lanes).offset(group * length)
        first = kernel.declare_int("first")
        if spec.has_bursts:
            first = _emit_bursts(kernel, spec, stored)
        with kernel.promote_to_registers(stored, length) as memory:
            slots = dict(zip(Slot, map(memory.offset, offsets), strict=True))
            with kernel.if_then((slots[Slot.IS_ACTIVE][0] > 0).any()):
                for t in kernel.range(first, kernel.declare_int("last") + 1):
                    if spec.graph.columns or spec.graph.is_dense:  # other steps are too short
                        kernel.break_if(_is_interrupted(kernel))
                    _emit_iteration(kernel, spec, slots, t)


def _emit_bursts(kernel: Kernel, spec: KernelSpec, stored: Array) -> Tracer:
    """Emit speculative bursts of steps, and return the first step that they did not take.

    The stopping rule costs more than a short formula's gradient. So a burst steps a copy of the
    memory without it, and keeps only bounds that show whether any start could have stopped. If one
    could, the copy is discarded. The arithmetic of a step is the same, and so are the results.
    """
    dimension, lanes = len(spec.graph.variables), spec.lanes
    bounds = spec.compute_slot_bounds(dimension)
    *offsets, length = bounds
    spans = dict(zip(Slot, starmap(range, pairwise(bounds)), strict=True))
    copy = kernel.allocate_array(length, lanes)
    slots = dict(zip(Slot, map(copy.offset, offsets), strict=True))
    x, result = slots[Slot.X], slots[Slot.VALUE_AND_GRADIENT]
    first, last = kernel.declare_int("first"), kernel.declare_int("last")
    next_step = kernel.allocate_scalar(first)
    for begin in kernel.range(first, last, _BURST_STEPS):  # step `last` evaluates the objective
        for index in range(length):
            copy[index] = stored[index]
        is_active, end = slots[Slot.IS_ACTIVE][0] > 0, last.fmin(begin + _BURST_STEPS)
        kernel.break_if((begin == 0) | ~is_active.any())  # step 0 is no update
        min_step = kernel.allocate_scalar(np.inf, lanes)  # the least squared length of a step
        total = kernel.allocate_scalar(0.0, lanes)  # not finite if any of its terms is not
        for t in kernel.range(begin, end):
            if spec.graph.columns:
                kernel.break_if(_is_interrupted(kernel))
            previous_x = [x[j] for j in range(dimension)]
            spec.update.trace(_create_step_context(kernel, spec, slots, t))
            spec.graph.trace(kernel, VALUE_AND_GRADIENT, x, result)
            squared_step = _sum_squares([x[j] - previous_x[j] for j in range(dimension)])
            min_step.value = min_step.value.fmin(squared_step)
            for j in range(dimension):
                slots[Slot.MAX_MAGNITUDES][j] = slots[Slot.MAX_MAGNITUDES][j].fmax(abs(x[j]))
            gradient = [result[1 + j] for j in range(dimension)]
            # LLVM drops a value that is never read. Log loss is finite where its gradient is.
            terms = [_sum_squares(gradient)] if spec.graph.columns else [result[0], *gradient]
            total.value += sum(terms, squared_step)
        magnitudes = [slots[Slot.MAX_MAGNITUDES][j] for j in range(dimension)]
        tolerance = kernel.declare_float("tolerance")
        has_moved = min_step.value > 2.0 * _sum_squares([tolerance * each for each in magnitudes])
        has_moved |= kernel.declare_float("required_stall_steps") == np.inf
        is_safe = has_moved & (abs(total.value) < _MAX_BURST_TOTAL)
        kernel.break_if((is_active & ~is_safe).any())
        slots[Slot.STEP_COUNT][0] += end - begin
        slots[Slot.STALL_COUNT][0] = 0.0
        changed = (Slot.X, Slot.MAX_MAGNITUDES, Slot.RULE_STATE, Slot.STEP_COUNT, Slot.STALL_COUNT)
        for index in chain(spans[Slot.VALUE_AND_GRADIENT][1:], *(spans[slot] for slot in changed)):
            stored[index] = is_active.select(copy[index], stored[index])
        next_step.value = end
    return next_step.value


def _sum_squares(terms: list[Tracer]) -> Tracer:
    first, *others = terms
    return reduce(lambda total, term: total.add_product(term, term), others, first * first)


def _is_interrupted(kernel: Kernel) -> Tracer:
    """Return the flag that another thread sets to abandon this call."""
    return kernel.declare_int_array("interrupted")[0] > 0


def _iterate_coordinates(kernel: Kernel, spec: KernelSpec) -> Iterator[Index | Span]:
    return kernel.elementwise_range(spec.graph.declare_dimension(kernel))


def _emit_iteration(kernel: Kernel, spec: KernelSpec, slots: dict[Slot, Array], t: Tracer) -> None:
    """Emit step `t`, and the evaluation of the new iterate unless that is deferred."""
    with kernel.if_then(t > 0):
        _emit_step(kernel, spec, slots, t)
    if spec.records_trace:
        _emit_trace_point(kernel, spec, slots, t)
    has_stalled = slots[Slot.STALL_COUNT][0] >= kernel.declare_float("required_stall_steps")
    if not spec.defers_evaluation:
        _emit_evaluation(kernel, spec, slots, t, has_stalled)
        return
    is_scheduled = t % kernel.declare_int("evaluation_interval") == 0
    is_last = t == kernel.declare_int("iterations")
    has_batch_failed = ~(abs(slots[spec.rule_input][0]) < np.inf)
    with kernel.if_then(is_scheduled | is_last | has_stalled | has_batch_failed, likely=False):
        _emit_evaluation(kernel, spec, slots, t, has_stalled)


def _emit_evaluation(
    kernel: Kernel, spec: KernelSpec, slots: dict[Slot, Array], t: Tracer, has_stalled: Tracer
) -> None:
    """Emit the full objective and gradient at iterate `t`, and the stopping rule."""
    spec.graph.trace(kernel, VALUE_AND_GRADIENT, slots[Slot.X], slots[Slot.VALUE_AND_GRADIENT])
    if spec.has_l1:
        total = kernel.allocate_sum(slots[Slot.VALUE_AND_GRADIENT][0], spec.lanes)
        for j in _iterate_coordinates(kernel, spec):
            total.add(kernel.declare_constant_array("l1_weights")[j] * abs(slots[Slot.X][j]))
        slots[Slot.VALUE_AND_GRADIENT][0] = total.value
    if spec.records_trace:
        _emit_trace_values(kernel, spec, slots, t)
    is_active = _emit_finite_test(kernel, spec, slots) & ~has_stalled
    has_just_stopped = (slots[Slot.IS_ACTIVE][0] > 0) & ~is_active
    # A branch, so that the next step does not have to wait for the result of these tests.
    with kernel.if_then(has_just_stopped.any(), likely=False):
        slots[Slot.IS_ACTIVE][0] = is_active.select(1.0, 0.0)
        kernel.break_if(~is_active.any())


def _emit_step(kernel: Kernel, spec: KernelSpec, slots: dict[Slot, Array], t: Tracer) -> None:
    """Emit the update of x and of the stall count."""
    x, max_magnitudes = slots[Slot.X], slots[Slot.MAX_MAGNITUDES]
    is_active = slots[Slot.IS_ACTIVE][0] > 0
    previous_x = kernel.allocate_array(spec.graph.declare_dimension(kernel), spec.lanes)
    for j in _iterate_coordinates(kernel, spec):
        previous_x[j] = x[j]

    context = _create_step_context(kernel, spec, slots, t)
    spec.update.trace(context)

    stall_count = kernel.allocate_scalar(slots[Slot.STALL_COUNT][0] + 1, spec.lanes)

    def reset_stall_count(has_changed: Tracer) -> None:
        is_span = has_changed.lanes > spec.lanes
        has_changed = has_changed.any() if is_span else has_changed
        stall_count.value = has_changed.select(0.0, stall_count.value)

    for j in _iterate_coordinates(kernel, spec):
        if spec.has_proximal_step:
            _emit_proximal_step(kernel, spec, slots, j)
            # Momentum can hold a coordinate at a bound, or at 0, that its gradient would leave.
            gradient = slots[spec.rule_input].offset(1)[j]
            is_stationary = _emit_subgradient(kernel, spec, gradient, previous_x[j], j) == 0.0
            is_held = (x[j] == previous_x[j]) & (x[j] != slots[Slot.UNPROJECTED_X][j])
            if spec.has_l1:  # elsewhere, the threshold cancels the step at every minimum
                is_held &= _is_at_kink(kernel, spec, x[j], j)
            reset_stall_count(is_held & ~is_stationary)
        if spec.lanes > 1:  # mask inactive lanes, so that their iterates stay constant
            x[j] = is_active.select(x[j], previous_x[j])
        max_magnitudes[j] = max_magnitudes[j].fmax(abs(x[j]))
        reset_stall_count(~(abs(x[j] - previous_x[j]) <= context.get_stall_threshold(j)))
    slots[Slot.STALL_COUNT][0] = stall_count.value
    slots[Slot.STEP_COUNT][0] += slots[Slot.IS_ACTIVE][0] if spec.lanes > 1 else 1.0


def _emit_proximal_step(
    kernel: Kernel, spec: KernelSpec, slots: dict[Slot, Array], j: Index | Span
) -> None:
    """Shrink coordinate `j` of the rule's result by L1, and project it onto its bounds."""
    value = slots[Slot.UNPROJECTED_X][j] = slots[Slot.X][j]
    if spec.has_l1:
        weight = kernel.declare_constant_array("l1_weights")[j]
        if spec.has_clipping:  # scaled as the gradient was, or clipping would move the minimum
            weight *= slots[Slot.CLIP_FACTOR][0]
        threshold = (weight > 0).select(weight * slots[Slot.COORDINATE_STEPS][j], 0.0)
        value = soft_threshold(value, threshold)
    slots[Slot.X][j] = _project_coordinate(kernel, j, value) if spec.has_bounds else value


def _project_coordinate(kernel: Kernel, j: Index | Span, value: Tracer) -> Tracer:
    return clip_values(value, *_load_bounds(kernel, j))


def _load_bounds(kernel: Kernel, j: Index | Span) -> tuple[Tracer, Tracer]:
    lower, upper = map(kernel.declare_constant_array, ("lower_bounds", "upper_bounds"))
    return lower[j], upper[j]


def _is_at_kink(kernel: Kernel, spec: KernelSpec, value: Tracer, j: Index | Span) -> Tracer:
    """Return whether coordinate `j` is at 0 or at a bound."""
    if not spec.has_bounds:
        return value == 0.0
    lower, upper = _load_bounds(kernel, j)
    return (value == 0.0) | (value == lower) | (value == upper)


def _emit_subgradient(
    kernel: Kernel, spec: KernelSpec, partial_derivative: Tracer, value: Tracer, j: Index | Span
) -> Tracer:
    """Return coordinate `j` of the least subgradient, which is 0 at a stationary point."""
    if spec.has_l1:
        weight = kernel.declare_constant_array("l1_weights")[j]
        partial_derivative = add_l1_subgradient(partial_derivative, value, weight)
    if spec.has_bounds:
        return project_gradient(partial_derivative, value, *_load_bounds(kernel, j))
    return partial_derivative


def _emit_rule_gradient(kernel: Kernel, spec: KernelSpec, slots: dict[Slot, Array]) -> Array:
    """Return the gradient that the rule follows: its input, clipped or projected if need be."""
    gradient, result = slots[spec.rule_input].offset(1), slots[Slot.RULE_GRADIENT]
    if spec.projects_gradient:
        for j in _iterate_coordinates(kernel, spec):
            result[j] = _emit_subgradient(kernel, spec, gradient[j], slots[Slot.X][j], j)
        return result
    if not spec.has_clipping:
        return gradient

    def compute_norm(scale: Tracer | float) -> Tracer:
        total = kernel.allocate_sum(0.0, spec.lanes)
        for j in _iterate_coordinates(kernel, spec):
            total.add((scale * gradient[j]) * (scale * gradient[j]))
        scaled_norm: Tracer = np.sqrt(total.value)
        return scaled_norm / scale

    norm = kernel.allocate_scalar(compute_norm(1.0), spec.lanes)
    with kernel.if_then((norm.value > 1e140).any(), likely=False):  # the squares may overflow
        norm.value = compute_norm((norm.value > 1e140).select(2.0**-600, 1.0))
    factor = slots[Slot.CLIP_FACTOR][0] = (kernel.declare_float("clip_norm") / norm.value).fmin(1.0)
    for j in _iterate_coordinates(kernel, spec):
        result[j] = factor * gradient[j]
    return result


def _create_step_context(
    kernel: Kernel, spec: KernelSpec, slots: dict[Slot, Array], t: Tracer
) -> StepContext:
    """Emit the mini-batch gradient and the noise, if any, and return the rule's inputs."""
    batch = _emit_batch(kernel, t) if spec.batch_graph else None
    graph, x, rule_input = spec.batch_graph or spec.graph, slots[Slot.X], slots[spec.rule_input]
    step_index = t - kernel.declare_int("first").fmax(1)  # into this call's arrays
    dimension = spec.graph.declare_dimension(kernel)

    if batch:
        graph.trace(kernel, VALUE_AND_GRADIENT, x, rule_input, batch=batch)
    elif spec.has_noise:
        for j in kernel.elementwise_range(1 + dimension):
            rule_input[j] = slots[Slot.VALUE_AND_GRADIENT][j]
    if spec.has_noise:
        noise = kernel.declare_float_array("noise").offset(step_index * dimension)
        for j in _iterate_coordinates(kernel, spec):
            rule_input.offset(1)[j] += noise[j]

    def get_stall_threshold(index: Index | Span) -> Tracer:
        return kernel.declare_float("tolerance") * slots[Slot.MAX_MAGNITUDES][index]

    def evaluate_value_and_gradient(point: Array, out: Array) -> None:
        slots[Slot.EXTRA_GRADIENT_COUNT][0] += 1.0
        with kernel.if_then(~_is_interrupted(kernel), likely=True):
            graph.trace(kernel, VALUE_AND_GRADIENT, point, out, batch=batch)

    def compute_product(quantity: Quantity, vector: Array, out: Array) -> None:
        slots[Slot.EXTRA_GRADIENT_COUNT][0] += 1.0
        with kernel.if_then(~_is_interrupted(kernel), likely=True):
            graph.trace(kernel, quantity, x, out, vector, batch)

    factors = kernel.declare_float_array("schedule_factors")
    factor = factors[step_index * kernel.declare_int("schedule_stride")]
    return StepContext(
        kernel=kernel,
        dimension=dimension,
        t=t,
        step_size=slots[Slot.STEP_SIZE][0] * factor,
        x=x,
        loss=rule_input[0],
        gradient=_emit_rule_gradient(kernel, spec, slots),
        state=slots[Slot.RULE_STATE],
        constants=kernel.declare_constant_array("rule_constants"),
        get_stall_threshold=get_stall_threshold,
        evaluate_value_and_gradient=evaluate_value_and_gradient,
        compute_hessian_vector_product=partial(compute_product, HESSIAN_VECTOR_PRODUCT),
        compute_gauss_newton_product=partial(compute_product, GAUSS_NEWTON_PRODUCT),
        coordinate_steps=slots[Slot.COORDINATE_STEPS],
        project_coordinate=partial(_project_coordinate, kernel) if spec.has_bounds else None,
    )


def _emit_batch(kernel: Kernel, t: Tracer) -> Batch:
    """Select step `t`'s rows from `permutations`, which has a row per epoch from `first_epoch`."""
    row_count, batch_size = kernel.declare_int("batch_rows"), kernel.declare_int("batch_size")
    steps_per_epoch = (row_count + batch_size - 1) // batch_size
    epoch_index = (t - 1) // steps_per_epoch - kernel.declare_int("first_epoch")
    first_row = (t - 1) % steps_per_epoch * batch_size
    count = batch_size.fmin(row_count - first_row)
    weight = (kernel.declare_int("batch_sums") > 0).select(1.0, 1.0 / count)
    permutations = kernel.declare_int_array("permutations")
    return Batch(permutations.offset(epoch_index * row_count + first_row), count, weight)


def _emit_trace_point(
    kernel: Kernel, spec: KernelSpec, slots: dict[Slot, Array], t: Tracer
) -> None:
    """Record x. Dense layers record every `trace_interval`-th iterate from `trace_first`."""
    index, is_recorded = t, t >= 0
    if spec.graph.is_dense:
        count, interval = (
            t - kernel.declare_int("trace_first"),
            kernel.declare_int("trace_interval"),
        )
        index, is_recorded = count // interval, count % interval == 0
    row = kernel.declare_float_array("trace").offset(index * kernel.declare_int("trace_stride"))
    with kernel.if_then(is_recorded) if spec.graph.is_dense else nullcontext():
        for j in _iterate_coordinates(kernel, spec):
            row[j] = slots[Slot.X][j]


def _emit_trace_values(
    kernel: Kernel, spec: KernelSpec, slots: dict[Slot, Array], t: Tracer
) -> None:
    """Record the objective with the user's sign, and the norm of the least subgradient."""
    if spec.graph.is_dense:
        row = kernel.declare_float_array("values").offset(t * kernel.declare_int("values_stride"))
    else:  # after x, since one stream of stores is faster than two
        index = t * kernel.declare_int("trace_stride") + len(spec.graph.variables)
        row = kernel.declare_float_array("trace").offset(index)
    value, gradient = slots[Slot.VALUE_AND_GRADIENT][0], slots[Slot.VALUE_AND_GRADIENT].offset(1)
    row[0] = kernel.declare_float("sign") * value + 0.0  # turns −0 into 0

    def compute_norm(scale: Tracer | float) -> Tracer:
        total = kernel.allocate_sum(-0.0)
        for j in _iterate_coordinates(kernel, spec):
            term = scale * _emit_subgradient(kernel, spec, gradient[j], slots[Slot.X][j], j)
            total.add(term * term)
        scaled_norm: Tracer = np.sqrt(total.value)
        return scaled_norm / scale

    norm = row[1] = compute_norm(1.0)
    with kernel.if_then((norm > 1e140) | (norm < 1e-140)):  # the squares overflowed or underflowed
        row[1] = compute_norm((norm > 1).select(2.0**-600, 2.0**600))


def _emit_finite_test(kernel: Kernel, spec: KernelSpec, slots: dict[Slot, Array]) -> Tracer:
    """Return whether x, the objective and the gradient are finite. 0·∞ and 0·NaN are NaN."""
    result = slots[Slot.VALUE_AND_GRADIENT]
    total = kernel.allocate_sum(0.0 * result[0], spec.lanes)
    for j in _iterate_coordinates(kernel, spec):
        subgradient = _emit_subgradient(kernel, spec, result.offset(1)[j], slots[Slot.X][j], j)
        total.add(0.0 * slots[Slot.X][j] * subgradient)
    return total.value == 0.0
