"""The outcomes of a run, and the causes of each."""

from enum import StrEnum, auto


class Outcome(StrEnum):
    """How a run ended. The values are the strings that users see."""

    CONVERGED = "converged"
    UNFINISHED = "unfinished"
    DIVERGED = "diverged"
    UNDEFINED = "undefined"
    STATIONARY = "stationary"
    OSCILLATING = "oscillating"
    NO_OPTIMUM = "no-optimum"

    def __repr__(self) -> str:
        return repr(self.value)


OUTCOME_TITLES = {
    Outcome.CONVERGED: "Converged",
    Outcome.UNFINISHED: "Not there yet",
    Outcome.DIVERGED: "Diverged",
    Outcome.UNDEFINED: "Undefined",
    Outcome.STATIONARY: "Stuck",
    Outcome.OSCILLATING: "Oscillating",
    Outcome.NO_OPTIMUM: "No optimum",
}


class Cause(StrEnum):
    """Why a run ended as it did. Each cause belongs to one `Outcome`."""

    MINIMUM = auto()
    KINK = auto()  # a minimum where the gradient jumps
    VALLEY = auto()  # one of a line of equal minima
    FLAT_MINIMUM = auto()  # a flat region of minima, or the objective's lower bound
    NOISE_DECAYED = auto()  # a stochastic run whose schedule let it stop beside a minimum
    MINIMUM_DESPITE_WRONG_GRADIENT = auto()

    NO_STEPS = auto()
    ITERATION_LIMIT = auto()
    ZIGZAG = auto()
    MOMENTUM_OVERSHOOT = auto()
    WORSE_THAN_START = auto()
    NEAR_INFLECTION = auto()
    DOMAIN_BOUNDARY = auto()
    STEP_TOO_SMALL = auto()
    STALLED = auto()
    LOOSE_TOLERANCE = auto()
    SCHEDULE_DECAYED = auto()
    WEIGHT_DECAY = auto()
    SINGULAR_HESSIAN = auto()
    LINE_SEARCH_FAILED = auto()
    RULE_STOPPED = auto()  # a custom rule leaves x unchanged where the gradient is large
    WRONG_GRADIENT = auto()
    EARLY_STOPPED = auto()

    OVERSHOOT = auto()
    ASCENT = auto()
    DIVERGED_WITH_WRONG_GRADIENT = auto()

    UNDEFINED_START = auto()
    LEFT_DOMAIN = auto()
    UNDEFINED_UPDATE = auto()
    INTERMEDIATE_OVERFLOW = auto()

    SADDLE = auto()
    INFLECTION = auto()
    MAXIMUM = auto()
    PLATEAU = auto()
    SATURATION = auto()  # parameters of a custom model no longer affect its predictions
    PIECEWISE_CONSTANT = auto()
    SYMMETRY = auto()
    DEAD_UNITS = auto()
    INDISTINGUISHABLE_ROWS = auto()

    CYCLE = auto()
    APERIODIC_OSCILLATION = auto()
    NOISE = auto()

    UNBOUNDED_BELOW = auto()
    INFIMUM_NOT_ATTAINED = auto()
    POLE = auto()
    SEPARABLE = auto()
    QUASI_SEPARABLE = auto()
    SEPARATED = auto()  # the final point already classifies every row correctly

    @property
    def outcome(self) -> Outcome:
        """The outcome that this cause explains."""
        match self:
            case (
                Cause.MINIMUM | Cause.KINK | Cause.VALLEY | Cause.FLAT_MINIMUM
                | Cause.NOISE_DECAYED | Cause.MINIMUM_DESPITE_WRONG_GRADIENT
            ):  # fmt: skip
                return Outcome.CONVERGED
            case (
                Cause.NO_STEPS | Cause.ITERATION_LIMIT | Cause.ZIGZAG | Cause.MOMENTUM_OVERSHOOT
                | Cause.WORSE_THAN_START | Cause.NEAR_INFLECTION | Cause.DOMAIN_BOUNDARY
                | Cause.STEP_TOO_SMALL | Cause.STALLED | Cause.LOOSE_TOLERANCE
                | Cause.SCHEDULE_DECAYED | Cause.WEIGHT_DECAY | Cause.SINGULAR_HESSIAN
                | Cause.LINE_SEARCH_FAILED | Cause.RULE_STOPPED | Cause.WRONG_GRADIENT
                | Cause.EARLY_STOPPED
            ):  # fmt: skip
                return Outcome.UNFINISHED
            case Cause.OVERSHOOT | Cause.ASCENT | Cause.DIVERGED_WITH_WRONG_GRADIENT:
                return Outcome.DIVERGED
            case (
                Cause.UNDEFINED_START | Cause.LEFT_DOMAIN | Cause.UNDEFINED_UPDATE
                | Cause.INTERMEDIATE_OVERFLOW
            ):  # fmt: skip
                return Outcome.UNDEFINED
            case (
                Cause.SADDLE | Cause.INFLECTION | Cause.MAXIMUM | Cause.PLATEAU | Cause.SATURATION
                | Cause.PIECEWISE_CONSTANT | Cause.SYMMETRY | Cause.DEAD_UNITS
                | Cause.INDISTINGUISHABLE_ROWS
            ):  # fmt: skip
                return Outcome.STATIONARY
            case Cause.CYCLE | Cause.APERIODIC_OSCILLATION | Cause.NOISE:
                return Outcome.OSCILLATING
            case (
                Cause.UNBOUNDED_BELOW | Cause.INFIMUM_NOT_ATTAINED | Cause.POLE | Cause.SEPARABLE
                | Cause.QUASI_SEPARABLE | Cause.SEPARATED
            ):  # fmt: skip
                return Outcome.NO_OPTIMUM
