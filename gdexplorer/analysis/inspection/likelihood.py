"""The likelihood of a classifier, kept as a logarithm so that it cannot underflow."""

import math
from dataclasses import dataclass

import numpy as np

from gdexplorer.analysis.inspection.loss_summary import summarize_loss
from gdexplorer.number_text import format_number, format_power_of_ten
from gdexplorer.problems.fit import Fit
from gdexplorer.problems.losses import LOSSES, Loss

_MIN_NORMAL_EXPONENT = -300  # a float holds 10 to this power at full precision
_MIN_EXPONENT_WITH_MANTISSA = -1e9  # below it, the logarithm's rounding error spoils the mantissa


@dataclass(frozen=True)
class Likelihood:
    """The likelihood of `row_count` rows, which equals `base ** -negative_log`."""

    base: float
    negative_log: float
    row_count: int

    @property
    def mean(self) -> float:
        """The negative log-likelihood per row, which is the log loss."""
        return self.negative_log / self.row_count

    @property
    def log10(self) -> float:
        """The logarithm of the likelihood in base 10."""
        return -self.negative_log * math.log10(self.base)

    @property
    def text(self) -> str:
        """The likelihood to three significant digits, however small it is."""
        exponent = self.log10
        if not math.isfinite(exponent) or exponent > _MIN_NORMAL_EXPONENT:
            return format_number(10**exponent, 3)
        if exponent < _MIN_EXPONENT_WITH_MANTISSA:
            return f"10^({format_number(exponent, 2)})"
        mantissa, _, carry = f"{10 ** (exponent % 1):.2e}".partition("e")
        return f"{mantissa}×{format_power_of_ten(math.floor(exponent) + int(carry))}"


def get_log_loss(loss: Loss) -> Loss:
    """Return `loss` if it is a log loss, and otherwise the log loss in base e."""
    return loss if loss.is_log_loss else LOSSES["log-loss"]


def compute_likelihood(fit: Fit, point: np.ndarray) -> Likelihood:
    """Return the product, over the training rows, of the probability of each row's true class."""
    loss = get_log_loss(fit.loss)
    assert loss.log_base is not None
    return Likelihood(loss.log_base, summarize_loss(fit, loss, point).total, fit.row_count)
