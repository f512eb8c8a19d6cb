"""A lesson that is being written: TOML text that can be edited without losing its comments.

tomlkit attaches a comment above a heading to the table before it, so moving a page there would
leave the comment behind. A draft is therefore a list of text sections, each with the comment
above it, and tomlkit edits one section at a time.
"""

import re
import tomllib
from collections.abc import Mapping, MutableMapping
from dataclasses import dataclass
from functools import cached_property

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Item, Table

from gdexplorer.errors import InputError
from gdexplorer.lessons.file import FORMAT_VERSION, parse_lesson_toml

Values = Mapping[str, object]

_HEADING = re.compile(r"""\s*(?P<brackets>\[\[?)\s*["']?(?P<root>[\w-]+)["']?\s*(?P<next>[.\]])""")
_LINE_WIDTH = 96
_PROSE_KEYS = ("say", "ask", "explain", "hint")


@dataclass(frozen=True)
class _Section:
    """The lines of one top-level table, such as a page. `root` is empty before the first."""

    root: str
    text: str

    @cached_property
    def values(self) -> Values:
        value = tomllib.loads(self.text)
        table: object = value[self.root] if self.root else value
        table = table[0] if isinstance(table, list) else table
        assert isinstance(table, dict)
        return table

    def with_values(self, changes: Values) -> "_Section":
        document = tomlkit.parse(self.text.rstrip() + "\n")
        table = document[self.root] if self.root else document
        table = table[0] if isinstance(table, list) else table
        assert isinstance(table, MutableMapping)
        _update_table(table, self.values, changes)
        return _Section(self.root, document.as_string().rstrip() + "\n\n")


@dataclass(frozen=True)
class Draft:
    """An immutable draft, which may have mistakes. Its challenge counts as its last page."""

    _sections: tuple[_Section, ...] = (
        _Section("", f'format = {FORMAT_VERSION}\ntitle = "My lesson"\n\n'),
    )

    @classmethod
    def from_source(cls, source: str, file_name: str) -> "Draft":
        """Return the draft of a lesson's text, or raise InputError if it is not a lesson's TOML."""
        document = parse_lesson_toml(source, file_name)
        draft = cls(_split_sections(source))
        expected = document.get("page", []), document.get("challenge"), document.get("scene", {})
        pages = draft.pages
        challenge = pages.pop() if draft.has_challenge else None
        if repr((pages, challenge, draft.common_scene)) != repr(
            expected
        ):  # nan differs from itself
            raise InputError(
                f"To edit “{file_name}” here, keep each page together under a [[page]] heading, "
                "and the challenge under [challenge]."
            )
        return draft

    @property
    def source(self) -> str:
        """The TOML text."""
        return "".join(section.text for section in self._sections).rstrip() + "\n"

    @property
    def header(self) -> Values:
        """The keys before the first heading, such as `title`."""
        return self._sections[0].values

    @property
    def common_scene(self) -> object:
        """The settings that all pages have in common."""
        scenes = (section.values for section in self._sections if section.root == "scene")
        return next(scenes, self.header.get("scene", {}))

    @property
    def pages(self) -> list[Values]:
        """The keys of each page."""
        return [self._sections[index].values for index in self._page_indexes]

    @property
    def has_challenge(self) -> bool:
        """Whether the last of `pages` is a challenge."""
        return any(section.root == "challenge" for section in self._sections)

    def is_challenge(self, page_index: int) -> bool:
        """Return whether the page at `page_index` is the challenge."""
        return self.has_challenge and page_index == len(self._page_indexes) - 1

    def with_values(self, page_index: int | None, changes: Values) -> "Draft":
        """Set keys of a page, or of the header if `page_index` is None. None deletes a key."""
        index = 0 if page_index is None else self._page_indexes[page_index]
        return self._splice(index, index + 1, self._sections[index].with_values(changes))

    def with_common_scene(self, settings: Values) -> "Draft":
        """Add the `[scene]` table to a draft that has none."""
        return self._splice(1, 1, _Section("scene", "[scene]\n").with_values(settings))

    def with_page(self, page_index: int, values: Values) -> "Draft":
        """Insert a page at `page_index`, which must not be after the challenge."""
        index = (*self._page_indexes, len(self._sections))[page_index]
        return self._splice(index, index, _Section("page", "[[page]]\n").with_values(values))

    def with_challenge(self, values: Values) -> "Draft":
        """Add the challenge to a draft that has none."""
        end = len(self._sections)
        return self._splice(end, end, _Section("challenge", "[challenge]\n").with_values(values))

    def without_page(self, page_index: int) -> "Draft":
        """Delete a page, with its comments."""
        index = self._page_indexes[page_index]
        return self._splice(index, index + 1)

    def with_pages_swapped(self, first_index: int, second_index: int) -> "Draft":
        """Exchange two pages, with their comments."""
        first, second = (self._page_indexes[index] for index in (first_index, second_index))
        draft = self._splice(first, first + 1, self._sections[second])
        return draft._splice(second, second + 1, self._sections[first])

    @cached_property
    def _page_indexes(self) -> list[int]:
        roots = [section.root for section in self._sections]
        return [i for root in ("page", "challenge") for i, each in enumerate(roots) if each == root]

    def _splice(self, start: int, end: int, *sections: _Section) -> "Draft":
        return Draft((*self._sections[:start], *sections, *self._sections[end:]))


