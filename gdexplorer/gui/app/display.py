"""A check for a usable display. Without one, Qt aborts the process with no advice."""

import ctypes
import os
import sys
from functools import cache


def get_display_error() -> str:
    """Return why no window can be opened, or an empty string if no obstacle is known."""
    if sys.platform != "linux" or os.environ.keys() & {"QT_QPA_PLATFORM", "WAYLAND_DISPLAY"}:
        return ""
    if not os.environ.get("DISPLAY"):
        return "There is no display to open a window on. `gdexplorer run` and `export` need none."
    for library, package in (
        ("libEGL.so.1", "libegl1"),
        ("libxcb-cursor.so.0", "libxcb-cursor0"),
        ("libxkbcommon-x11.so.0", "libxkbcommon-x11-0"),
    ):
        try:
            ctypes.CDLL(library)
        except OSError:
            return (
                f"Qt needs {library} to open a window. Install it (on Debian or Ubuntu: "
                f"sudo apt install {package}), or use the packaged app, which brings its own."
            )
    return "" if _can_connect() else f"The display “{os.environ['DISPLAY']}” cannot be opened."


@cache
def _can_connect() -> bool:
    """Return whether the X server accepts a connection. DISPLAY often outlives an SSH session."""
    xcb = ctypes.CDLL("libxcb.so.1")
    xcb.xcb_connect.restype = ctypes.c_void_p
    connection = ctypes.c_void_p(xcb.xcb_connect(None, None))
    # It stays open, because a server may reset when its only client leaves.
    return not xcb.xcb_connection_has_error(connection)
