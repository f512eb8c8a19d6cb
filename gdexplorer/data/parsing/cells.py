"""Classification and parsing of a single cell: a number, text or a missing value."""

import re
import unicodedata
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

MISSING_MARKERS = frozenset(
    {"", "?", ".", ":", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "null", "\\n", "#n/a", "#nv"}
    | {"#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
# In a text column, these are ordinary labels.
NUMERIC_MISSING_MARKERS = frozenset({"-", "--", "---", "–", "—", "..", "none", "nil", "missing"})
AMBIGUOUS_NUMBER_PATTERN = r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}"  # 1.234 or 1,234
OPPOSITE_SEPARATOR = {".": ",", ",": "."}

_INVISIBLE_CHARACTERS = re.compile(r"\x1b\[[0-9;]*m|[\x00\x1a\u200b\u200e\u200f\ufeff]")
_TO_ASCII_PUNCTUATION = str.maketrans("−–‐‑’", "----'")
_CURRENCY = r"[$€£¥₹₩₽]|R\$|US\$|USD|EUR|GBP|CHF"
_UNITS = r"%|°[CF]?|[kcmμ]?m|[km]?g|m?s|min|h|lbs?|ft|m?[lL]|kr|zł"
_NUMBER = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<currency>{_CURRENCY})? ?(?P<inner_sign>-?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,]|[ '][0-9])*)(?P<exponent>[eE][-+]?[0-9]+|D[-+][0-9]+)?"
    rf" ?(?P<unit>{_CURRENCY}|{_UNITS})?"
)
_UNGROUPED_DIGITS = re.compile(r"[0-9]*([.,]?)[0-9]*")
_GROUPED_DIGITS = re.compile(  # groups of three, or of two as in India
    r"[1-9][0-9]{0,2}(?P<group>[., '])(?:[0-9]{3}(?P=group)|(?<=,)[0-9]{2},)*[0-9]{3}"
    r"(?:(?!(?P=group))(?P<decimal>[.,])[0-9]+)?"
)


class CellKind(Enum):
    """What a cell holds."""

    MISSING = auto()
    NUMBER = auto()
    TEXT = auto()


class ParsedNumber(NamedTuple):
    """A number, with what its spelling reveals about the column's format.

    Attributes
    ----------
    decimal_separator
        The decimal separator that the spelling implies, or "".
    is_ambiguous
        True for 1,234 and 1.234. `value` then treats the separator as a decimal one.
    is_grouped
        Whether the digits certainly have thousands separators.
    """

    value: float
    decimal_separator: str = ""
    is_ambiguous: bool = False
    is_grouped: bool = False
    unit: str = ""


def normalize_whitespace(cell: str) -> str:
    """Return `cell` in NFC form, with whitespace collapsed and invisible characters removed."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE_CHARACTERS.sub("", cell)).split())


def quote_cell(cell: str) -> str:
    """Return `cell` in quotation marks, truncated for use in a message."""
    text = normalize_whitespace(cell[:200])
    return f"“{text[:40]}…”" if len(text) > 40 else f"“{text}”"


def classify_cell(cell: str) -> CellKind:
    """Return whether `cell` is a number, text or a missing value."""
    if len(cell) < 200:
        return _classify_short_cell(cell)
    return CellKind.TEXT if cell.strip() else CellKind.MISSING


@lru_cache(maxsize=4096)
def _classify_short_cell(cell: str) -> CellKind:
    text = normalize_whitespace(cell)
    if text.casefold() in MISSING_MARKERS or text.casefold() in NUMERIC_MISSING_MARKERS:
        return CellKind.MISSING
    return CellKind.NUMBER if parse_number(text) else CellKind.TEXT


def parse_number(text: str) -> ParsedNumber | None:
    """Parse a cell that has been through `normalize_whitespace`; return None if not a number."""
    if not text.isascii():
        if re.search("[²³¹⁰-₉¼-¾]", text):  # NFKC would convert 10² to 102
            return None
        text = unicodedata.normalize("NFKC", text).translate(_TO_ASCII_PUNCTUATION)
    if text.startswith("(") and text.endswith(")"):  # accounting notation for a negative number
        text = "-" + text[1:-1]
    if text.lstrip("+-").casefold() in ("inf", "infinity", "∞"):
        return ParsedNumber(float("inf"))
    match = _NUMBER.fullmatch(text) if len(text) < 400 else None
    if not match or (match["sign"] and match["inner_sign"]):
        return None
    sign, digits = match["sign"] or match["inner_sign"], match["digits"]
    exponent = (match["exponent"] or "").replace("D", "e")
    unit = match["unit"] or match["currency"] or ""
    if ungrouped := _UNGROUPED_DIGITS.fullmatch(digits):
        is_ambiguous = not exponent and bool(re.fullmatch(AMBIGUOUS_NUMBER_PATTERN, digits))
        value = float(sign + digits.replace(",", ".") + exponent)
        return ParsedNumber(value, ungrouped[1], is_ambiguous, unit=unit)
    if grouped := _GROUPED_DIGITS.fullmatch(digits):
        value = float(sign + digits.replace(grouped["group"], "").replace(",", ".") + exponent)
        separator = grouped["decimal"] or OPPOSITE_SEPARATOR.get(grouped["group"], "")
        return ParsedNumber(value, separator, is_grouped=True, unit=unit)
    return None
