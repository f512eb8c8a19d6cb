"""Mistakes that are named from a traced call: broadcasting, truncation, overflow, accumulation."""

import numpy as np

from gdexplorer.homework.code.observation import Location, Observation
from gdexplorer.homework.code.program import StudentCodeError
from gdexplorer.homework.result import CheckResult, Mistake
from gdexplorer.problems.callables import is_domain_error

_STABLE_EXP = (
    "For a sigmoid, the stable form is 0.5 * (1 + np.tanh(z / 2)), or scipy.special.expit(z); for "
    "log(1 + exp(z)) it is np.logaddexp(0, z); and a softmax should subtract the largest z first."
)
_STABLE_LOG = (
    "A probability has rounded to 0 or 1. The stable form of the log loss uses the logit z: "
    "np.logaddexp(0, z) - y * z."
)
INTEGER_ADVICE = "Create it with floats, as in np.zeros(n) or np.array(start, dtype=float)."


def make_result(mistake: Mistake, explanation: str, location: Location | None) -> CheckResult:
    """Return a result with one mistake, which was found at `location`."""
    return CheckResult([mistake], explanation, line=location.line if location else None)


def explain_broadcast(observation: Observation) -> CheckResult | None:
    """Name the first outer broadcast in a call whose result is wrong."""
    if not observation.broadcasts:
        return None
    broadcast = observation.broadcasts[0]
    explanation = (
        f"The shapes do not match: {broadcast}. Give both the same shape first, with ravel() or "
        "reshape(-1, 1)."
    )
    return make_result(Mistake.SHAPE, explanation, broadcast.location)


def explain_truncation(observation: Observation, values: np.ndarray) -> CheckResult | None:
    """Name an integer array if `values`, which should have fractions, are all whole numbers."""
    if not np.array_equal(values, np.trunc(values)):
        return None
    if location := observation.find_store(
        lambda store: store.is_integer_array and np.isin(store.value.size, _list_sizes(values))
    ):
        explanation = f"The array from {location} holds integers, so what is stored in it is "
        return make_result(
            Mistake.INTEGER_DTYPE, f"{explanation}truncated. {INTEGER_ADVICE}", location
        )
    if location := observation.find_instruction("//"):
        explanation = f"The integer division on {location} truncates its result. Use / for //."
        return make_result(Mistake.INTEGER_DTYPE, explanation, location)
    return None


def explain_overflow(observation: Observation) -> CheckResult | None:
    """Name the overflow or the log(0) in a call whose result is not finite."""
    for kind, location in observation.float_errors:
        if kind == "divide by zero" and observation.has_name(location, "log"):
            explanation = f"It takes log(0) on {location}. {_STABLE_LOG}"
            return make_result(Mistake.OVERFLOW, explanation, location)
    for kind, location in observation.float_errors:
        if kind == "overflow" and observation.has_name(location, "exp"):
            explanation = f"exp overflows on {location}. {_STABLE_EXP}"
            return make_result(Mistake.OVERFLOW, explanation, location)
    return None


def explain_accumulation(observation: Observation, evidence: str) -> CheckResult:
    """Name gradients that add up, as `evidence` says, at the line that adds them."""
    if location := observation.find_instruction("backward"):
        advice = (
            f"backward() on {location} adds to .grad, so clear it before each step with "
            "optimizer.zero_grad() or w.grad.zero_()."
        )
    else:
        location = observation.find_instruction("+=")
        advice = f"Reset the sum{f' on {location}' if location else ''} to zero before each step."
    explanation = f"The gradients accumulate: {evidence}. {advice}"
    return make_result(Mistake.ACCUMULATED_GRADIENT, explanation, location)


def explain_failure(failure: StudentCodeError, observation: Observation) -> CheckResult:
    """Grade a function that raised or returned the wrong kind of value, naming any known cause."""
    error = failure.error
    if error and "Cannot cast ufunc" in str(error) and "int" in str(error):
        explanation = (
            f"An array of integers is updated in place on {failure.location}, and it cannot hold "
            f"floats. {INTEGER_ADVICE}"
        )
        return make_result(Mistake.INTEGER_DTYPE, explanation, failure.location)
    result = explain_overflow(observation) if error and is_domain_error(error) else None
    if result is not None or (result := explain_broadcast(observation)) is not None:
        return result
    line = failure.location.line if failure.location else None
    return CheckResult([Mistake.OTHER], str(failure), is_readable=False, line=line)


def _list_sizes(values: np.ndarray) -> list[int]:
    """Return the sizes of an array of all the parameters, and of one without the bias."""
    return [values.shape[-1], values.shape[-1] - 1]
