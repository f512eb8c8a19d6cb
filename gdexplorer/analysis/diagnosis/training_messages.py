"""The explanation of each finding, with the measurements that it rests on."""

from typing import assert_never

import numpy as np

from gdexplorer.analysis.diagnosis.fit_quality import FitQuality
from gdexplorer.analysis.diagnosis.message_fields import format_count, format_distinctly
from gdexplorer.analysis.diagnosis.outcome import Cause, Outcome
from gdexplorer.analysis.diagnosis.training import Finding, TrainingAnalysis, has_saturated_layer
from gdexplorer.number_text import format_number


def explain_finding(finding: Finding, analysis: TrainingAnalysis, cause: Cause) -> str:
    """Return the sentences that tell the user what was measured, and what it means."""
    match finding:
        case Finding.LEARNED:
            return _describe_success(analysis, cause)
        case Finding.OVERFITTING:
            return _describe_overfitting(analysis, cause)
        case Finding.UNDERFITTING:
            return _describe_underfitting(analysis, cause)
        case Finding.VANISHING_GRADIENTS:
            return _describe_vanishing(analysis)
        case Finding.EXPLODING_GRADIENTS:
            return _describe_explosion(analysis)
        case Finding.DEAD_UNITS:
            return _describe_dead_units(analysis)
        case Finding.SATURATED_UNITS:
            return _describe_saturation(analysis)
        case Finding.SYMMETRIC_INITIALIZATION:
            return _describe_symmetry(analysis)
        case _:
            assert_never(finding)


def format_score(quality: FitQuality) -> str:
    """Return "97.5% accuracy" or "R² = 0.98", with enough digits to tell it from a perfect one."""
    if quality.accuracy is None:
        return f"R² = {format_distinctly(round(quality.r2, 5) + 0.0, 1, digits=3, max_digits=5)[0]}"
    return f"{format_distinctly(100 * quality.accuracy, 100, digits=3)[0]}% accuracy"


def describe_early_stop(analysis: TrainingAnalysis) -> str:
    """Return the sentence that says where early stopping ended the run, and what it kept."""
    trajectory = analysis.run.trajectory
    assert analysis.held_out
    best = f"step {trajectory.steps:,}" if trajectory.steps else "the start"
    return (
        f"Early stopping kept {best}, where the held-out loss is "
        f"{_format_loss(analysis.held_out.loss)}: the next "
        f"{format_count(trajectory.discarded_steps, 'step')} did not lower it."
    )


def describe_scores(analysis: TrainingAnalysis) -> str:
    """Return the score of the training rows, and that of any held-out rows."""
    text = f"{format_score(analysis.training)} on the {analysis.fit.row_count:,} training rows"
    if (held_out := analysis.held_out) and np.ptp(held_out.y):
        text += f", and {format_score(held_out)} on the {len(held_out.y):,} held out"
    return text


def _format_loss(loss: float) -> str:
    return format_number(loss, 3)


def _describe_standstill(analysis: TrainingAnalysis) -> str:
    return (
        f"The loss is {_format_loss(analysis.run.value)}, with {format_score(analysis.training)}."
    )


def _describe_success(analysis: TrainingAnalysis, cause: Cause) -> str:
    run = analysis.run
    lead = f"The network has learned its data: {describe_scores(analysis)}."
    loss, steps = _format_loss(run.value), format_count(run.steps, "step")
    if not analysis.training.is_accurate:
        lead += " The errors that remain show no pattern."
    if cause is Cause.EARLY_STOPPED:
        return f"{lead} {describe_early_stop(analysis)}"
    if cause.outcome is Outcome.CONVERGED:
        return f"{lead} It converged in {steps}, to a loss of {loss}."
    if cause is Cause.SEPARATED:
        return (
            f"{lead} The log loss is {loss}, and keeps falling as the weights grow, so it has no "
            "minimum to stop at."
        )
    ending = "fluctuates" if cause.outcome is Outcome.OSCILLATING else "has not converged"
    return f"{lead} After {steps} the loss is {loss}, and {ending}."


def _describe_overfitting(analysis: TrainingAnalysis, cause: Cause) -> str:
    assert analysis.held_out
    training, held_out = _format_loss(analysis.training.loss), _format_loss(analysis.held_out.loss)
    fit, (step, best) = analysis.fit, analysis.best_held_out
    lead = "It converged, but the" if cause.outcome is Outcome.CONVERGED else "The"
    history = ""
    if analysis.has_held_out_risen and step:
        history = f" It was {_format_loss(best)} at step {step:,}, and has risen since."
    return (
        f"{lead} held-out loss is {held_out}, against {training} on the training rows.{history} "
        f"With {fit.dimension:,} parameters for {fit.row_count:,} rows, the model fits details of "
        "those rows that new rows do not share."
    )


