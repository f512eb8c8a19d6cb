"""Size limits for tables."""

from gdexplorer.errors import InputError

MAX_ROWS = 2_000_000
MAX_BYTES = 200 * 1024**2
MAX_COLUMNS = 16_384  # the width of an xlsx worksheet
MAX_CELLS = 60_000_000  # 480 MB as float64, so that a fit stays within 2 GB


def check_shape(row_count: int, column_count: int = 1) -> None:
    """Raise `InputError` if a table has too many rows, columns or cells."""
    if row_count > MAX_ROWS:
        raise _make_limit_error("2 million rows")
    if column_count > MAX_COLUMNS:
        raise _make_limit_error(f"{MAX_COLUMNS:,} columns")
    if row_count * column_count > MAX_CELLS:
        raise _make_limit_error("60 million cells")


def check_byte_count(byte_count: int) -> None:
    """Raise `InputError` if `byte_count` exceeds `MAX_BYTES`."""
    if byte_count > MAX_BYTES:
        raise _make_limit_error("200 MB")


def _make_limit_error(limit: str) -> InputError:
    return InputError(f"The table exceeds the limit of {limit}. Open a part of it.", "data")
