"""Carry a thick class's nerve through a program: divide it at jumps, and join what is glued."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from bettilens.geometry.graphs import components
from bettilens.geometry.sampling import distinct_rows, spread_out
from bettilens.steps.images.cover import COLUMNS, MAX_PATCHES, sets_of, sharing
from bettilens.steps.images.hulls import APART, DILATIONS, Hulls
from bettilens.steps.images.image import Evidence, OverBudget, few_columns
from bettilens.steps.images.nerve import TOUCHING, Glue, Nerve
from bettilens.steps.program import Program
from bettilens.steps.records import Shape
from bettilens.steps.witnesses import TRIALS, find_meetings, spans_of

MAX_PAIRS = 200_000  # of patches whose hulls are tested in one node
_LEAST_ROWS = 10  # a smaller component is a sliver, of which another sample may hold more or fewer
_MAX_TRIALS = 96


def patch_images(
    program: Program, start: Nerve, shape: Shape, targets: set[int]
) -> dict[int, Evidence]:
    """The image in each of the target nodes that the budget reaches, given the input's."""
    points, patches = start.cover.points, start.patches
    targets = {index for index in targets if program.affords(len(points), [index])}
    order = program.ancestors(targets)
    values = program.run(points, targets)
    # Points a little beyond the rows show where another sample might find one more sliver.
    jumping = [i for i in order if not program.nodes[i].continuous and program.nodes[i].straight]
    means = patches.means(points)[patches.owners]
    probes = means + DILATIONS[-1] * (points[patches.members] - means)
    probed = program.run(probes[spread_out(len(probes), 2 * len(points))], jumping)

    found, slivers = {0: Evidence(start, shape)}, {0: False}
    for index in order:
        node, source = program.nodes[index], program.dominators[index]
        if not (node.continuous or node.straight) or not found.keys() >= set(node.parents):
            continue
        old, was = found[source]
        assert isinstance(old, Nerve)
        slivers[index] = slivers[source]
        if program.embeds(index):
            found[index] = found[source]
            continue
        nerve = old
        try:
            if crossed := sorted(set(jumping).intersection(program.ancestors([index], source))):
                upstream = [i for i in program.ancestors([index]) if i in jumping]
                side = _sides(program, upstream, values, probed)
                slivers[index] |= not np.isin(side[len(points) :], side[: len(points)]).all()
                nerve = _divided(old, side[: len(points)], _sides(program, crossed, values), values)
            if not program.one_to_one(index):
                nerve = _glued(nerve, program, index, values[index])
        except OverBudget:
            continue
        if nerve.side is old.side and nerve.glues is old.glues:
            # Nothing is proven, so the numbers stand; but a near miss puts them in doubt.
            settled = (True, True) if nerve is old else nerve.confident
            sure = (
                was.confident[0] and settled[0] and not (crossed and slivers[index]),
                was.confident[-1] and settled[1],
            )
            found[index] = Evidence(old, Shape(old.betti, sure, "estimated"))
            continue
        small = nerve.side.any() and min(map(len, nerve.components())) < _LEAST_ROWS
        components_sure = nerve.confident[0] and not (small or slivers[index])
        sure = (
            components_sure and shape.confident[0],
            nerve.confident[1] and all(shape.confident[:2]),
        )
        found[index] = Evidence(nerve, Shape(nerve.betti, sure, "estimated"))
    return {index: found[index] for index in found.keys() & {0, *targets}}


def _sides(program: Program, jumping: list[int], *runs: dict[int, np.ndarray]) -> np.ndarray:
    """For the rows of all the runs, a number shared by those on one side of every jump."""
    beyond = []
    for node in (program.nodes[index] for index in jumping):
        assert node.activation and node.activation.pieces
        x = np.concatenate([values[node.parents[0]] for values in runs])
        beyond += [np.sign(x - at).astype(np.float32) for at in node.activation.pieces.jumps]
    return distinct_rows(np.concatenate(beyond, axis=1))[1]


