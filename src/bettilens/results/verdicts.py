"""A sentence for each thing that a step did."""

from typing import TYPE_CHECKING, Any

from bettilens.steps.records import Transition, Unit
from bettilens.tracking.feature import Feature

if TYPE_CHECKING:
    from bettilens.results.report import Report


NOUNS = ("component", "loop", "void")


_ENDINGS = {
    ("cut", "cut"): "cut {}",
    ("glue", "closed"): "glued {} shut",
    ("glue", "merged"): "glued {} onto another",
    ("squeeze", "closed"): "squeezed {} shut",
    ("squeeze", "merged"): "squeezed {} into another",
    ("stretch", "cut"): "stretched {} apart",
    ("stretch", "merged"): "stretched {} out of sight",
}


def verdicts(report: "Report", layer: str, label: Any) -> list[str]:
    own = report.transition(layer, label)
    if own.source is None:
        return []
    source, features = report.sources[layer], report.features(label)
    whose = f"class {label}"
    steps = [own.before, own] if own.before else [own]
    name = layer if layer[0].isalpha() else f"layer {layer}"

    def blame(kind: str) -> tuple[str, str]:
        """Who did something of this kind, and the units that did it."""
        if own.before and kind not in own.kinds and kind in own.before.kinds:
            return f"the steps from {source} to {layer}", _units(own.before, kind)
        return name, _units(own, kind)

    sentences, told = [], set()
    for dim in (1, 0):
        living = [f for f in features if f.dim == dim and source in f.bars]
        for (kind, fate), phrase in _ENDINGS.items():
            ended = [f for f in living if (f.ended, f.ended_by, f.fate) == (layer, kind, fate)]
            if ended:
                who, units = blame(kind)
                share = f"{len(ended)} of {whose}'s {len(living)} {NOUNS[dim]}s"
                if len(ended) == len(living):
                    share = f"{whose}'s {NOUNS[dim]}"
                    share = f"all {len(ended)} of {share}s" if len(ended) > 1 else share
                sentences.append(f"{who} {phrase.format(share)}{units * (kind not in told)}")
                told.add(kind)
        # On a side branch a feature can be lost while the main path keeps it.
        if lost := sum(layer not in f.bars and f.ended != layer for f in living):
            sentences.append(f"{name} lost {_count(lost, dim)} of {whose} on its own branch")

    born = [f for f in features if f.born == layer and layer in f.bars]
    for kind, dim, phrase in (
        ("cut", 0, "cut {new} off {whose}"),
        ("cut", 1, "tore {new} open in {whose}"),
        ("glue", 1, "glued {whose} into {new}"),
        ("squeeze", 1, "squeezed {whose} into {new}, which may be a near miss"),
        ("stretch", 0, "stretched {whose} into {new}, at this sample's resolution"),
        ("stretch", 1, "stretched {whose} into {new}, at this sample's resolution"),
    ):
        if count := sum((f.born_by, f.dim) == (kind, dim) for f in born):
            who, units = blame(kind)
            what = phrase.format(whose=whose, new=_count(count, dim, "more "))
            sentences.append(f"{who} {what}{units * (kind not in told)}")
            told.add(kind)

    if hidden := [f for f in features if _newly_hidden(f, source, layer)]:
        dims = [f.dim for f in hidden]
        what = " and ".join(_count(dims.count(dim), dim) for dim in (0, 1) if dim in dims)
        sentences.append(f"{name} hid {what} of {whose} from the sample, without ending any")
    for kind, counts, phrase in (
        ("glue", [len(step.glued) for step in steps], "glued {} rows of {}"),
        (
            "cut",
            [len(step.torn) for step in steps],
            "cut between {} pairs of neighbours in {}, without ending a feature",
        ),
    ):
        if any(counts) and kind not in told:
            who, units = blame(kind)
            sentences.append(f"{who} {phrase.format(counts[-1] or counts[0], whose)}{units}")
    if not sentences and report.betti(source, label) != report.betti(layer, label):
        kinds = " and ".join(sorted(set().union(*(step.kinds for step in steps))))
        was, now = (report.barcode(end, label).label() for end in (source, layer))
        sentences.append(f"{name} took {whose} from {was} to {now} by {kinds}")
    if mixed := sum(len(step.mixed) for step in steps):
        sentences.append(f"{name} glued {mixed} rows of {whose} to another class, for good")
    return sentences


def _newly_hidden(feature: Feature, source: str, layer: str) -> bool:
    return feature.bars.get(layer, 0) is None and feature.bars.get(source) is not None


def _count(count: int, dim: int, more: str = "") -> str:
    return f"{count} {more}{NOUNS[dim]}{'s' * (count != 1)}"


def _units(step: Transition, kind: str) -> str:
    wanted = {"cut": ("jump", "steep"), "glue": ("flat", "fold", "constant")}.get(kind, ())
    units = [unit for unit in step.units if unit.kind in wanted]
    if not units:
        return ""
    text = ", ".join(map(_unit, units[:2]))
    text += f" and {len(units) - 2} more" if len(units) > 2 else ""
    if kind == "cut" and not step.jump:
        text += "; a steep slope and no jump, so cut only at this sample's resolution"
    return f" ({text})"


def _unit(unit: Unit) -> str:
    side = "below" if unit.below else "above"
    verb = {"flat": f"flat {side}", "fold": "folds at", "constant": "always"}.get(unit.kind, "at")
    return f"unit {unit.index} {verb} {unit.at}"
