"""The registry of built-in landscapes, loaded from resources/landscapes.toml."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal

from gdexplorer.errors import InputError, make_unknown_name_error
from gdexplorer.formula.names import GREEK_LETTERS
from gdexplorer.paths import get_resource_path


@dataclass(frozen=True)
class KnownPoint:
    """A critical point of a landscape. The kind "minimum" means a global minimum."""

    kind: Literal["minimum", "local minimum", "maximum", "saddle"]
    coordinates: tuple[float, ...]


@dataclass(frozen=True)
class Landscape:
    """A named formula, with the view and the settings at which plain descent shows its lesson."""

    name: str
    title: str
    formula: str
    teaches: str
    group: str
    view: tuple[tuple[float, float], ...]
    start: tuple[float, ...]
    step_size: float
    iterations: int
    points: tuple[KnownPoint, ...]
    maximize: bool = False


def _load_landscapes() -> Iterator[Landscape]:
    entries = tomllib.loads(get_resource_path("landscapes.toml").read_text(encoding="utf-8"))
    for name, entry in entries.items():
        yield Landscape(
            name,
            title=entry["title"],
            formula=entry["formula"],
            teaches=entry["teaches"],
            group=entry["group"],
            view=tuple((float(low), float(high)) for low, high in entry["view"]),
            start=tuple(map(float, entry["start"])),
            step_size=entry["step_size"],
            iterations=entry["iterations"],
            points=tuple(
                KnownPoint(kind, tuple(map(float, point)))
                for kind, points in entry.get("points", {}).items()
                for point in points
            ),
            maximize=entry.get("maximize", False),
        )


LANDSCAPES = {landscape.name: landscape for landscape in _load_landscapes()}


def find_landscape(text: str) -> Landscape | None:
    """Return the landscape with this name or title, or None if `text` is meant as a formula.

    Raises
    ------
    InputError
        If `text` looks like a misspelled name.
    """
    words = re.split(r"[-–_\s]+", text.strip().casefold())
    name = "-".join(words)
    if name in LANDSCAPES:
        return LANDSCAPES[name]
    if all(map(str.isalpha, words)) and _looks_like_name(name, text):
        raise make_unknown_name_error("landscape", text.strip()[:40], LANDSCAPES, "function")
    return None


def _looks_like_name(name: str, text: str) -> bool:
    """Return True for `rosenbrok` and `two valeys`, and False for `x-y`, `theta` and `sinx`."""
    from gdexplorer.formula.parse import parse_formula  # the first paint needs no parser

    if len(name) < 4 or name in GREEK_LETTERS:
        return False
    if get_close_matches(name, LANDSCAPES, cutoff=0.8):
        return True
    try:
        return parse_formula(text).tree.op == "name"
    except InputError:  # the parser's own message is more specific
        return False
