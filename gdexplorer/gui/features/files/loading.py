"""Loading of scenes and tables. These functions block, and use no widgets."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from gdexplorer.cancellation import NEVER_CANCELLED, CancellationToken
from gdexplorer.data.options import DEFAULT_OPTIONS, ReadOptions, TableFormatError
from gdexplorer.data.table import Table
from gdexplorer.errors import InputError
from gdexplorer.helper_process import HelperProcess
from gdexplorer.scene.scene import Scene

LESSON_SUFFIX = ".gdlesson"
# Parsing holds the GIL. Below this size it takes less time than starting a process.
MIN_HELPER_PROCESS_BYTES = 500_000
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".ods")
_WORKBOOK_COST_FACTOR = 5  # a compressed byte takes about this many times as long to parse


@dataclass(frozen=True)
class TableImport:
    """The `result` of reading `source`, a file or pasted text, under `options`."""

    name: str
    source: Path | str
    options: ReadOptions
    result: Table | TableFormatError


@dataclass(frozen=True)
class LoadedFile:
    """A file and its content, which is None for a lesson: its own feature reads that."""

    path: Path
    content: Scene | TableImport | None
    modification_time_ns: int | None


def load_file(
    path: Path, options: ReadOptions = DEFAULT_OPTIONS, token: CancellationToken | None = None
) -> LoadedFile:
    """Load a scene or a table, or raise `InputError`. `import_table` describes the parameters."""
    # Imported here to keep start-up fast.
    from gdexplorer.scene.file import is_scene_file, load_scene, make_corrupt_scene_error

    path, modification_time_ns = path.absolute(), get_modification_time_ns(path)
    if not is_scene_file(path):
        is_lesson = path.suffix.casefold() == LESSON_SUFFIX and modification_time_ns is not None
        content = None if is_lesson else import_table(path, options, token)
        return LoadedFile(path, content, modification_time_ns)
    scene = load_scene(path)
    try:
        # An invalid scene must never replace the current one.
        check_runnable(scene, token or NEVER_CANCELLED)
    except InputError as error:
        raise make_corrupt_scene_error(path, error) from None
    return LoadedFile(path, scene, modification_time_ns)


def import_table(
    source: Path | str, options: ReadOptions, token: CancellationToken | None
) -> TableImport:
    """Read a table. An error that other options may resolve is returned, and any other raised.

    Parameters
    ----------
    source
        A file, or pasted text.
    token
        The token of the calling task. With one, a large table is parsed in a helper process, so
        that the window keeps painting and cancellation is immediate.
    """
    # Imported here to keep start-up fast.
    from gdexplorer.data.read import PASTED_TABLE_NAME, read_table, read_text

    read: Callable[..., Table]
    arguments: tuple[object, ...]
    if isinstance(source, Path):
        name, read, arguments = source.name, read_table, (source, options)
    else:
        name, read, arguments = PASTED_TABLE_NAME, read_text, (source, PASTED_TABLE_NAME, options)
    try:
        if token is None or _estimate_text_size(source) < MIN_HELPER_PROCESS_BYTES:
            return TableImport(name, source, options, read(*arguments))
        with closing(HelperProcess()) as helper:  # closing it releases the parser's memory
            return TableImport(name, source, options, helper.call(read, *arguments, token=token))
    except TableFormatError as error:
        return TableImport(name, source, options, error)


def check_runnable(scene: Scene, token: CancellationToken) -> None:
    """Raise `InputError` if `scene` or its pinned scene cannot start to run."""
    from gdexplorer.scene.stream import stream_scene  # imported here to keep start-up fast

    stream_scene(scene, token=token)


def get_modification_time_ns(path: Path) -> int | None:
    """Return the modification time of `path`, or None if it does not exist."""
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return None


def _estimate_text_size(source: Path | str) -> int:
    if isinstance(source, str):
        return len(source)
    factor = _WORKBOOK_COST_FACTOR if source.suffix.casefold() in _WORKBOOK_SUFFIXES else 1
    try:
        return factor * source.stat().st_size
    except OSError:
        return 0  # the reader reports the cause
