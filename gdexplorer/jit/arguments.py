"""The types of kernel arguments, and their encoding in the argument buffer.

A kernel is a C function with one parameter: a pointer to a buffer that has an 8-byte slot for each
argument, in order of declaration.
"""

import ctypes
import struct
from enum import Enum
from typing import TYPE_CHECKING, TypeVar

import numpy as np

if TYPE_CHECKING:  # the first paint loads no compiler
    from gdexplorer.jit.tracer import Tracer

# For arithmetic on sizes that is shared by Python code and traced code.
Count = TypeVar("Count", int, "Tracer | int")
Callback = ctypes.CFUNCTYPE(None)


class ArgumentType(Enum):
    """The declared type of a kernel argument. The value describes it in error messages."""

    FLOAT = "a real number"
    INT = "a 64-bit integer"
    FLOAT_ARRAY = "a C-contiguous float64 array"
    INT_ARRAY = "a C-contiguous int64 array"
    CALLBACK = "a Callback"


_FLOAT64, _INT64 = np.dtype(np.float64), np.dtype(np.int64)
_FLOAT, _INT = ArgumentType.FLOAT, ArgumentType.INT
_FLOAT_ARRAY, _INT_ARRAY = ArgumentType.FLOAT_ARRAY, ArgumentType.INT_ARRAY


def pack_argument(name: str, declared_type: ArgumentType, value: object) -> bytes:
    """Encode `value` as its declared type. An integer is converted where a float is declared.

    Raises
    ------
    TypeError
        If `value` cannot be represented as `declared_type`.
    """
    if declared_type is _FLOAT or declared_type is _INT:
        try:
            return struct.pack("d" if declared_type is _FLOAT else "q", value)
        except (struct.error, TypeError):
            pass
    elif declared_type is _FLOAT_ARRAY or declared_type is _INT_ARRAY:
        dtype = _FLOAT64 if declared_type is _FLOAT_ARRAY else _INT64
        if isinstance(value, np.ndarray) and value.dtype == dtype and value.flags.c_contiguous:
            return struct.pack("Q", value.ctypes.data)
    elif isinstance(value, Callback):
        return bytes(value)
    raise TypeError(f"Kernel argument {name!r} must be {declared_type.value}, not {value!r:.80}.")
