"""The versions and licenses of gdexplorer and of what it bundles."""

import platform
import re
from importlib.metadata import Distribution, PackageNotFoundError, distribution

from gdexplorer.paths import get_resource_path

QT_NOTICE = (
    "Qt and PySide6 are used under the GNU LGPL, version 3. They are separate libraries that you "
    "may replace with your own builds: in the packaged app, in the directory _internal/PySide6. "
    "Their source is at https://download.qt.io/official_releases/."
)


def get_versions() -> dict[str, str]:
    """Return the version of gdexplorer, of each dependency and of Python, by name."""
    versions = {package.name: package.version for package in _find_distributions()}
    return versions | {"Python": f"{platform.python_version()} on {platform.platform()}"}


def read_licenses() -> dict[str, str]:
    """Return the license text of each bundled component, by name."""
    texts = {
        f"{package.name} {package.version}": _read_license(package)
        for package in _find_distributions()[1:]
    }
    files = {"Inter (font)": get_resource_path("fonts", "LICENSE.txt")}
    files |= {file.stem: file for file in sorted(get_resource_path("licences").glob("*.txt"))}
    return texts | {name: file.read_text("utf-8", "replace") for name, file in files.items()}


def _find_distributions() -> list[Distribution]:
    """Return gdexplorer, followed by its transitive run-time dependencies."""
    packages = [distribution("gdexplorer")]
    for package in packages:
        for requirement in package.requires or ():
            try:
                dependency = distribution(re.split(r"[^\w.-]", requirement)[0])
            except PackageNotFoundError:  # It is required only on another platform.
                continue
            if "extra" not in requirement and dependency.name not in [
                other.name for other in packages
            ]:
                packages.append(dependency)
    return packages


def _read_license(package: Distribution) -> str:
    metadata = package.metadata
    license_names = metadata.get_all("License-Expression") or metadata.get_all("License") or []
    texts = [
        package.read_text(f"licenses/{name}") or package.read_text(name)
        for name in metadata.get_all("License-File") or ["LICENSE", "LICENSE.txt"]
    ]
    omitted_file = get_resource_path("licences", "packages", f"{package.name}.txt")
    if omitted_file.exists():  # The package's own wheel has no license file.
        texts.append(omitted_file.read_text("utf-8"))
    return "\n\n".join(text for text in [*license_names, *texts] if text)
