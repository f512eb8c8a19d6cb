"""The explanation of each cause, with the run's own numbers. Each states only what was measured."""

import math
from typing import assert_never

import numpy as np

from gdexplorer.analysis.curvature import compute_norm
from gdexplorer.analysis.diagnosis import model_analysis
from gdexplorer.analysis.diagnosis.gradient_check import find_gradient_mismatch
from gdexplorer.analysis.diagnosis.local_analysis import LocalAnalysis
from gdexplorer.analysis.diagnosis.message_fields import MessageFields
from gdexplorer.analysis.diagnosis.outcome import Cause
from gdexplorer.analysis.diagnosis.training import TrainingAnalysis
from gdexplorer.analysis.diagnosis.training_messages import describe_early_stop, describe_scores
from gdexplorer.analysis.diagnosis.trend import LIMIT_RTOL
from gdexplorer.number_text import format_number

_FAR_BELOW_LIMIT = 0.02  # step size over the stability limit
_LOCAL_LIMIT_STEPS = 4  # after more, a diverging run has left its first local limit behind
_NEARLY_THERE_RTOL = 1e-3  # Newton step over the distance traveled
_FLAT_MINIMUM_RANGE = (1e-4, 0.05)  # the same, for the slow approach to a minimum such as x⁴'s
_FLAT_GRADIENT_RATIO = 0.03  # there the gradient has shrunk this much more than the distance


