"""Join the patches of a nerve whose images meet in a node.

Hulls only propose, since a bent patch is thinner than its hull. Each region of such pairs counts
once two inputs are found in it that the node sends to one point, and its source does not.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from bettilens.geometry.graphs import components
from bettilens.steps.images.hulls import APART, DILATIONS, Contacts, Hulls
from bettilens.steps.images.image import OverBudget
from bettilens.steps.images.nerve import TOUCHING, Glue, Nerve
from bettilens.steps.program import Program
from bettilens.steps.witnesses import TRIALS, find_meetings, spans_of

MAX_PAIRS = 200_000  # of patches whose hulls are tested in one node
_MAX_TRIALS = 96


def glued(old: Nerve, program: Program, index: int, values: np.ndarray) -> Nerve:
    """The nerve in a node, given the rows there. It is `old` itself if no patches come near."""
    if not np.isfinite(values).all():
        raise OverBudget
    hulls = Hulls(old.patches, values)
    pairs = hulls.candidates()
    pairs = pairs[old.levels[*pairs.T] > 0]
    if len(pairs) > MAX_PAIRS:
        raise OverBudget
    contacts = hulls.meet(pairs)
    contacts = contacts.only(contacts.levels < old.levels[*pairs.T])
    pairs = contacts.pairs
    if not len(pairs):
        return old

    adjacent = csr_array(old.levels <= TOUCHING)
    region, far = _regions(pairs, adjacent), (adjacent @ adjacent).toarray()[*pairs.T] == 0
    order = np.lexsort((~far, contacts.levels, region))
    groups = np.split(order, np.cumsum(np.bincount(region))[:-1])
    each = np.clip(_MAX_TRIALS // len(groups), 2, 2 * TRIALS)
    trials = np.concatenate([group[_leading(len(group), each)] for group in groups])
    trials = trials[contacts.levels[trials] <= TOUCHING]
    proven, witnesses = _prove(old, contacts.only(trials), program, index)

    # A far contact without proof stays in doubt, as does one that needs the hulls grown.
    counted = np.isin(region, region[trials[proven]])
    levels = np.where(counted, contacts.levels, APART - 1)
    kept = (counted | np.isin(region, region[far])) & (levels < old.levels[*pairs.T])
    if not kept.any():
        return old
    glue = Glue(index, contacts.only(levels <= TOUCHING).rows, witnesses)
    glues = (*old.glues, glue) if len(proven) else old.glues
    nerve = replace(old, levels=old.levels.copy(), found_in=old.found_in.copy(), glues=glues)
    for a, b in (pairs[kept].T, pairs[kept].T[::-1]):
        nerve.levels[a, b], nerve.found_in[a, b] = levels[kept], index
    return nerve


def _prove(
    nerve: Nerve, contacts: Contacts, program: Program, index: int
) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the contacts near which the node glues two inputs, and those inputs."""
    points, patches = nerve.cover.points, nerve.patches
    means = patches.means(points)[contacts.pairs]
    inside = (points[contacts.corners] * contacts.weights[:, None, :, None]).sum(axis=2)
    starts = means + DILATIONS[contacts.levels, None, None] * (inside - means)
    if not len(starts):
        return np.empty(0, np.int64), starts
    vertices, which = np.unique(contacts.pairs, return_inverse=True)
    spans = np.array([spans_of(points[patches.rows(vertex)]) for vertex in vertices])
    met, witnesses = find_meetings(program.function(index), starts, spans[which.reshape(-1, 2)])
    new = program.glues(program.dominators[index], index, witnesses)
    return met[new], witnesses[new]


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