def _split_sections(source: str) -> tuple[_Section, ...]:
    sections: list[_Section] = []
    root, lines = "", list[str]()
    for line in f"{source.rstrip()}\n\n".split("\n")[:-1]:
        heading = _HEADING.match(line)
        is_page = heading and heading["brackets"] == "[[" and heading["next"] == "]"
        if heading and (is_page or heading["root"] != root):
            end = len(lines)
            while end and lines[end - 1].lstrip().startswith("#"):
                end -= 1
            if _is_complete_toml(text := "".join(lines[:end])):  # not inside a string or an array
                sections.append(_Section(root, text))
                root, lines = heading["root"], lines[end:]
        lines.append(line + "\n")
    return (*sections, _Section(root, "".join(lines)))


def _is_complete_toml(text: str) -> bool:
    try:
        tomllib.loads(text)
    except ValueError:
        return False
    return True


def _update_table(table: MutableMapping[str, object], old: Values, changes: Values) -> None:
    """Rewrite only the keys that change, so that the others keep their comments."""
    for key, value in changes.items():
        item, old_value = table.get(key), old.get(key)
        if repr(value) == repr(old_value):
            continue
        if value is None:
            del table[key]
        elif isinstance(item, Table) and isinstance(value, dict) and isinstance(old_value, dict):
            _update_table(item, old_value, dict.fromkeys(old_value) | value)
        else:
            table[key] = _make_item(key, value)


def _make_item(key: str, value: object) -> Item:
    """Return `value` on one line if it is short, and otherwise in TOML's forms for long values."""
    if isinstance(value, str):
        return _make_string(value, is_prose=key in _PROSE_KEYS)
    text = _format_inline(value)
    if len(key) + len(text) > _LINE_WIDTH and isinstance(value, dict):
        table = tomlkit.table()
        _update_table(table, {}, value)
        return table
    if len(key) + len(text) > _LINE_WIDTH and isinstance(value, list):
        text = _format_long_list(value)
    return tomlkit.value(text)


def _format_long_list(values: list[object]) -> str:
    lines = [""]
    for value in values:
        text = _format_inline(value, wraps_lists=True) + ","
        if lines[-1] and (isinstance(value, dict) or len(lines[-1] + text) > _LINE_WIDTH - 4):
            lines.append("")
        lines[-1] += f" {text}" if lines[-1] else text
    return "\n".join(["[", *lines]).replace("\n", "\n    ") + "\n]"


def _format_inline(value: object, wraps_lists: bool = False) -> str:
    if isinstance(value, dict):
        pairs = (
            f"{tomlkit.key(k).as_string()} = {_format_inline(v, wraps_lists)}"
            for k, v in value.items()
        )
        return f"{{ {', '.join(pairs)} }}" if value else "{}"
    if isinstance(value, list):
        text = f"[{', '.join(map(_format_inline, value))}]"
        return _format_long_list(value) if wraps_lists and len(text) > _LINE_WIDTH else text
    if isinstance(value, str):
        return _make_string(value, is_prose=False).as_string()
    return tomlkit.item(value).as_string()


def _make_string(text: str, is_prose: bool) -> Item:
    """Prefer single quotes for prose and LaTeX, since they need no escaped backslashes."""
    text = text.encode(errors="replace").decode()
    is_multiline = is_prose and ("\n" in text or "'" in text)
    try:
        if is_multiline:
            tomlkit.string(text, literal=True, multiline=True)  # raises if it needs escapes
            return tomlkit.value(f"'''\n{text}\n'''")
        return tomlkit.string(text, literal=is_prose or "\\" in text)
    except TOMLKitError:
        return tomlkit.string(text)