def explain_cause(cause: Cause, local: LocalAnalysis) -> str:
    """Return the sentences that tell the user why a run with this `cause` ended as it did."""
    fields, run, fit = MessageFields(local), local.run, local.fit
    is_network = fit is not None and fit.model.is_network
    match cause:
        case Cause.MINIMUM:
            hint = "" if is_network else fields.standardization_hint
            return _describe_arrival(fields, f"a {fields.minimum} at {fields.position}") + hint
        case Cause.KINK:  # a cone's tip has no gradient, so it follows the last finite iterate
            position = fields.final_position if run.is_non_finite else fields.position
            return _describe_arrival(fields, f"a sharp {fields.minimum} at {position}")
        case Cause.VALLEY:
            return (
                f"{_describe_arrival(fields, f'a {fields.minimum} at {fields.position}')} "
                f"{fields.subject} is constant along some direction, so other points are just as "
                "good."
            )
        case Cause.FLAT_MINIMUM if fit:
            if is_network:
                return (
                    f"The network fits all {fit.row_count:,} rows{fields.duration}: {fields.value}."
                )
            return (
                f"{_describe_arrival(fields, fields.position)} That is as low as the loss can be."
            )
        case Cause.FLAT_MINIMUM:
            return (
                f"{_describe_arrival(fields, fields.position)} No nearby point is {fields.lower}."
            )
        case Cause.NOISE_DECAYED:
            return (
                f"As the step size decayed to {fields.step_size}, the noise died down and it "
                f"stopped beside a {fields.minimum}, at {fields.position}, where {fields.value}."
            )
        case Cause.MINIMUM_DESPITE_WRONG_GRADIENT:
            return (
                f"{_describe_arrival(fields, f'a {fields.minimum} at {fields.position}')} "
                f"{_describe_mismatch(fields)}"
            )
        case Cause.WRONG_GRADIENT | Cause.DIVERGED_WITH_WRONG_GRADIENT:
            return f"{_describe_mismatch(fields)} {fields.progress}."

        case Cause.NO_STEPS:
            return f"No step has been taken yet. At the start, {fields.value}."
        case Cause.ITERATION_LIMIT:
            return _describe_progress(fields)
        case Cause.EARLY_STOPPED:
            assert fit
            analysis = TrainingAnalysis(fit, run)
            return f"{describe_early_stop(analysis)} It has {describe_scores(analysis)}."
        case Cause.ZIGZAG:
            if run.is_quadratic and (limit := fields.format_limit(0.5, 1)):
                return (
                    f"Step {fields.step_size} overshoots, so it zigzags, but by less each time: "
                    f"the limit is {limit}. {fields.progress}."
                )
            return (
                f"It zigzags and has not converged. {fields.progress}.{fields.standardization_hint}"
            )
        case Cause.MOMENTUM_OVERSHOOT:
            return f"Momentum makes it overshoot and turn back. {fields.progress}."
        case Cause.WORSE_THAN_START if fields.is_newton and not local.model.is_positive_definite:
            return (
                "Newton's method heads for any stationary point, and the Hessian here does not "
                f"point to a {fields.minimum}. {fields.progress}."
            )
        case Cause.WORSE_THAN_START:
            return f"{fields.progress}: so far it has done worse than the start."
        case Cause.NEAR_INFLECTION:
            return (
                f"{fields.progress}. It is slowing down near {fields.position}, where the gradient "
                f"almost vanishes, but f goes on {fields.falling} beyond."
            )
        case Cause.DOMAIN_BOUNDARY:
            return f"{fields.progress}. f keeps {fields.falling} up to the boundary of its domain."
        case Cause.STEP_TOO_SMALL | Cause.STALLED | Cause.RULE_STOPPED if run.config is None:
            return f"The path has stopped moving. {_describe_progress(fields)}"
        case Cause.STEP_TOO_SMALL:
            limit = fields.format_limit(0, _FAR_BELOW_LIMIT) if run.is_quadratic else None
            return (
                f"Step {fields.step_size} is too small to move {fields.variable}, though the "
                f"gradient is {fields.gradient_norm}."
            ) + (f" It could be as large as {limit}." if limit else fields.standardization_hint)
        case Cause.STALLED:
            return (
                f"After {fields.step_count} it stalled where {fields.value}: the steps became too "
                f"small to change {fields.variable}, though the gradient is "
                f"{fields.gradient_norm}.{fields.standardization_hint}"
            )
        case Cause.LOOSE_TOLERANCE:
            return (
                f"It stopped after {fields.step_count}, once its steps fell below the tolerance of "
                f"{format_number(run.tolerance)}. The gradient is still {fields.gradient_norm}."
            )
        case Cause.SCHEDULE_DECAYED:
            initial = format_number(run.trajectory.get_config().step_size)
            return (
                f"The schedule shrank the step size from {initial} to {fields.step_size} before it "
                f"converged. {fields.progress}."
            )
        case Cause.WEIGHT_DECAY:
            return (
                f"It is held at {fields.position}, short of a {fields.minimum}: weight decay of "
                f"{format_number(run.hyperparameters['weight_decay'])} pulls {fields.variable} "
                "towards 0 as hard as the gradient pulls it away."
            )
        case Cause.SINGULAR_HESSIAN:
            is_regular = local.model.is_nonsingular
            reason = "its step is too small to count" if is_regular else "the Hessian is singular"
            return (
                f"Newton's method cannot move from {fields.position}: {reason}, though the "
                f"gradient is {fields.gradient_norm}."
            )
        case Cause.LINE_SEARCH_FAILED if local.is_near_kink:
            return (
                f"The line search is caught on a kink at {fields.position}, where {fields.value}. "
                "No step along its direction helps, but another direction may."
            )
        case Cause.LINE_SEARCH_FAILED:
            return (
                f"At {fields.position} the search finds no step that improves {fields.objective} "
                f"by more than rounding error, though the gradient is {fields.gradient_norm}."
            )
        case Cause.RULE_STOPPED:
            return (
                f"The update rule stops moving at {fields.position}, where {fields.value}, though "
                f"the gradient there is {fields.gradient_norm}. The rule holds it there, as a "
                "bound would."
            )

        case Cause.OVERSHOOT:
            return _describe_overshoot(fields)
        case Cause.ASCENT if fields.is_newton:
            return (
                "Newton's method follows the curvature, which here leads "
                f"{fields.uphill}{fields.ending}"
            )
        case Cause.ASCENT if run.config is None:
            return f"Its steps go {fields.uphill}{fields.ending} Check the update's sign."
        case Cause.ASCENT:
            return (
                f"The rule moves {fields.uphill}, not {fields.downhill}{fields.ending} Check its "
                "signs."
            )

        case Cause.UNDEFINED_START if np.isinf(run.value) and not fields.domain_error:
            return f"At the start, {fields.position}, {fields.objective} is too large to compute."
        case Cause.UNDEFINED_START:
            return (
                f"At the start, {fields.position}, {fields.undefined_quantity} is "
                f"undefined{fields.domain_error}."
            )
        case Cause.LEFT_DOMAIN:
            return (
                f"Step {run.trajectory.steps:,} went to {fields.final_position}, where "
                f"{fields.undefined_quantity} is undefined{fields.domain_error}."
            )
        case Cause.INTERMEDIATE_OVERFLOW:
            return (
                f"Step {run.trajectory.steps:,} went to {fields.final_position}, where "
                f"{fields.undefined_quantity} cannot be computed: part of its formula gives ∞ or "
                "0/0."
            )
        case Cause.UNDEFINED_UPDATE if run.config is None:
            return (
                f"Iterate {run.trajectory.steps:,} is not a number (NaN). The gradient before it "
                f"was {fields.gradient_norm}."
            )
        case Cause.UNDEFINED_UPDATE:
            return (
                f"In step {run.trajectory.steps:,} the update rule itself gave an undefined "
                f"number, as 0/0 does. The gradient was {fields.gradient_norm}."
            )

        case Cause.SADDLE | Cause.MAXIMUM if fields.is_newton and run.has_moved:
            kind = "saddle" if cause is Cause.SADDLE else fields.maximum
            return (
                f"Newton's method seeks any stationary point, and found a {kind} at "
                f"{fields.position}, where {fields.value}."
            )
        case Cause.SADDLE:
            return (
                f"The gradient is zero at {fields.position}, but this is a saddle: "
                f"{fields.objective} rises one way and falls another. A slightly different start "
                "can escape it."
            )
        case Cause.MAXIMUM:
            return (
                f"The gradient is zero at {fields.position}, but this is a {fields.maximum}, not a "
                f"{fields.minimum}. A slightly different start escapes it."
            )
        case Cause.INFLECTION:
            return (
                f"The gradient is zero at {fields.position}, but this is a point of inflection: "
                f"{fields.objective} goes on {fields.falling} beyond it."
            )
        case Cause.PLATEAU:
            return (
                f"It is stuck on a plateau at {fields.position}, where {fields.value}. The "
                f"gradient there is {fields.gradient_norm}, which gives it no direction to follow."
            )
        case Cause.SATURATION:
            assert fit
            names = model_analysis.analyze_jacobian(fit, run).inactive_parameters
            subject = " or ".join(names) or "some combination of the parameters"
            return (
                f"The model has saturated at {fields.position}: changing {subject} no longer "
                f"affects the predictions. It is stuck on a plateau, where {fields.value}."
            )
        case Cause.PIECEWISE_CONSTANT:
            return (
                "Accuracy is flat between its jumps, so the gradient is zero and gives no "
                f"direction. It stays at {fields.accuracy}; log loss has a gradient to follow."
            )
        case Cause.SYMMETRY:
            return (
                "Hidden units with identical weights get identical gradients, so they cannot "
                f"learn different features. It is stuck at a saddle, where {fields.value}. Random "
                "initial weights break the symmetry."
            )
        case Cause.DEAD_UNITS:
            return (
                "The hidden units are dead, saturated or unused, so the network gives every row "
                f"the same prediction. The gradient is zero, and {fields.value}."
            )
        case Cause.INDISTINGUISHABLE_ROWS:
            assert fit
            count = model_analysis.count_indistinguishable_rows(fit, run.x)
            return (
                f"It is stuck on a plateau, where {fields.value}: the hidden units do not tell "
                f"{count:,} of the {fit.row_count:,} rows apart, though their classes differ. "
                "Another start or more hidden units may help."
            )

        case Cause.CYCLE | Cause.APERIODIC_OSCILLATION:
            if run.is_quadratic and (limit := fields.format_limit(1 - LIMIT_RTOL, 1 + LIMIT_RTOL)):
                return (
                    f"Step {fields.step_size} is exactly {fields.limit_owner} limit of {limit}, so "
                    "the oscillation neither grows nor shrinks."
                )
            if cause is Cause.CYCLE:
                return (
                    f"With {fields.steps} it repeats the same {run.period} "
                    f"points.{fields.damping_hint}"
                )
            return (
                f"With {fields.steps} it oscillates without getting closer, with "
                f"{fields.value_range}.{fields.damping_hint}"
            )
        case Cause.NOISE:
            source = "Mini-batch noise" if run.trajectory.batch_size else "The noise"
            return (
                f"{source} keeps it fluctuating, with {fields.value_range}, and it gets no closer. "
                "A smaller or decaying step size would reduce the fluctuation."
            )

        case Cause.UNBOUNDED_BELOW:
            return (
                f"f keeps {fields.falling} without bound as {fields.variable} moves "
                f"away{fields.ending}"
            )
        case Cause.INFIMUM_NOT_ATTAINED:
            return (
                f"f keeps {fields.falling}, ever more slowly, as {fields.variable} moves away, so "
                f"there is no {fields.minimum} to reach in this direction. {fields.progress}."
            )
        case Cause.POLE:
            return f"f is {fields.falling} without bound towards a pole. {fields.progress}."
        case Cause.SEPARABLE:
            return (
                "The classes are linearly separable, so the log loss keeps falling as the weights "
                f"grow, and has no minimum. Accuracy is {fields.accuracy} so far."
            )
        case Cause.QUASI_SEPARABLE:
            return (
                "The features predict some of the rows perfectly (quasi-separation), so the log "
                "loss keeps falling slightly as some weights grow, and without L2 it has no "
                f"minimum. Accuracy is {fields.accuracy}, and {fields.value}."
            )
        case Cause.SEPARATED:
            return (
                f"The {'network' if is_network else 'boundary'} gets all {run.problem.row_count:,} "
                f"rows right, and {fields.value}. The log loss keeps falling as the weights grow, "
                "so without L2 it has no minimum to stop at."
            )
        case _:
            assert_never(cause)


