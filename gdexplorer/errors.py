"""`InputError`, the exception for invalid input from a user."""

from collections.abc import Iterable
from difflib import get_close_matches

_MAX_LISTED_NAMES = 30


class InputError(ValueError):
    """Invalid input. The message names the cause, and `field` names the setting that holds it."""

    def __init__(self, message: str, field: str = "") -> None:
        super().__init__(message)
        self.field = field


def make_unknown_name_error(
    kind: str, name: str, known_names: Iterable[str], field: str = ""
) -> InputError:
    """Return the error for an unknown `name`, with the closest of `known_names` or a list."""
    by_key = {each.casefold(): each for each in known_names}
    closest = get_close_matches(name.casefold(), by_key, n=1)
    choices = ", ".join(list(by_key.values())[:_MAX_LISTED_NAMES])
    choices += ", …" * (len(by_key) > _MAX_LISTED_NAMES)
    hint = f"Did you mean “{by_key[closest[0]]}”?" if closest else f"Choose from: {choices}."
    return InputError(f"There is no {kind} “{name}”. {hint}", field)
