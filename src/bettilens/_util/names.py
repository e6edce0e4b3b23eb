"""Find things by name: layers by a glob, and labels by what they are usually called."""

from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from bettilens._util.errors import unknown_name

# The most usual first.
_LABEL_NAMES = ("labels", "label", "y", "target", "targets", "ys", "y_true", "classes", "class")


def matches(pattern: str, names: Collection[str], among: Iterable[str] | None = None) -> list[str]:
    """The name itself if it exists, and otherwise all that the pattern matches as a glob.

    Args:
        pattern: A name, or a glob in which `*` also matches dots.
        names: Every name.
        among: The names that a glob may match. By default all.
    """
    if pattern in names:
        return [pattern]
    return [name for name in (names if among is None else among) if fnmatchcase(name, pattern)]


def choose(
    kind: str, pattern: str, names: Collection[str], among: Iterable[str] | None = None
) -> list[str]:
    """As `matches`, but no match is an error that gives the nearest names of this `kind`."""
    if found := matches(pattern, names, among):
        return found
    raise ValueError(unknown_name(kind, pattern, names))


def label_names(names: Iterable[str]) -> list[str]:
    """The names that labels usually go by, the most usual first. "train.Y" counts as "y"."""
    ends = {name: str(name).rpartition(".")[2].lower() for name in names}
    return [name for usual in _LABEL_NAMES for name, end in ends.items() if end == usual]
