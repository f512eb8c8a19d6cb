"""The base of the file schemas, and validation errors that name the key and the expected value.

msgspec decides whether a document is valid. Its messages use Python's type names and omit the keys
of mappings, so `decode_record` locates the invalid value itself in order to describe it.
"""

import re
from collections.abc import Collection, Iterator
from types import NoneType, UnionType
from typing import Annotated, ClassVar, Literal, TypeAlias, TypeVar, Union, get_args, get_origin

import msgspec
from msgspec import Meta, Struct, UnsetType

from gdexplorer.errors import InputError, make_unknown_name_error

_T = TypeVar("_T")
Omittable: TypeAlias = _T | UnsetType  # UNSET marks an omitted key, as distinct from null

_TYPE_NAMES = {
    str: "text in quotes",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    list: "a list",
    dict: "a group of settings",
}
_MAX_QUOTED_LENGTH = 40


class Record(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """A JSON object or TOML table, whose field names are the stored keys.

    In a field's `Meta`, `description` completes the message "“key” …" for a value out of range.
    """

    error_prefix: ClassVar[str] = ""  # {number} is the record's position in its list, from 1


RecordT = TypeVar("RecordT", bound=Record)


def restrict_to(names: Collection[str]) -> Meta:
    """Return the constraint that a string is one of `names`."""
    return Meta(pattern=rf"^({'|'.join(map(re.escape, names))})\Z", examples=list(names))


def decode_record(document: object, record_type: type[RecordT]) -> RecordT:
    """Validate parsed JSON or TOML as `record_type`, or raise InputError naming the invalid key."""
    try:
        try:
            return msgspec.convert(document, record_type)
        except (msgspec.ValidationError, UnicodeError):
            raise InputError(_describe_error(document, record_type, "settings")) from None
    except RecursionError:
        raise InputError("The settings are nested too deeply.") from None


def read_format_version(document: object, max_version: int, file_name: str, kind: str) -> int:
    """Return the `format` of a parsed file, or raise InputError unless it is 1 to `max_version`."""
    version = document.get("format") if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise InputError(f"“{file_name}” is damaged or not a {kind}: it has no format number.")
    if version > max_version:
        raise InputError(
            f"“{file_name}” is from a newer version of gdexplorer (format {version}). "
            "Update the app to open it."
        )
    return version


def _describe_error(value: object, annotation: object, key: str, number: int = 1) -> str:
    """Return the message for the innermost part of `value` that violates `annotation`."""
    is_union = get_origin(annotation) in (Union, UnionType)
    members = [
        _split_annotation(member)
        for member in (get_args(annotation) if is_union else [annotation])
        if member not in (NoneType, UnsetType)
    ]
    by_type = {_get_stored_type(base): (base, meta) for base, meta in members}
    value_type = float if type(value) is int and float in by_type else type(value)
    if value_type not in by_type:
        types = [each for each in by_type if not (each is int and float in by_type)]
        return f"“{key}” must be {' or '.join(_TYPE_NAMES[each] for each in types)}."

    base, meta = by_type[value_type]
    if isinstance(value, dict) and isinstance(base, type) and issubclass(base, Record):
        return f"{base.error_prefix.format(number=number)}{_describe_record_error(value, base)}"
    for item_number, (item_key, item) in enumerate(_iterate_items(value, key), start=1):
        item_type = get_args(base)[isinstance(value, dict)]
        if not _is_valid(item, item_type):
            return _describe_error(item, item_type, item_key, item_number)
    if meta.examples:
        name = str(value)[:_MAX_QUOTED_LENGTH]
        return str(make_unknown_name_error(f"item of “{key}” called", name, meta.examples))
    if meta.max_length is None:
        return f"“{key}” {meta.description or 'is out of range'}."
    if isinstance(value, str):
        return f"“{key}” is past the limit of {meta.max_length:,} characters."
    return f"“{key}” must have {meta.min_length or 0} to {meta.max_length:,} items."


def _describe_record_error(value: dict[str, object], record_type: type[Record]) -> str:
    fields = {field.encode_name: field for field in msgspec.structs.fields(record_type)}
    for key, item in value.items():
        if key not in fields:
            return str(make_unknown_name_error("setting", key[:_MAX_QUOTED_LENGTH], fields))
        if not _is_valid(item, fields[key].type):
            return _describe_error(item, fields[key].type, key)
    missing = next(key for key, field in fields.items() if field.required and key not in value)
    return f"“{missing}” is missing."


def _iterate_items(value: object, key: str) -> Iterator[tuple[str, object]]:
    """Yield the items of a mapping with their own keys, and those of a list with `key`."""
    if isinstance(value, dict):
        yield from ((name[:_MAX_QUOTED_LENGTH], item) for name, item in value.items())
    elif isinstance(value, list):
        yield from ((key, item) for item in value)


def _split_annotation(annotation: object) -> tuple[object, Meta]:
    if get_origin(annotation) is Annotated:
        base, meta = get_args(annotation)
        return base, meta
    return annotation, Meta()


def _get_stored_type(annotation: object) -> type:
    """Return the type that a JSON or TOML parser gives to a value of this annotation."""
    origin = get_origin(annotation) or annotation
    if origin is Literal:
        return type(get_args(annotation)[0])
    assert isinstance(origin, type)
    return dict if issubclass(origin, Record) else list if origin is tuple else origin


def _is_valid(value: object, annotation: object) -> bool:
    try:
        msgspec.convert(value, annotation)
    except (msgspec.ValidationError, UnicodeError):
        return False
    return True
