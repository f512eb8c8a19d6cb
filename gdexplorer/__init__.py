"""See how gradient descent works.

>>> import gdexplorer as gd
>>> gd.gradient_descent("(x-1)^2 + 5y^2", [4, 3], step_size=0.05, iterations=500).outcome
'converged'
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gdexplorer.api.basins import basins
    from gdexplorer.api.descent import gradient_descent
    from gdexplorer.api.homework import check
    from gdexplorer.api.paths import diagnose
    from gdexplorer.api.run import Run
    from gdexplorer.api.window import show
    from gdexplorer.errors import InputError
    from gdexplorer.problems.fit import Fit

__version__ = "2.0.0"  # a test keeps it equal to the version in pyproject.toml

# Each name is imported on first use, so that the window and the commands start quickly.
_MODULES = {
    "Fit": "gdexplorer.problems.fit",
    "InputError": "gdexplorer.errors",
    "Run": "gdexplorer.api.run",
    "basins": "gdexplorer.api.basins",
    "check": "gdexplorer.api.homework",
    "diagnose": "gdexplorer.api.paths",
    "gradient_descent": "gdexplorer.api.descent",
    "show": "gdexplorer.api.window",
}
__all__ = ["Fit", "InputError", "Run", "basins", "check", "diagnose", "gradient_descent", "show"]


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'gdexplorer' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(_MODULES[name]), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
