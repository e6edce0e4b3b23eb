"""A sentence for each thing that a step did. Their counts are those of the report's table."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from bettilens.steps.records import KINDS, Transition, Unit
from bettilens.tracking.feature import NOUNS, Feature

if TYPE_CHECKING:
    from bettilens.results.report import Report

_ENDINGS = {
    ("cut", "cut"): "cut {}",
    ("glue", "closed"): "glued {} shut",
    ("glue", "merged"): "glued {} onto another",
    ("squeeze", "closed"): "squeezed {} shut",
    ("squeeze", "merged"): "squeezed {} into another",
    ("stretch", "cut"): "stretched {} apart",
    ("stretch", "merged"): "stretched {} out of sight",
}
_BIRTHS = {  # by cause, for a component and for a loop or void
    ("cut", 0): "cut {new} off {whose}",
    ("cut", 1): "tore {new} open in {whose}",
    ("glue", 1): "glued {whose} into {new}",
    ("squeeze", 1): "squeezed {whose} into {new}, which may be a near miss",
    ("stretch", 0): "stretched {whose} into {new}, at this sample's resolution",
    ("stretch", 1): "stretched {whose} into {new}, at this sample's resolution",
}
_UNIT_KINDS = {"cut": ("jump", "steep"), "glue": ("flat", "fold", "constant")}


def verdicts(report: "Report", layer: str, label: Any) -> list[str]:
    own = report.transition(layer, label)
    if own.source is None:
        return []
    source, whose = report.sources[layer], report.class_name(label)
    steps = [own.before, own] if own.before else [own]
    name = layer if layer[0].isalpha() else f"layer {layer}"
    sentences: list[str] = []
    told: set[str | None] = set()

    def say(kind: str | None, deed: str) -> None:
        """Name who did something of this kind, and the first time the units that did it."""
        who, step = name, own
        if own.before and kind not in own.kinds and kind in own.before.kinds:
            who, step = f"the steps from {source} to {layer}", own.before
        sentences.append(f"{who} {deed}{'' if kind in told else _units(step, kind)}")
        told.add(kind)

    deeds = list(_deeds(report, source, layer, label))
    for kind, deed in deeds:
        say(kind, deed)
    was, now = (report.shape(end, label) for end in (source, layer))
    if was.betti != now.betti and not deeds:
        able = {1: ("cut", "stretch"), -1: ("glue", "squeeze"), 0: KINDS}
        causes = able[(now.betti[0] > was.betti[0]) - (now.betti[0] < was.betti[0])]
        kinds = " and ".join(kind for kind in causes if any(kind in step.kinds for step in steps))
        change = f"from {was.label()} to {now.label()}"
        unexplained = f"{whose} went {change} at {name}, for no cause that the rows show"
        sentences.append(f"{name} took {whose} {change} by {kinds}" if kinds else unexplained)
    if "glue" not in told and (glued := _latest([len(step.glued) for step in steps])):
        say("glue", f"glued {_count(glued, 'row')} of {whose}")
    if "cut" not in told and (torn := _latest([len(step.torn) for step in steps])):
        say("cut", f"cut between {_count(torn, 'pair')} of neighbours in {whose}")
    if own.rounded is not None and len(own.rounded):
        rows = _count(len(own.rounded), "row")
        say(None, f"rounded {rows} of {whose} onto others, which is no glue: its float type did it")
    if mixed := sum(len(step.mixed) for step in steps):
        for_good = ", for good" * _leads_to_the_end(report, layer)
        say(None, f"glued {_count(mixed, 'row')} of {whose} to another class{for_good}")
    return sentences


def _deeds(
    report: "Report", source: str, layer: str, label: Any
) -> Iterator[tuple[str | None, str]]:
    """What a step did to the features that the table counts, and the kind of each deed."""
    whose = report.class_name(label)
    for dim in reversed(range(len(report.surviving(layer, label)))):
        before, after = (_counted(report, end, label, dim) for end in (source, layer))
        if before is None or after is None:
            continue
        gone = [feature for number, feature in before.items() if number not in after]
        new = [feature for number, feature in after.items() if number not in before]
        for (kind, fate), phrase in _ENDINGS.items():
            if ended := sum((f.ended, f.ended_by, f.fate) == (layer, kind, fate) for f in gone):
                yield kind, phrase.format(_share(ended, len(before), whose, NOUNS[dim]))
        # On a side branch a feature can be lost while the main path keeps it.
        if lost := sum(layer not in f.bars and f.ended != layer for f in gone):
            yield None, f"lost {_count(lost, NOUNS[dim])} of {whose} on its own branch"
        if hidden := sum(layer in f.bars for f in gone):
            what = _count(hidden, NOUNS[dim])
            yield None, f"hid {what} of {whose} from the sample, without ending any"
        for (kind, made), phrase in _BIRTHS.items():
            born = sum((f.born, f.born_by) == (layer, kind) for f in new)
            if born and made == min(dim, 1):
                more = f"more {NOUNS[dim]}" if len(after) > born else f"new {NOUNS[dim]}"
                yield kind, phrase.format(whose=whose, new=_count(born, more))
        if back := sum(source in f.bars for f in new):
            yield None, f"brought {_count(back, NOUNS[dim])} of {whose} back into sight"


def _counted(report: "Report", layer: str, label: Any, dim: int) -> dict[int, Feature] | None:
    """The features that a number in the table counts; None if it has other evidence than they."""
    living = {f.number: f for f in report.features(label) if f.dim == dim and layer in f.bars}
    shown = {number: f for number, f in living.items() if f.bars[layer] is not None}
    count = report.betti(layer, label)[dim]
    return next((each for each in (living, shown) if len(each) == count), None)


def _leads_to_the_end(report: "Report", layer: str) -> bool:
    """Whether the last layer comes from this one, and not from round it."""
    later: str | None = report.layers[-1]
    while later not in (layer, None):
        later = report.sources.get(str(later))
    return later == layer


def _latest(counts: list[int]) -> int:
    return counts[-1] or counts[0]


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _share(count: int, total: int, whose: str, noun: str) -> str:
    if count < total:
        return f"{count} of {whose}'s {total} {noun}s"
    every = "both" if total == 2 else f"all {total}"
    return f"{whose}'s {noun}" if total == 1 else f"{every} of {whose}'s {noun}s"


def _units(step: Transition, kind: str | None) -> str:
    units = [unit for unit in step.units if unit.kind in _UNIT_KINDS.get(kind or "", ())]
    if not units:
        return ""
    text = ", ".join(map(unit_text, units))
    if len(units) > 2:
        doings = {_doing(unit) for unit in units}
        text = (
            f"{len(units)} units, each {doings.pop()}"
            if len(doings) == 1
            else f"{len(units)} units"
        )
    if kind == "cut" and not step.jump:
        text += "; a steep slope and no jump, so cut only at this sample's resolution"
    return f" ({text})"


def unit_text(unit: Unit) -> str:
    """A unit and what it does, such as `unit 3 flat below 0.0`."""
    return f"unit {unit.index} {_doing(unit)}"


def _doing(unit: Unit) -> str:
    side = "below" if unit.below else "above"
    verb = {"flat": f"flat {side}", "fold": "folds at", "constant": "always"}.get(unit.kind, "at")
    return f"{verb} {unit.at}"
