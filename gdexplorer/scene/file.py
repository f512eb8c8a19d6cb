"""Loading and saving `.gdscene` files, which are JSON. `schema` defines their keys."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path

from gdexplorer.atomic_file import write_atomically
from gdexplorer.errors import InputError
from gdexplorer.records import decode_record, read_format_version
from gdexplorer.scene.scene import Scene
from gdexplorer.scene.schema import SceneRecord, decode_scene, encode_scene, migrate_scene_record

FORMAT_VERSION = 2
SUFFIX = ".gdscene"
MAX_FILE_BYTES = 500 * 10**6
_ITEMS_PER_CHUNK = 5_000
_HEADER = re.compile(rb'\s*\{\s*"format"\s*:\s*(?P<version>\d+)\s*,\s*"(function|data|x)"')


def is_scene_file(path: str | Path) -> bool:
    """Return whether the suffix or the first keys of `path` are those of a scene."""
    return Path(path).suffix.casefold() in (SUFFIX, ".json") or bool(_match_header(Path(path)))


def save_scene(scene: Scene, path: str | Path) -> None:
    """Write `scene` atomically, with every default resolved.

    Raises
    ------
    InputError
        If the scene is invalid or too large, or if `path` cannot be written, holds something
        other than a scene, or holds a scene of a newer format.
    """
    document = {"format": FORMAT_VERSION, **encode_scene(scene)}
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        _check_replaceable(Path(path))
        for chunk in chain(_iterate_json_chunks(document), "\n"):
            file.write(chunk.encode(errors="backslashreplace"))
            _check_file_size(Path(path), file.tell())


def load_scene(path: str | Path) -> Scene:
    """Read a scene of any released format, or raise InputError naming what is wrong with it."""
    path = Path(path)
    document = _read_json(path)
    version = read_format_version(document, FORMAT_VERSION, path.name, "scene")
    assert isinstance(document, dict)
    del document["format"]
    try:
        record = decode_record(document, SceneRecord)
        if version == 1:
            migrate_scene_record(record)
        return decode_scene(record)
    except InputError as error:
        raise make_corrupt_scene_error(path, error) from None


def parse_scene_settings(settings: Mapping[str, object], base: Scene | None = None) -> Scene:
    """Return `base` changed by `settings`, which has the keys of a scene file."""
    return decode_scene(decode_record(settings, SceneRecord), base)


def make_corrupt_scene_error(path: Path, cause: InputError) -> InputError:
    """Return `cause` as an error that names the scene's file."""
    return InputError(f"The scene “{path.name}” is damaged. {cause}")


def _read_json(path: Path) -> object:
    try:
        _check_file_size(path, path.stat().st_size)
        # The Python callback lets other threads take the GIL while a large table is parsed.
        return json.loads(path.read_bytes(), parse_float=lambda digits: float(digits))
    except OSError as error:
        raise InputError(f"Could not read “{path}”: {error.strerror}.") from None
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        line = f" (line {error.lineno})" if isinstance(error, json.JSONDecodeError) else ""
        message = f"“{path.name}” is damaged or not a scene: it is not JSON{line}."
        raise InputError(message) from None


def _match_header(path: Path) -> re.Match[bytes] | None:
    with suppress(OSError):
        if path.is_file():  # a pipe can be read only once
            with path.open("rb") as file:
                return _HEADER.match(file.read(200).removeprefix(BOM_UTF8))
    return None


def _check_replaceable(path: Path) -> None:
    """Raise InputError if saving to `path` would destroy data that this version cannot recreate."""
    target = path.resolve()
    if not (target.exists() and target.stat().st_size):
        return
    header, version = _match_header(target), 0
    if header:
        version = int(header["version"])
    elif target.suffix.casefold() == SUFFIX:
        with suppress(InputError):  # a corrupt scene may be replaced
            version = read_format_version(_read_json(target), 2**63, path.name, "scene")
    else:
        raise InputError(
            f"“{path.name}” is not a scene, so it was left as it is. "
            f"Save under another name, such as “{target.stem}{SUFFIX}”."
        )
    if version > FORMAT_VERSION:
        raise InputError(
            f"“{path.name}” is from a newer version of gdexplorer (format {version}), so it was "
            "left as it is. Save under another name."
        )


def _check_file_size(path: Path, byte_count: int) -> None:
    if byte_count > MAX_FILE_BYTES:
        raise InputError(f"“{path.name}” is past the limit of 500 MB for a scene.")


def _iterate_json_chunks(value: object, indent: str = "") -> Iterator[str]:
    """Yield JSON with a line for each key, and each list of scalars on one line.

    Chunks are short, so that the GIL is released often and a table is never in memory as text.
    """
    inner = indent + "  "
    is_sequence_of_objects = isinstance(value, tuple) and dict in map(type, value)
    if isinstance(value, dict):
        yield "{"
        for index, (key, item) in enumerate(value.items()):
            yield f'{"," * bool(index)}\n{inner}"{key}": '
            yield from _iterate_json_chunks(item, inner)
        yield f"\n{indent}}}"
    elif isinstance(value, Iterator) or (isinstance(value, tuple) and is_sequence_of_objects):
        yield "["
        for index, item in enumerate(value):
            yield f"{',' * bool(index)}\n{inner}"
            yield from _iterate_json_chunks(item, inner)
        yield f"\n{indent}]"
    elif isinstance(value, list):
        yield "["
        for start in range(0, len(value), _ITEMS_PER_CHUNK):
            yield ", " * bool(start) + _dump_json(value[start : start + _ITEMS_PER_CHUNK])[1:-1]
        yield "]"
    else:
        yield _dump_json(value)


def _dump_json(value: object) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False)
    except ValueError:
        raise InputError("An infinite number cannot be saved in a scene.") from None
