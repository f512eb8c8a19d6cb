"""`python release/build.py` writes a self-tested archive and its checksum to dist/."""

import hashlib
import platform
import subprocess
import sys
import tarfile
import tomllib
import venv
from pathlib import Path
from shutil import make_archive

ROOT = Path(__file__).resolve().parent.parent
DIST = ROOT / "dist"


def run_command(*command: object) -> None:
    """Run `command` in the project's root, and raise if it fails."""
    subprocess.run([str(part) for part in command], cwd=ROOT, check=True)


def build_executable() -> None:
    """Run PyInstaller in a new virtual environment, so that it bundles no unrelated package."""
    environment_directory = ROOT / "build" / "venv"
    venv.create(environment_directory, with_pip=True)
    python = environment_directory / ("Scripts" if sys.platform == "win32" else "bin") / "python"
    run_command(python, "-m", "pip", "install", "--quiet", "--editable", ".[package]")
    run_command(
        python, "-m", "PyInstaller", "--noconfirm", "--log-level", "WARN", "gdexplorer.spec"
    )


def create_archive() -> Path:
    """Compress the built directory, and return the archive's path."""
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    system = {"win32": "windows", "darwin": "macos"}.get(sys.platform, sys.platform)
    stem = DIST / f"gdexplorer-{version}-{system}-{platform.machine().lower()}"
    if sys.platform == "win32":
        return Path(make_archive(str(stem), "zip", DIST, "gdexplorer"))
    bundle_name = "gdexplorer.app" if sys.platform == "darwin" else "gdexplorer"
    with tarfile.open(f"{stem}.tar.gz", "w:gz", compresslevel=6) as archive:
        archive.add(DIST / bundle_name, bundle_name)
    return Path(f"{stem}.tar.gz")


def main() -> None:
    """Build, self-test and archive the executable."""
    build_executable()
    program = "gdexplorer.com" if sys.platform == "win32" else "gdexplorer"
    run_command(DIST / "gdexplorer" / program, "self-test")
    archive = create_archive()
    with archive.open("rb") as file:
        line = f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {archive.name}"
    Path(f"{archive}.sha256").write_text(line + "\n", newline="\n")
    print(line)


if __name__ == "__main__":
    main()
