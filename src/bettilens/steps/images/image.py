"""What every kind of image offers: its features, and how it differs from another."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import numpy as np

from bettilens.steps.records import Shape


class Cycle(NamedTuple):
    """A loop's or void's class, as an integer of bits; its rows; and for a loop, some in order."""

    bits: int
    rows: np.ndarray
    cycle: np.ndarray


class CommonGraph(NamedTuple):
    """A graph that maps into two images. Each edge has a cocycle in both, as packed bits."""

    n: int
    u: np.ndarray
    v: np.ndarray
    old: np.ndarray
    new: np.ndarray


class Change(NamedTuple):
    """What happened between two images.

    Attributes:
        shares: Rows of an old component, a new one, and how much of the class they share.
        graph: What is left whole of the old image.
        glued: The rows at or beside the places that were joined.
        meetings: `(k, 2, d)` pairs of inputs at or near such places.
        spans: For each of those inputs, the directions in which the class goes on.
        torn: Pairs of neighbouring rows with a jump between them.
        crossings: `(k, 2, d)` pairs of inputs with one jump between them.
        voids: Pairs of classes, old and new, that span those of all surfaces that are left whole.
    """

    shares: np.ndarray
    graph: CommonGraph
    glued: np.ndarray
    meetings: np.ndarray
    spans: np.ndarray
    torn: np.ndarray
    crossings: np.ndarray
    voids: frozenset[tuple[int, int]] = frozenset()


class Image(ABC):
    """A complex with the homology of a class in some layer. Rows are numbered within the class."""

    @abstractmethod
    def components(self) -> list[np.ndarray]:
        """The rows of each component. A sliver between two rows has none."""

    @abstractmethod
    def loops(self) -> list[Cycle]:
        """A basis of the loops."""

    def voids(self) -> list[Cycle]:
        """A basis of the voids. A curve has none."""
        return []

    def classes_of(self, surfaces: list[np.ndarray]) -> list[int]:
        """The voids that each of some surfaces of rows encloses."""
        return [0] * len(surfaces)

    @abstractmethod
    def since(self, old: Self) -> Change:
        """The change from the image in a layer upstream."""


class Evidence(NamedTuple):
    """A class in one node. Steps that change no topology hand on the same `image`."""

    image: Image
    shape: Shape


class OverBudget(Exception):
    """The work would pass a stated limit."""


def shares_of(old: np.ndarray, new: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`Change.shares`, from each part's component on both sides and its weight."""
    width = new.max() + 1
    keys, pair = np.unique(old.astype(np.int64) * width + new, return_inverse=True)
    return np.c_[*np.divmod(keys, width), np.bincount(pair, weights)]


def distinct_pairs(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of whole numbers, sorted and without repeats."""
    width = second.max(initial=0) + 1
    return np.divmod(np.unique(first.astype(np.int64) * width + second), width)


def groups_of(labels: np.ndarray, members: np.ndarray, count: int) -> list[np.ndarray]:
    """The distinct members that bear each of `count` labels."""
    labels, members = distinct_pairs(labels, members)
    return np.split(members, np.searchsorted(labels, np.arange(1, count)))


def largest_first(labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The same labels, renumbered by falling weight."""
    return np.argsort(np.argsort(-np.bincount(labels, weights), kind="stable"))[labels]


def few_columns(values: np.ndarray, most: int) -> np.ndarray:
    """A generic linear view. Sets of under `most / 2` dimensions meet in it only if they meet."""
    width = values.shape[-1]
    if width <= most:
        return values
    view = np.random.default_rng(0).normal(0, most**-0.5, (width, most))
    return (values.reshape(-1, width) @ view).reshape(*values.shape[:-1], most)
