"""What a report found about its classes, in a few sentences that its errors support."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from bettilens.estimation.overlap import Overlap
from bettilens.results.metadata import Column
from bettilens.results.rings import ring_sentences
from bettilens.results.table import mean_overlap

if TYPE_CHECKING:
    from bettilens.results.report import Report

_ERRORS = 3  # standard errors that a difference must pass
_APART = 0.005  # an overlap below this is none
_AMONG = 0.9  # the overlap from which a row is said to lie among another class
_NAMED = 3  # pairs, classes or rows that a sentence names
_NAMED_CLUSTERS = 12
_CATEGORIES = 100  # whole numbers with more distinct values than this are a quantity


def class_findings(report: "Report") -> list[str]:
    """Where the classes come apart, the pairs and rows that stay mixed, and the clusters."""
    last = report.layers[-1]
    if np.isnan(mean_overlap(report, last)[0]):
        return list(_clusters(report))
    overlap = (report.overlaps or {})[last]
    return [
        _depth(report),
        *_interleaved(report),
        *ring_sentences(report.class_rings or {}, report.layers, report.classes),
        *_pairs(report, last, overlap),
        *_rows(report, last, overlap),
        *_clusters(report),
    ]


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.0995 else f"{share:.1%}"


def listing(items: Iterable[Any], most: int) -> str:
    """Such as "a, b and c", or "a, b and 7 more"."""
    names = [str(item) for item in items]
    if len(names) > most:
        names[most:] = [f"{len(names) - most:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def layer_name(layer: str) -> str:
    """A name that cannot be read as a number."""
    return layer if layer[0].isalpha() else f"layer {layer}"


def _depth(report: "Report") -> str:
    names = [layer_name(layer) for layer in report.layers]
    means, errors = np.array([mean_overlap(report, layer) for layer in report.layers]).T
    where = f"in {names[0]}" if len(names) == 1 else "in every layer"

    def at(i: int) -> str:
        return f"{percent(means[i])} at {names[i]}"

    def above(i: int, j: int) -> bool:
        return bool(means[i] - means[j] > max(_ERRORS * np.hypot(errors[i], errors[j]), _APART))

    if all(np.nanmax(overlap.pairs) < _APART for overlap in (report.overlaps or {}).values()):
        return f"The classes are apart {where}."
    if len(names) == 1:
        return f"The classes overlap by {percent(means[0])} ± {percent(errors[0])} {where}."
    low, high, last = int(means.argmin()), int(means.argmax()), len(names) - 1
    start = 0 if above(0, low) else int(means[: low + 1].argmax())
    if above(start, low):
        end = low if above(last, low) or not above(start, last) else last
        sentence = f"The classes come apart: their overlap falls from {at(start)} to {at(end)}"
        a, b = (start + i for i in _steepest(means[start : end + 1]))
        if b - a < end - start:
            stretch = f"at {names[b]}" if b == a + 1 else f"between {names[a]} and {names[b]}"
            sentence += f", most of the way {stretch}"
        return sentence + (f". It rises again to {at(last)}." if above(last, end) else ".")
    if above(high, 0):
        return f"The classes mix: their overlap rises from {at(0)} to {at(high)}."
    least, most = percent(means[low]), percent(means[high])
    span = least if least == most else f"{least} to {most}"
    return f"The classes overlap by {span} {where}; no change is beyond the error."


def _interleaved(report: "Report") -> Iterator[str]:
    """Overlap is taken at a coarse scale. Say so where the finest one tells another story."""
    layers = [
        layer_name(layer)
        for layer, cells in report.cells.items()
        if mean_overlap(report, layer)[0] > 0.1 and all(cell.separation > 0.6 for cell in cells)
    ]
    if layers:
        where = (
            "In every layer" if len(layers) == len(report.layers) else f"At {listing(layers, 3)}"
        )
        yield f"{where} they interleave rather than blend: rows lie much nearer their own class."


def _steepest(means: np.ndarray) -> tuple[int, int]:
    """The ends of the shortest stretch that makes more than half of the whole fall."""
    for length in range(1, len(means)):
        falls = means[:-length] - means[length:]
        if falls.max() > (means[0] - means[-1]) / 2:
            break
    return int(falls.argmax()), int(falls.argmax()) + length


def _pairs(report: "Report", layer: str, overlap: Overlap) -> Iterator[str]:
    mixed = np.flatnonzero((overlap.pairs > _APART) & (overlap.pairs > 2 * overlap.pair_errors))
    mean = np.nanmean(overlap.pairs)
    standing_out = overlap.pairs - mean > np.minimum(2 * overlap.pair_errors, mean / 3)
    if standing_out[mixed].any():
        a, b = np.triu_indices(len(report.classes), 1)
        pairs = [
            f"{report.classes[a[i]]} with {report.classes[b[i]]} "
            f"({percent(overlap.pairs[i])} ± {percent(overlap.pair_errors[i])})"
            for i in mixed[np.argsort(-overlap.pairs[mixed], kind="stable")[:_NAMED]]
        ]
        yield f"Most mixed at {layer_name(layer)}: {listing(pairs, _NAMED)}."


def _rows(report: "Report", layer: str, overlap: Overlap) -> Iterator[str]:
    astray = np.flatnonzero(overlap.rows >= _AMONG)
    # Where two classes are much alike, some rows come out high by chance.
    usual = [
        overlap.of_class(report.row_classes[i], len(report.classes))[0][overlap.among[i]]
        for i in astray
    ]
    astray = astray[np.less(usual, 0.4)]
    if len(astray):
        named = [
            f"row {report.rows[i]} ({report.classes[report.row_classes[i]]} among "
            f"{report.classes[overlap.among[i]]})"
            for i in astray[np.lexsort((report.rows[astray], -overlap.rows[astray]))[:_NAMED]]
        ]
        count = "1 row lies" if len(astray) == 1 else f"{len(astray):,} rows lie"
        which = ", such as" if len(astray) > _NAMED else ":"
        which += f" {listing(named, _NAMED)}"
        yield f"At {layer_name(layer)}, {count} among another class{which}."


def _clusters(report: "Report") -> Iterator[str]:
    """The classes with several clusters, those of the deepest layers first."""
    layers, found = report.layers, []
    level = 0.05 / (len(layers) * len(report.classes))  # any cell could have been the one
    for i, label in enumerate(report.classes):
        peaks = [cells[i].peaks for cells in report.cells.values()]
        for end, own in reversed(list(enumerate(peaks))):
            if own is None or own.count == 1:
                continue
            # That curves and sheets fall into their components is no news.
            thin = report.cells[layers[end]][i].dimension < 3 and not report.metadata
            expected = report.betti(layers[end], label)[0] if thin else 1
            if (own.p_values[: own.count] <= level).sum() > max(expected, 1):
                start = end
                while start and (before := peaks[start - 1]) and before.count == own.count:
                    start -= 1
                found.append((-end, start, i))
                break
    found.sort()
    named = found if len(found) <= _NAMED + 2 else found[:_NAMED]
    for end, start, i in named:
        yield _cluster_sentence(report, i, layers[start], layers[-end])
    if rest := [report.classes[i] for *_, i in found[len(named) :]]:
        yield f"Classes {listing(rest, 8)} also hold several clusters in some layer."


def _cluster_sentence(report: "Report", index: int, first: str, layer: str) -> str:
    label = report.classes[index]
    members, name = report.peaks(layer, label).members, report.class_name(label)
    sizes = np.bincount(members)
    opening = f"{name[0].upper()}{name[1:]} holds {len(sizes)} clusters at {layer_name(layer)}"
    opening += f" (as many since {layer_name(first)})" * (first != layer)
    own = report.row_classes == index
    explained = [
        (*_made_of(column.at(own), members), variable)
        for variable, column in (report.metadata or {}).items()
    ]
    share, parts, variable = max(explained, key=lambda each: each[0], default=(0, [], ""))
    if share < 0.5:
        if sizes[0] == sizes[-1]:
            return f"{opening}, of {sizes[0]} rows each."
        span = listing(sizes, 4) if len(sizes) <= 4 else f"{sizes[-1]} to {sizes[0]}"
        return f"{opening}, of {span} rows."
    parts = [f"{part} of {size:,} rows)" for part, size in zip(parts, sizes, strict=True)]
    parts[1:] = [part.removesuffix(" rows)") + ")" for part in parts[1:]]
    return f"{opening}, by {variable}: {listing(parts, _NAMED_CLUSTERS)}."


def _made_of(column: Column, members: np.ndarray) -> tuple[float, list[str]]:
    """The share of the clustering that a variable explains, and for each cluster its values."""
    there = ~np.isnan(column.values)
    values, held, sizes = column.values[there], members[there], np.bincount(members)
    kinds, codes = np.unique(values, return_inverse=True)
    if len(kinds) < 2 or not np.bincount(held, minlength=len(sizes)).all():
        return 0, []
    few = len(kinds) <= min(_CATEGORIES, len(values) / 5)
    if not column.names and not (few and column.whole):
        ranks = (np.cumsum(counts := np.bincount(codes)) - counts / 2)[codes]
        means = np.bincount(held, ranks) / np.bincount(held)
        groups = [values[held == i] for i in range(len(sizes))]
        ends = [np.quantile(group, [0.05, 0.95], method="nearest") for group in groups]
        return means[held].var() / ranks.var(), [
            f"{low:.4g} to {high:.4g} ({((low <= group) & (group <= high)).sum() / size:.0%}"
            for (low, high), group, size in zip(ends, groups, sizes, strict=True)
        ]
    table = np.zeros((len(kinds), len(sizes)), np.int64)
    np.add.at(table, (codes, held), 1)
    # How much better two rows of one value agree in their cluster than any two rows do.
    agreeing = (table * (table - 1) / (table.sum(axis=1, keepdims=True) - 1).clip(min=1)).sum()
    chance = ((table.sum(axis=0) / len(values)) ** 2).sum()
    phrases = []
    for counts, size in zip(table.T, sizes, strict=True):
        order = np.argsort(-counts, kind="stable")
        top = order[: min(np.searchsorted(counts[order].cumsum(), 0.75 * counts.sum()) + 1, _NAMED)]
        names = [column.names[int(k)] if column.names else str(int(k)) for k in kinds[top]]
        phrases.append(f"{' or '.join(names)} ({counts[top].sum() / size:.0%}")
    return (agreeing / len(values) - chance) / (1 - chance), phrases
