"""Carry a thick class's nerve through a program: divide it at jumps, and join what is glued."""

from dataclasses import replace

import numpy as np

from bettilens.geometry.sampling import distinct_rows, spread_out
from bettilens.steps.images.cover import MAX_PATCHES, sets_of, sharing
from bettilens.steps.images.gluing import glued
from bettilens.steps.images.hulls import APART, DILATIONS, Hulls
from bettilens.steps.images.image import Evidence, OverBudget
from bettilens.steps.images.nerve import Nerve
from bettilens.steps.program import Program
from bettilens.steps.records import Shape

_LEAST_ROWS = 10  # a smaller component is a sliver, of which another sample may hold more or fewer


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
                nerve = glued(nerve, program, index, values[index])
        except OverBudget:
            continue
        if nerve.side is old.side and nerve.glues is old.glues:
            # Nothing is proven, so the numbers stand; but a near miss puts them in doubt.
            settled = (True,) * len(was.betti) if nerve is old else nerve.confident
            nerve, before, thin = old, was, bool(crossed) and slivers[index]
        else:
            settled, before = nerve.confident, shape
            small = nerve.side.any() and min(map(len, nerve.components())) < _LEAST_ROWS
            thin = small or slivers[index]
        sure = [each and earlier for each, earlier in zip(settled, before.confident, strict=False)]
        sure[0] &= not thin
        found[index] = Evidence(nerve, Shape(nerve.betti[: len(sure)], tuple(sure), "estimated"))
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
        hulls = Hulls(patches, values[index])
        levels[*again.T] = levels[*again.T[::-1]] = hulls.meet(again).levels
    return replace(nerve, levels=levels, found_in=found_in)
