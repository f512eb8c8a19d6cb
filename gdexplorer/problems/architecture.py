"""The widths of a network's hidden layers: their defaults, limits and text form."""

import re
from collections.abc import Iterable

from gdexplorer.errors import InputError
from gdexplorer.ranges import Range

DEFAULT_HIDDEN, DEFAULT_ACTIVATION = (8,), "tanh"
MAX_HIDDEN_LAYERS = 12
MAX_PARAMETERS = 100_000

_WIDTH_RANGE = Range("The number of hidden units", "an integer, 1 or more", 1, 1e12, True)


def check_hidden(hidden: object) -> tuple[int, ...]:
    """Return one width, or a sequence of widths, as a tuple, or raise `InputError`."""
    if isinstance(hidden, str) or not isinstance(hidden, Iterable):
        return check_hidden([hidden])
    widths = list(hidden)
    if not 1 <= len(widths) <= MAX_HIDDEN_LAYERS:
        raise InputError(
            f"A network needs from 1 hidden layer to the limit of {MAX_HIDDEN_LAYERS}, "
            f"not {len(widths):,}.",
            "hidden",
        )
    return tuple(int(_WIDTH_RANGE.check(width, "hidden")) for width in widths)


def parse_hidden(text: str) -> tuple[int, ...]:
    """Parse widths such as `8,8,4` or `(8, 8, 4)`, or raise `InputError`."""
    parts = re.split(r"\s*[,;]\s*|\s+", text.strip("()[], "))
    for part in parts:
        if not re.fullmatch(r"[1-9][0-9]{0,11}(\.0*)?", part):
            raise _WIDTH_RANGE.make_error(f"“{part[:40]}”", "hidden")
    return check_hidden(map(float, parts))


def format_hidden(hidden: Iterable[int]) -> str:
    """Return the text that `parse_hidden` reads."""
    return ", ".join(map(str, hidden))