def _describe_arrival(fields: MessageFields, destination: str) -> str:
    return f"It {fields.reached} {destination}{fields.duration}, where {fields.value}."


def _describe_mismatch(fields: MessageFields) -> str:
    problem, mismatch = fields.run.problem, find_gradient_mismatch(fields.run)
    if mismatch is None:  # the user's functions keep state between calls
        return "The gradient function does not match f."
    reported, estimated = (
        format_number(problem.sign * value) for value in (mismatch.reported, mismatch.estimated)
    )
    return (
        f"The gradient function does not match f: at {fields.format_point(mismatch.point)} it "
        f"gives ∂f/∂{problem.variables[mismatch.index]} = {reported}, but finite differences give "
        f"{estimated}."
    )


def _describe_progress(fields: MessageFields) -> str:
    """Describe a run that used all of its iterations, with an estimate of the rest if one holds."""
    run, model = fields.run, fields.local.model
    if run.is_quadratic and (limit := fields.format_limit(0, _FAR_BELOW_LIMIT)):
        return (
            f"{fields.progress}. Step {fields.step_size} is far below {fields.limit_owner} limit "
            f"of {limit}, so progress is slow.{fields.standardization_hint}"
        )
    if remaining := fields.remaining_steps:
        return (
            f"{fields.progress}, and it needs about {remaining} more.{fields.standardization_hint}"
        )
    distance, traveled = np.array([compute_norm(model.newton_step), compute_norm(run.displacement)])
    is_near = _FLAT_MINIMUM_RANGE[0] < distance / traveled < _FLAT_MINIMUM_RANGE[1]
    gradient_ratio = run.gradient_norms[-1] / run.gradient_norms[0]
    is_flat = gradient_ratio < _FLAT_GRADIENT_RATIO * distance / run.length_scale
    if is_near and is_flat and len(run.x) == 1 and run.optimizer.is_plain:
        length = format_number(compute_norm(run.last_step), 2)
        return (
            f"{fields.progress}. {fields.subject} is so flat here that the steps have shrunk to "
            f"{length}."
        )
    if fields.local.is_within_tolerance(model, _NEARLY_THERE_RTOL) and model.is_positive_definite:
        status = f"it is nearly there: the gradient is down to {fields.gradient_norm}"
    else:
        status = f"it has not converged: the gradient is {fields.gradient_norm}"
    return f"{fields.progress}, and {status}.{fields.standardization_hint}"


def _describe_overshoot(fields: MessageFields) -> str:
    run = fields.run
    is_limit_known = run.is_quadratic or (not run.is_non_finite and run.steps < _LOCAL_LIMIT_STEPS)
    if is_limit_known and (limit := fields.format_limit(1, math.inf)):
        return (
            f"Step {fields.step_size} is past {fields.limit_owner} limit of {limit}, so each step "
            f"overshoots more{fields.ending}{fields.standardization_hint}"
        )
    if fields.is_newton and run.step_size > 2:
        return (
            f"Newton's method is stable only below step 2, not at {fields.step_size}{fields.ending}"
        )
    if fields.is_newton:
        return (
            "Newton's method trusts a parabola that fits badly here, so it "
            f"overshoots{fields.ending}"
        )
    growth = "so far that it cannot return" if run.has_stopped else "more and more"
    return f"With {fields.steps} it overshoots {growth}{fields.ending}{fields.standardization_hint}"
