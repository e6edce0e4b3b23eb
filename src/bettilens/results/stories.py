"""Follow the clusters of a class through depth, by the rows that they share."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from bettilens._util.equality import SameData

_SAME = 0.7  # the share of their union that makes a new cluster one that had merged earlier


@dataclass(frozen=True, eq=False, repr=False)
class ClusterStory(SameData):
    """The life story of one cluster of a class.

    Attributes:
        number: Its position in `report.cluster_stories(label)`.
        rows: Its rows in the last layer that has it.
        born: The layer where it appeared.
        split_from: The number of the cluster that held most of its rows before, or None in the
            first layer.
        positions: For each layer that has it, its place in `report.clusters(layer, label)`. It
            can be missing from some layers and return.
        ended: The layer where it merged for good, on the path to the last layer, or None.
        merged_into: The number of the cluster that took most of its rows there.
    """

    number: int
    rows: np.ndarray
    born: str
    split_from: int | None
    positions: dict[str, int] = field(default_factory=dict)
    ended: str | None = None
    merged_into: int | None = None

    def __repr__(self) -> str:
        start = "present in" if self.split_from is None else f"split from {self.split_from} at"
        end = f"merged into cluster {self.merged_into} at {self.ended}"
        end = "never ended" if self.ended is None else end
        return f"<cluster {self.number}, {len(self.rows)} rows: {start} {self.born}, {end}>"


def follow_clusters(
    members: Mapping[str, np.ndarray], sources: Mapping[str, str], rows: np.ndarray
) -> tuple[ClusterStory, ...]:
    """The stories of clusters, given for each layer the cluster of each of the `rows`.

    A cluster lives on in one of the next layer if each shares more rows with the other than with
    any else.
    """
    main_path = list(members)[-1:]
    while main_path[-1] in sources:
        main_path.append(sources[main_path[-1]])
    stories: list[ClusterStory] = []
    numbers: dict[str, list[int]] = {}
    for layer, now in members.items():
        earlier = numbers[sources[layer]] if layer in sources else []
        shared = np.zeros((len(earlier), now.max() + 1), np.int64)
        if earlier:
            np.add.at(shared, (members[sources[layer]], now), 1)
        numbers[layer] = own = []
        for position in range(shared.shape[1]):
            held = np.sort(rows[now == position])
            parent = int(shared[:, position].argmax()) if earlier else None
            if parent is not None and shared[parent].argmax() == position:
                story = stories[earlier[parent]]
            else:
                gone = (s for s in stories if s.number not in earlier and s.number not in own)
                origin = None if parent is None else earlier[parent]
                new = ClusterStory(len(stories), held, layer, origin)
                if (story := next((s for s in gone if _alike(s.rows, held)), new)) is new:
                    stories.append(new)
            story = replace(story, rows=held, positions=story.positions | {layer: position})
            if layer in main_path:
                story = replace(story, ended=None, merged_into=None)
            stories[story.number] = story
            own.append(story.number)
        for before, number in enumerate(earlier):
            if number not in own and layer in main_path:
                into = own[shared[before].argmax()]
                stories[number] = replace(stories[number], ended=layer, merged_into=into)
    return tuple(stories)


def _alike(a: np.ndarray, b: np.ndarray) -> bool:
    both = len(np.intersect1d(a, b, assume_unique=True))
    return both >= _SAME * (len(a) + len(b) - both)
