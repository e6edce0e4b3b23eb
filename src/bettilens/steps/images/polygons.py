"""Push a polygon through a program, and find its image in each node.

Each segment is divided where a unit changes piece, so that its image is straight. Through a curved
step it is halved until its image is nearly so.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bettilens._util.jit import kernel
from bettilens.geometry.axes import principal_axes
from bettilens.geometry.sampling import spread_out
from bettilens.steps.activation import Pieces
from bettilens.steps.images.arrangement import DOUBT, arrange
from bettilens.steps.images.curves import Polygon
from bettilens.steps.images.image import Evidence, OverBudget, few_columns
from bettilens.steps.images.polygon_image import PolygonImage, betti_of, graph_of
from bettilens.steps.images.subdivision import Subdivision, between
from bettilens.steps.program import MAX_WORK, Node, Program
from bettilens.steps.records import Shape

MAX_SEGMENTS = 300_000
MAX_VALUES = 8_000_000  # in the segments of one node
MAX_LOOPS = 5_000
_LEAST_TOLERANCE = 1e-13  # points nearer than this share of a layer's size are one
_CURVED_TOLERANCE = 1e-11
_SLIVER = 1e-11  # a smaller share of a segment is rounding
_CHORD = 1e-4  # how far a chord may lie from a curved image, as a share of the layer's size
_HALVINGS = 12
_COLUMNS, _SIZE_COLUMNS = 6, 12


def polygon_images(
    program: Program, points: np.ndarray, polygon: Polygon, targets: set[int]
) -> dict[int, Evidence]:
    """The image in each of the target nodes that the budget reaches."""
    whole = Subdivision.whole(points, polygon)
    found = _within_budget(_Push(program, whole, _CHORD).through(targets))
    estimated = {index for index, each in found.items() if each.shape.evidence != "exact"}
    if estimated:
        # What chords of another length do not show alike is an effect of the chords.
        again = _Push(program, whole, _CHORD / 4)
        again.divide(np.arange(len(whole.edge)), np.full(len(whole.edge), 0.382))
        finer = _within_budget(again.through(estimated))
        for index in estimated:
            shape = found[index].shape
            if index not in finer or finer[index].shape.betti != shape.betti:
                del found[index]
    return found


def _within_budget(images: Iterator[tuple[int, Evidence]]) -> dict[int, Evidence]:
    found = {}
    with suppress(OverBudget):
        for index, evidence in images:
            found[index] = evidence
    return found


class _Push:
    """The segments in every node that is still needed, all divided alike."""

    def __init__(self, program: Program, parts: Subdivision, chord: float) -> None:
        self.program, self.parts, self.chord = program, parts, chord
        self._check(len(parts.edge), program.nodes[0])
        self.ends = {0: parts.points[parts.rows].astype(np.float64)}

    def through(self, targets: set[int]) -> Iterator[tuple[int, Evidence]]:
        program, order = self.program, [0, *self.program.ancestors(targets)]
        last_use = {parent: i for i in order for parent in program.nodes[i].parents}
        states: dict[int, tuple[PolygonImage, Shape]] = {}
        curved: set[int] = set()
        for index in order:
            node = program.nodes[index]
            if index:
                usable = node.run and (node.straight or node.continuous)
                if not usable or not all(parent in states for parent in node.parents):
                    continue
                self.ends[index] = self._apply(node)
                if not node.straight or curved.intersection(node.parents):
                    curved.add(index)
            if index and program.embeds(index):
                image, shape = states[node.parents[0]]
            else:
                bent = curved.intersection(node.parents)
                if not all(self._still_resolved(each, *states[each]) for each in bent):
                    continue
                tolerance = _CURVED_TOLERANCE if index in curved else self._tolerance(index)
                image, sure = self._image(index, tolerance)
                shape = Shape(
                    image.betti,
                    (sure, sure and not image.braided),
                    "estimated" if index in curved else "exact",
                )
            states[index] = image, shape
            if index in targets:
                sizes = image.sizes(self.parts, _widest_view(self.ends[index]))
                yield index, Evidence(image, replace(shape, sizes=sizes))
            self.ends = {k: ends for k, ends in self.ends.items() if last_use.get(k, 0) > index}

    def _still_resolved(self, index: int, image: PolygonImage, shape: Shape) -> bool:
        """Whether float64 still holds apart what a saturating step has squeezed."""
        ends, old = self.ends[index], image.vertices[self.parts.parents(image.parts)]
        lengths = np.abs(ends[:, 1] - ends[:, 0]).max(axis=1)[old[:, 0] != old[:, 1]]
        vanished = np.count_nonzero(lengths <= _CURVED_TOLERANCE * np.abs(ends).max())
        if not all(shape.confident) or vanished > len(ends) // 100:
            return False
        return _betti(few_columns(ends, _COLUMNS), _CURVED_TOLERANCE) == image.betti

    def _tolerance(self, index: int) -> float:
        """A hundred times the rounding in a node's segments, as a share of their size.

        It is measured by running the middles of some segments through the model afresh.
        """
        ends, some = self.ends[index], spread_out(len(self.parts.edge), 64)
        afresh = self.program.function(index)(self.parts.inputs(some, np.array(0.5)))
        errors = np.abs(afresh - ends[some].mean(axis=1)).max(axis=1)
        return max(100 * np.quantile(errors, 0.9) / (np.abs(afresh).max() or 1), _LEAST_TOLERANCE)

    def _image(self, index: int, tolerance: float) -> tuple[PolygonImage, bool]:
        """The image in a node, and whether its numbers hold at another tolerance too."""
        ends = few_columns(self.ends[index], _COLUMNS)
        found = arrange(ends, tolerance)
        self._refine(found.segment, found.shares)
        image = PolygonImage(self.parts, between(ends[found.segment], found.shares), found.vertices)
        if image.betti[1] > MAX_LOOPS:
            raise OverBudget
        others = (_betti(ends, tolerance * factor) for factor in (1 / DOUBT, DOUBT))
        return image, not found.doubtful or image.betti in others

    def _apply(self, node: Node) -> np.ndarray:
        self._check(len(self.parts.edge), node)
        if node.activation is not None and node.activation.pieces is not None:
            return self._by_pieces(node, node.activation.pieces)
        for _ in range(0 if node.straight else _HALVINGS):
            ends, middles = self._run(node, False), self._run(node, True)[:, 0]
            errors = np.abs(middles - ends.mean(axis=1)).max(axis=1)
            bent = np.flatnonzero(errors > self.chord * np.ptp(middles, axis=0).max())
            if not len(bent):
                return ends
            self.divide(bent, np.full(len(bent), 0.5))
        return self._run(node, False)

    def _run(self, node: Node, middles: bool) -> np.ndarray:
        assert node.run is not None
        given = [self.ends[parent] for parent in node.parents]
        given = [
            ends.mean(axis=1) if middles else ends.reshape(-1, ends.shape[2]) for ends in given
        ]
        values = node.run(*given).reshape(len(self.parts.edge), -1, node.width)
        if not np.isfinite(values).all():
            raise OverBudget
        return values

    def _by_pieces(self, node: Node, pieces: Pieces) -> np.ndarray:
        tables = [np.broadcast_to(part, (len(part), node.width)).copy() for part in pieces]
        self.divide(*_crossings(self.ends[node.parents[0]], tables[0]))
        ends = self.ends[node.parents[0]]
        values = _straight_images(ends, *tables)
        for at in pieces.jumps:  # A segment that lies in a jump has the value at that very point.
            if (resting := (ends[:, :1] == at) & (ends[:, 1:] == at)).any():
                values = np.where(resting, self._run(node, True), values)
        return values

    def divide(self, segments: np.ndarray, shares: np.ndarray) -> None:
        """Divide these segments at these shares of their way."""
        inner, count = (shares > _SLIVER) & (shares < 1 - _SLIVER), len(self.parts.edge)
        segments, shares = np.r_[:count, segments[inner]], np.r_[np.zeros(count), shares[inner]]
        order = np.lexsort((shares, segments))
        segments, shares = segments[order], shares[order]
        new = (np.diff(segments, prepend=-1) > 0) | (np.diff(shares, prepend=0) > _SLIVER)
        segments, shares = segments[new], shares[new]
        stops = np.where(np.diff(segments, append=-1) == 0, np.roll(shares, -1), 1)
        self._refine(segments, np.c_[shares, stops])

    def _refine(self, parents: np.ndarray, shares: np.ndarray) -> None:
        if len(parents) == len(self.parts.edge):
            return
        for index in self.ends:
            self._check(len(parents), self.program.nodes[index])
        self.parts = self.parts.divided(parents, shares)
        cut = np.flatnonzero((shares != [0, 1]).any(axis=1))
        for index, ends in self.ends.items():
            self.ends[index] = ends = ends[parents]
            ends[cut] = between(ends[cut], shares[cut])

    @staticmethod
    def _check(segments: int, node: Node) -> None:
        points = 2 * segments
        if (
            segments > MAX_SEGMENTS
            or points * node.width > MAX_VALUES
            or points * node.work > MAX_WORK
        ):
            raise OverBudget


def _betti(ends: np.ndarray, tolerance: float) -> tuple[int, int]:
    edges, _, component = graph_of(arrange(ends, tolerance).vertices)
    return betti_of(edges, component)


def _widest_view(ends: np.ndarray) -> np.ndarray:
    """Segments in the few directions that hold nearly all of their spread."""
    if ends.shape[2] <= _SIZE_COLUMNS:
        return ends
    sample = ends[spread_out(len(ends), 4 * _SIZE_COLUMNS), 0]
    axes = principal_axes(sample - sample.mean(axis=0), _SIZE_COLUMNS)[1]
    return (ends.reshape(-1, len(axes)) @ axes).reshape(len(ends), 2, -1)


@kernel
def _crossings(ends: np.ndarray, breaks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The segments that cross a unit's break, and how far along."""
    segments, shares = [0 for _ in range(0)], [0.0 for _ in range(0)]
    for i in range(len(ends)):
        for at in breaks:
            for k in range(len(at)):
                start, stop = ends[i, 0, k], ends[i, 1, k]
                if (start < at[k]) != (stop < at[k]):
                    segments.append(i)
                    shares.append((at[k] - start) / (stop - start))
    return np.array(segments), np.array(shares)


@kernel
def _straight_images(
    ends: np.ndarray, breaks: np.ndarray, slopes: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """Each segment under the lines of the pieces in which its middle lies."""
    values = np.empty(ends.shape)
    for i in range(len(ends)):
        for k in range(ends.shape[2]):
            piece, middle = 0, (ends[i, 0, k] + ends[i, 1, k]) / 2
            for j in range(len(breaks)):
                piece += middle >= breaks[j, k]
            for side in range(2):
                values[i, side, k] = ends[i, side, k] * slopes[piece, k] + offsets[piece, k]
    return values
