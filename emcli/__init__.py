"""Fit latent-variable models to files by EM."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from emcli.errors import EmcliError, InputError

if TYPE_CHECKING:
    from emcli.api import EmcliWarning, Fit, Fits, fit, load
    from emcli.plots.figures import plot

__version__ = "0.2.0"
__all__ = ["EmcliError", "EmcliWarning", "Fit", "Fits", "InputError", "fit", "load", "plot"]


def __getattr__(name: str) -> Any:
    """The interface loads NumPy, which `emcli --help` should not wait for."""
    if name in __all__:
        return getattr(import_module("emcli.plots.figures" if name == "plot" else "emcli.api"), name)
    raise AttributeError(f"module 'emcli' has no attribute '{name}'")