def _divided(
    old: Nerve, side: np.ndarray, latest: np.ndarray, values: dict[int, np.ndarray]
) -> Nerve:
    """The nerve with its patches divided by each row's `side` of all jumps so far.

    Parts that met before may still do so if they are on one side of the `latest` jumps.
    """
    side, whole = np.unique(side, return_inverse=True)[1], old.cover.patches
    if side.max() == old.side.max():
        return old
    keys, owners = np.unique(
        whole.owners * (side.max() + 1) + side[whole.members], return_inverse=True
    )
    if len(keys) > MAX_PATCHES:
        raise OverBudget
    patches = sets_of(owners, whole.members)
    nerve = replace(old, side=side, patches=patches, origin=keys // (side.max() + 1))
    parent = nerve.parents(old)
    levels, found_in = (each[np.ix_(parent, parent)] for each in (old.levels, old.found_in))
    split = np.bincount(parent)[parent] > 1
    own = latest[patches.members[patches.starts[:-1]]]
    levels[own[:, None] != own] = APART
    shared = sharing(patches)
    pairs = np.argwhere(np.triu((levels < APART) & (split[:, None] | split) & ~shared, 1))
    for index in np.unique(found_in[*pairs.T]).tolist():
        again = pairs[found_in[*pairs.T] == index]
        hulls = Hulls(patches, few_columns(values[index], COLUMNS))
        levels[*again.T] = levels[*again.T[::-1]] = hulls.meet(again)[0]
    return replace(nerve, levels=levels, found_in=found_in)


def _glued(old: Nerve, program: Program, index: int, values: np.ndarray) -> Nerve:
    """The nerve with the patches joined that meet in a node.

    Hulls only propose: a bent patch is thinner than its hull. Each region of such pairs counts
    once two inputs are found in it that the node sends to one point, and its source does not.
    """
    if not np.isfinite(values).all():
        raise OverBudget
    hulls = Hulls(old.patches, few_columns(values, COLUMNS))
    pairs = hulls.candidates()
    pairs = pairs[old.levels[*pairs.T] > 0]
    if len(pairs) > MAX_PAIRS:
        raise OverBudget
    levels, corners, weights = hulls.meet(pairs)
    nearer = np.flatnonzero(levels < old.levels[*pairs.T])
    pairs, levels, corners, weights = (a[nearer] for a in (pairs, levels, corners, weights))
    if not len(pairs):
        return old

    adjacent = csr_array(old.levels <= TOUCHING)
    region = _regions(pairs, adjacent)
    far = (adjacent @ adjacent).toarray()[*pairs.T] == 0
    order = np.lexsort((~far, levels, region))
    groups = np.split(order, np.cumsum(np.bincount(region))[:-1])
    most = max(_MAX_TRIALS // len(groups), 2)
    trials = np.concatenate(
        [group[_leading(len(group), min(most, 2 * TRIALS))] for group in groups]
    )
    trials = trials[levels[trials] <= TOUCHING]
    points = old.cover.points
    means = old.patches.means(points)[pairs[trials]]
    starts = (points[corners[trials]] * weights[trials, None, :, None]).sum(axis=2)
    starts = means + DILATIONS[levels[trials], None, None] * (starts - means)
    spans = {v: spans_of(points[old.patches.rows(v)]) for v in np.unique(pairs[trials]).tolist()}
    reach = np.array([[spans[a], spans[b]] for a, b in pairs[trials].tolist()])
    proven, witnesses = trials[:0], starts[:0]
    if len(trials):
        met, witnesses = find_meetings(program.function(index), starts, reach)
        new = program.glues(program.dominators[index], index, witnesses)
        proven, witnesses = trials[met[new]], witnesses[new]

    counted = np.isin(region, region[proven])
    # A far contact without proof stays in doubt, as does one that needs the hulls grown.
    kept = counted | np.isin(region, region[far])
    levels = np.where(counted, levels, APART - 1)
    kept &= levels < old.levels[*pairs.T]
    if not kept.any():
        return old
    nerve = replace(old, levels=old.levels.copy(), found_in=old.found_in.copy())
    for a, b in (pairs[kept].T, pairs[kept].T[::-1]):
        nerve.levels[a, b], nerve.found_in[a, b] = levels[kept], index
    touching = counted & (levels <= TOUCHING)
    rows = np.unique(
        corners[touching][np.broadcast_to(weights[touching, None] > 0, corners[touching].shape)]
    )
    return (
        replace(nerve, glues=(*old.glues, Glue(index, rows, witnesses))) if len(proven) else nerve
    )


def _leading(n: int, count: int) -> np.ndarray:
    """At most `count` of `n` positions, crowded towards the first."""
    return np.unique((n * (np.arange(count) / count) ** 2).astype(np.int64))


def _regions(pairs: np.ndarray, adjacent: csr_array) -> np.ndarray:
    """Number the pairs alike that are linked by moving one patch at a time to a neighbour."""
    number = np.full(adjacent.shape, -1, np.int32)
    number[*pairs.T] = number[*pairs.T[::-1]] = np.arange(len(pairs))
    links = []
    for moving, fixed in (pairs.T, pairs.T[::-1]):
        own, beside = adjacent[moving].tocoo().coords
        other = number[beside, fixed[own]]
        links.append(np.c_[own, other][other > own])
    return components(len(pairs), *np.concatenate(links).T)
