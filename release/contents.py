"""Selection of the files that PyInstaller bundles into the executable's directory."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

Entry = tuple[str, str, str]  # PyInstaller's: destination path, source path and type code

# Libraries offer to use these if they are installed. The app never does.
UNUSED_MODULES = [
    *("matplotlib", "scipy", "jax", "jaxlib", "numba", "sympy", "pandas", "h5py", "cupy", "OpenGL"),
    *("IPython", "tkinter", "pytest", "setuptools", "pygments", "rich", "mypy", "regex", "ssl"),
    *("PySide6.QtNetwork", "PySide6.QtDBus", "pyqtgraph.examples", "pyqtgraph.opengl"),
    *("PIL._avif", "PIL.AvifImagePlugin", "PIL._imagingft", "PIL._imagingcms", "PIL._imagingtk"),
    *("_hashlib", "_ssl", "readline", "curses", "sqlite3", "asyncio", "unittest", "pydoc_data"),
    *("numpy.f2py", "numpy.testing", "numpy.distutils", "lark.tools", "xmlrpc", "doctest"),
]
_UNUSED_FILES = re.compile(
    r"translations/|libqgtk3|egldeviceintegrations|xcbglintegrations|wayland-graphics-integration"
    r"|plugins/generic|opengl32sw|direct_url\.json|dist-info/(RECORD|sboms)"
    r"|imageformats/(?!(lib)?qsvg)|platforms/(lib)?q(eglfs|linuxfb|minimal|vkkhr|vnc|direct2d)"
    r"|[Vv]irtual[Kk]eyboard|pyqtgraph/(icons/peegee|colors/maps)"
)
# Qt cannot load without these, even though the app draws nothing with OpenGL. They only pass
# calls on to a driver, so PyInstaller leaves them to the system, which may not have them.
_DISPATCHERS = ("libEGL.so.1", "libGL.so.1", "libGLX.so.0", "libGLdispatch.so.0")
_LINUX_LIBRARIES = (*_DISPATCHERS, "libxcb-cursor.so.0", "libxkbcommon-x11.so.0")


def find_system_libraries() -> list[tuple[str, str]]:
    """Return the Linux libraries to bundle, or exit if one is not installed."""
    if sys.platform != "linux":
        return []
    from PyInstaller.depend.bindepend import resolve_library_path

    paths = {name: resolve_library_path(name) for name in _LINUX_LIBRARIES}
    if missing := [name for name, path in paths.items() if not path]:
        sys.exit(f"Install {', '.join(missing)} first. See release/debian-packages.txt.")
    return [(path, ".") for path in paths.values()]


def remove_unused_files(
    binaries: list[Entry], datas: list[Entry]
) -> tuple[list[Entry], list[Entry]]:
    """Remove unused Qt plug-ins and, on Linux, the libraries that only they import."""

    def filter_entries(entries: list[Entry]) -> list[Entry]:
        return [entry for entry in entries if not _UNUSED_FILES.search(Path(entry[0]).as_posix())]

    if sys.platform != "linux":
        return filter_entries(binaries), filter_entries(datas)
    from PyInstaller.depend.bindepend import get_imports

    # A USB stick cannot hold symbolic links, and each library finds its own without them.
    binaries, datas = (
        [entry for entry in filter_entries(group) if entry[2] != "SYMLINK"]
        for group in (binaries, datas)
    )
    loaded_by_name = re.compile(r"plugins/|llvmlite|libpython")
    roots = [
        entry for entry in binaries if entry[2] == "EXTENSION" or loaded_by_name.search(entry[0])
    ]
    needed = {name for root in roots for name, _ in get_imports(root[1])} | set(_LINUX_LIBRARIES)
    return [entry for entry in binaries if entry in roots or Path(entry[0]).name in needed], datas


def collect_license_files(binaries: list[Entry]) -> list[Entry]:
    """Return the licence files of Python and of the bundled Debian or Ubuntu libraries."""
    import sysconfig

    license_directories = Path(sysconfig.get_path("stdlib")), Path(sys.base_prefix)
    notices = {
        "Python": max((home / "LICENSE.txt" for home in license_directories), key=Path.exists)
    }
    if shutil.which("dpkg"):
        names = [
            f"*/{Path(entry[1]).name}"
            for entry in binaries
            if entry[1].startswith(("/usr/lib", "/lib"))
        ]
        owners = subprocess.run(["dpkg", "-S", *names], capture_output=True, text=True).stdout
        for package in re.findall(r"^([\w.+-]+):", owners, re.MULTILINE):
            notices[package] = Path("/usr/share/doc", package, "copyright")
    return [
        (f"gdexplorer/resources/licences/{name}.txt", str(path.resolve()), "DATA")
        for name, path in notices.items()
        if path.exists()
    ]


def render_icon(svg_path: Path, directory: Path) -> Path:
    """Render the icon to a PNG, which PyInstaller converts to each system's format."""
    from PySide6.QtGui import QImage, QPainter
    from PySide6.QtSvg import QSvgRenderer

    image = QImage(512, 512, QImage.Format.Format_ARGB32)
    image.fill(0)
    with QPainter(image) as painter:
        QSvgRenderer(str(svg_path)).render(painter)
    image.save(str(directory / "gdexplorer.png"))
    return directory / "gdexplorer.png"


def finalize_bundle(directory: Path, icon: Path) -> None:
    """Strip the libraries and add the launcher files that the platform needs."""
    if sys.platform == "linux":
        # Not the libraries that wheels carry in *.libs: stripping is known to corrupt those.
        libraries = [path for path in directory.rglob("*.so*") if path.parent.suffix != ".libs"]
        subprocess.run(["strip", "--strip-unneeded", *libraries], check=True)
        shutil.copy(icon, directory)
        shutil.copy(Path(__file__).with_name("gdexplorer.desktop"), directory)
    elif sys.platform == "win32":
        # A terminal tries .com before .exe, so commands print, yet a double click has no console.
        (directory / "gdexplorer-console.exe").replace(directory / "gdexplorer.com")
