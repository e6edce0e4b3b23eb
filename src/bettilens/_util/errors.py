"""The wording of errors."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType


def unknown_name(kind: str, name: object, known: Iterable[object]) -> str:
    """The message for a name that does not exist, with the nearest ones that do."""
    shown = {str(item): repr(item) for item in known}
    nearest = get_close_matches(str(name), shown, n=5, cutoff=0)
    return f"no {kind} {name!r}; the nearest are {', '.join(shown[text] for text in nearest)}"


def printable(name: object) -> str:
    """A name as text that can neither move the cursor nor start a new line."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(name))


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the extra that brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error.name} is not installed; it comes with the extra bettilens[{extra}]. "
            f"In a clone of bettilens, run: pip install '.[{extra}]'"
        ) from error
