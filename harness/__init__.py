"""tokspec: check that a tokenizer gives a model the ids it was trained on.

Names are imported on first use, so that `tokspec --help` and an idle pytest plugin stay light.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from tokspec.impl.errors import (
    ChatTemplateError,
    EncodeError,
    LoadError,
    TokspecError,
    TokspecWarning,
    UnsupportedError,
    UsageError,
)

if TYPE_CHECKING:
    from tokspec.converting.conversion import convert
    from tokspec.converting.repairing import repair
    from tokspec.diffing.comparison import diff
    from tokspec.impl.tokenizer import Tokenizer
    from tokspec.linting.linter import lint
    from tokspec.loading import load
    from tokspec.reports.records import Finding, Result
    from tokspec.runner.check_run import check

__all__ = [
    "ChatTemplateError",
    "EncodeError",
    "Finding",
    "LoadError",
    "Result",
    "Tokenizer",
    "TokspecError",
    "TokspecWarning",
    "UnsupportedError",
    "UsageError",
    "check",
    "convert",
    "diff",
    "lint",
    "load",
    "repair",
]

_HOMES = {
    "Finding": "reports.records",
    "Result": "reports.records",
    "Tokenizer": "impl.tokenizer",
    "check": "runner.check_run",
    "convert": "converting.conversion",
    "diff": "diffing.comparison",
    "lint": "linting.linter",
    "load": "loading",
    "repair": "converting.repairing",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'tokspec' has no attribute {name!r}")
    return getattr(import_module(f"tokspec.{_HOMES[name]}"), name)
