"""The syntax and canonical spelling of names: `theta_0`, `theta[0]` and `θ₀` are all θ0."""

import re
import unicodedata

_GREEK_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho "
    "sigma tau upsilon phi chi psi omega"
)
GREEK_LETTERS = dict(zip(_GREEK_NAMES.split(), "αβγδεζηθικλμνξοπρστυφχψω", strict=True))
GREEK_LETTERS |= {name.capitalize(): letter.upper() for name, letter in GREEK_LETTERS.items()}

SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁽⁾ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻᵝᵞᵟᶿ"
_LETTER = rf"[^\W\d_{SUPERSCRIPTS}₀-₉¼-¾⅐-⅞]"
WORD = rf"{_LETTER}(?:{_LETTER}|_\{{[A-Za-zΑ-ω0-9]+\}}|[0-9₀-₉_\u0302])*(?:\[ *[0-9]+ *\])?"


def normalize_spelling(word: str) -> str:
    """Unify the ways of writing subscripts, hats, and look-alike letters such as µ and μ."""
    word = word.replace("ŷ", "y_hat").replace("\N{COMBINING CIRCUMFLEX ACCENT}", "_hat")
    word = re.sub("[ₐ-ₜᵢ-ᵥⱼ]+", r"_\g<0>", word)
    word = re.sub(r"[\s\[\]{}]", "", unicodedata.normalize("NFKC", word))
    return re.sub(r"_(?=[0-9])", "", word)


def canonicalize_name(name: str) -> str:
    """Normalize the spelling, and replace a leading Greek letter's name by the letter."""
    normalized = normalize_spelling(name)
    return re.sub(r"^[A-Za-z]+", lambda stem: GREEK_LETTERS.get(stem[0], stem[0]), normalized)


def get_natural_sort_key(name: str) -> tuple[list[str | int], str]:
    """Return a sort key that puts x2 before x10."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def make_feature_names(count: int) -> tuple[str, ...]:
    """Return ("x",) for one feature, and ("x1", "x2", …) for several."""
    return ("x",) if count == 1 else tuple(f"x{index}" for index in range(1, count + 1))
