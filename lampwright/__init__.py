"""A solver for streams of reasoning problems that gets better as it goes, with frozen weights.

These names are the whole public API. Everything else in the package may change between releases.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lampwright.tasks.errors import InputError, LampwrightError

if TYPE_CHECKING:
    from lampwright.agent.result import Result
    from lampwright.solver import Solver

__all__ = ["InputError", "LampwrightError", "Result", "Solver"]

# Loaded on first use, so that commands which need no model start fast.
_LAZY = {"Result": "lampwright.agent.result", "Solver": "lampwright.solver"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'lampwright' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