def _describe_underfitting(analysis: TrainingAnalysis, cause: Cause) -> str:
    fit = analysis.fit
    if analysis.has_penalty_collapsed_weights:
        penalty = " and ".join(name for name, value in (("L1", fit.l1), ("L2", fit.l2)) if value)
        return (
            f"The {penalty} penalty has shrunk the weights almost to 0, so the network can hardly "
            f"use its inputs. {_describe_standstill(analysis)}"
        )
    has_converged = cause.outcome is Outcome.CONVERGED
    reason = "The model may be too simple, or trained too little."
    if fit.model.activation and fit.model.activation.is_linear:
        reason = "With a linear activation, any number of layers is still a linear model."
    elif fit.has_penalty:
        reason = "The model may be too simple, or its penalty too strong."
    elif has_converged:
        reason = "The model is too simple for it." if fit.is_convex else "It may need more units."
    return (
        f"The loss has {'converged to' if has_converged else 'leveled off at'} "
        f"{_format_loss(analysis.run.value)}, with {format_score(analysis.training)}. Nearby rows "
        f"have similar errors, so a pattern is left unlearned. {reason}"
    )


def _describe_vanishing(analysis: TrainingAnalysis) -> str:
    model = analysis.fit.model
    change = analysis.compute_change(model.layers[0].indices)
    if not analysis.final_gain:
        return f"No gradient reaches the first layer. {_describe_standstill(analysis)}"
    effect = "so the first layer learns very slowly"
    if change < 0.1:
        effect = f"so the first layer's weights changed by only {format_number(100 * change, 2)}%"
    return (
        f"On its way back through {format_count(len(model.hidden), 'hidden layer')}, the gradient "
        f"shrinks by a factor of {format_number(1 / analysis.final_gain, 2)}, {effect}. "
        f"{_describe_standstill(analysis)}"
    )


def _describe_explosion(analysis: TrainingAnalysis) -> str:
    run, norms = analysis.run, analysis.run.trajectory.gradient_norms
    ending = _describe_standstill(analysis)
    if run.is_non_finite:
        ending = f"The numbers overflowed at step {run.trajectory.steps:,}."
    if analysis.is_gradient_amplified:
        layers = format_count(len(analysis.fit.model.hidden), "hidden layer")
        return (
            f"The initial weights are so large that the gradient grows by a factor of "
            f"{format_number(analysis.initial_gain, 2)} on its way back through {layers}, to a "
            f"norm of {format_number(norms[0], 2)}. {ending}"
        )
    peak = norms[np.isfinite(norms)].max()
    growth = f"to {format_number(peak, 2)}" if peak > norms[0] else "beyond any number"
    return (
        f"The gradient's norm grew from {format_number(norms[0], 2)} {growth}: a long step "
        f"enlarges the weights, and they enlarge the next gradient. {ending}"
    )


def _describe_dead_units(analysis: TrainingAnalysis) -> str:
    layers = analysis.layers
    index = int(np.argmax([layer.dead_fraction for layer in layers]))
    count, initial_count = (
        int(each[index].dead.sum()) for each in (layers, analysis.initial_layers)
    )
    origin = f"{initial_count or 'None'} {'was' if initial_count < 2 else 'were'} dead at the start"
    if initial_count >= count:
        origin = "That was so from the start"
    elif analysis.has_gradient_exploded:
        peak = format_number(analysis.run.gradient_norms.max(), 2)
        origin = f"An exploding gradient, with a norm of {peak}, came first"
    return (
        f"{_count_units(analysis, index, count)} dead: the output is 0 for every row, so there is "
        f"no gradient to learn from. {origin}. {_describe_standstill(analysis)}"
    )


def _describe_saturation(analysis: TrainingAnalysis) -> str:
    index = int(np.argmax([layer.saturated_fraction for layer in analysis.layers]))
    count = int(analysis.layers[index].saturated.sum())
    origin = "Training made it so, as long steps do"
    if has_saturated_layer(analysis.initial_layers):
        origin = "The inputs or the initial weights are too large"
    return (
        f"{_count_units(analysis, index, count)} saturated: for nearly every row the activation is "
        f"on its flat part, so almost no gradient passes. {origin}. "
        f"{_describe_standstill(analysis)}"
    )


def _count_units(analysis: TrainingAnalysis, index: int, count: int) -> str:
    """Return the subject and verb of a sentence, such as "In layer 2, 5 of the 8 units are"."""
    widths = analysis.fit.model.hidden
    units = f"{count:,} of the {widths[index]:,} {'hidden units' if len(widths) == 1 else 'units'}"
    if widths[index] == 1:
        units = "the only hidden unit" if len(widths) == 1 else "the only unit"
    subject = units[0].upper() + units[1:] if len(widths) == 1 else f"In layer {index + 1}, {units}"
    return f"{subject} {'is' if count == 1 else 'are'}"


def _describe_symmetry(analysis: TrainingAnalysis) -> str:
    widths, indexes = analysis.fit.model.hidden, analysis.symmetric_layers
    units = f"The {widths[0]} hidden units"
    if len(widths) > 1:
        is_every = len(indexes) == len(widths)
        units = f"The units of {'each hidden layer' if is_every else f'layer {indexes[0] + 1}'}"
    return (
        f"{units} start with identical weights, so they get identical gradients and stay "
        f"identical. Random initial weights break the symmetry. {_describe_standstill(analysis)}"
    )
