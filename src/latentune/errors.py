"""The error that stands for a user's mistake, and helpers that word it."""

import warnings
from collections.abc import Iterable
from importlib import import_module
from types import ModuleType


class LatentuneError(ValueError):
    """Bad input. The message names the cause and the fix; the command line exits with status 2."""


def warn(message: str) -> None:
    """For a warning that may arise for every item or batch: Python and the command line show each message once."""
    warnings.warn(message, stacklevel=2)


def require_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise LatentuneError(
            f"This needs {module}, which is not installed. Run: pip install {module} "
            f"(or install latentune with its '{extra}' extra)."
        ) from None


def counted(number: int, singular: str, plural: str = "") -> str:
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def some_of(names: Iterable[object], limit: int = 5) -> str:
    """The first few names, for a message that stays short however many there are."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - limit:,} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + rest
