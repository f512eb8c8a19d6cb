"""A run's arrays together with its display attributes, in the form that plots take."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class StyledTrajectory:
    """A run to draw. `style` selects its color and marker; −1 is the gray of a pinned run."""

    label: str
    style: int
    points: np.ndarray  # (iterate, variable)
    losses: np.ndarray
    gradient_norms: np.ndarray
    highlighted: bool = False
    faded: bool = False
    exact_interval: int = 1  # values between its multiples may be interpolated, except the last

    def is_equivalent(self, other: "StyledTrajectory") -> bool:
        """Return whether `other` has the very same arrays, and equal attributes."""
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return all(a is b or (isinstance(a, str | int) and a == b) for a, b in pairs)
