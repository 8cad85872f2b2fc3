"""The rows of the contract in test_contract.py: every module here lists its own as CASES."""

from importlib import import_module
from pkgutil import iter_modules


def all_cases():
    modules = [import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)]
    return [case for module in modules for case in getattr(module, "CASES", [])]
