"""Decide from a trace which arrays to keep, and what each was computed from."""

from dataclasses import dataclass, field

import torch
from torch import nn

from bettilens.capturing.selection import Layers, name_calls, select
from bettilens.capturing.tracing import AUXILIARY, Observation, Trace, Value
from bettilens.capturing.watching import OUTPUT, ROOT, Call, Slot, is_leaf
from bettilens.representations import INPUT


@dataclass
class Plan:
    """The arrays of a capture.

    Attributes:
        slots: For each array in order, where its columns come from. Only "input" has several.
        sources: For each array but "input", the one that it was computed from.
        unlisted: The arrays that are only some layer's own input.
        required: The layers that the user named outright.
        halves: The layers that return two like tensors, and hold only the first.
        notes: What a reader of the results must know.
    """

    slots: dict[str, list[Slot]] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)
    unlisted: set[str] = field(default_factory=set)
    required: set[str] = field(default_factory=set)
    halves: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)

    def drop(self, name: str) -> None:
        """Take an array out; what came from it now comes from its source."""
        del self.slots[name]
        self.unlisted.discard(name)
        source = self.sources.pop(name)
        self.sources = {k: source if v == name else v for k, v in self.sources.items()}


def make_plan(trace: Trace, layers: Layers) -> Plan:
    """The plan for the chosen layers, or by default for all that compute something."""
    plan = Plan()
    names = name_calls(trace)
    outputs = {call: trace.seen.get(Slot(call, OUTPUT)) for call in names}
    usable = {call for call, output in outputs.items() if output and output.layout}
    if layers is None:
        chosen = _by_default(trace, [call for call in names if call in usable])
        rowless = [
            name
            for call, name in names.items()
            if call not in usable and (out := outputs[call]) and out.value.origins - {AUXILIARY}
        ]
        if rowless:
            plan.notes.append(f"Left out for want of a row for each sample: {listing(rowless)}.")
    else:
        chosen, named = select(layers, trace, names, usable)
        plan.required = {names[call] for call in named}
    if any(isinstance(module, torch.jit.ScriptModule) for module in trace.callees.values()):
        plan.notes.append(
            "TorchScript hides its layers; pass the model as it was before scripting to see them."
        )

    parts = plan.slots[INPUT] = _input_slots(trace, plan)
    # The latest array for each recorded tensor. The order of the keys is that of first recording.
    held = dict.fromkeys(parts, INPUT)
    for call, name in names.items():
        if call not in chosen:
            continue
        slot = _output(trace, call)
        given = _own_input(trace, call)
        if given is None:
            source = held.get(slot) or _upstream(trace, trace.seen[slot].value, held)
        elif given in held and (held[given] != INPUT or len(parts) == 1):
            source = held[given]
        else:
            source = f"{name} (input)"
            plan.slots[source] = [given]
            plan.sources[source] = held.get(given) or _upstream(
                trace, trace.seen[given].value, held
            )
            plan.unlisted.add(source)
            held[given] = source
        plan.slots[name], plan.sources[name], held[slot] = [slot], source, name
    paired = [call for call in names if call in chosen and call in trace.pairs]
    summed = [names[call] for call in paired if trace.sum_of(trace.pairs[call])]
    plan.halves = {names[call] for call in paired} - set(summed)
    if summed:
        plan.notes.append(
            f"These return two tensors that the model adds, and hold the sum: {listing(summed)}."
        )
    return plan


def listing(names: list[str]) -> str:
    """Some names for a note, without letting it run on."""
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return ", ".join(map(repr, names[:5])) + more


def _by_default(trace: Trace, calls: list[Call]) -> set[Call]:
    """Every call that depends on the data, less those that only hand on another's output."""
    last: dict[Slot, Call] = {}
    chosen = set()
    for call in calls:
        if not _is_data(trace.seen[Slot(call, OUTPUT)]) or _computes_weights(trace, call):
            continue
        slot = _output(trace, call)
        inner = last.get(slot)
        leaf = is_leaf(trace.callees[call])
        if inner is not None and call in trace.around[inner]:
            if not leaf or call == ROOT:
                continue
            chosen.discard(inner)  # A module goes by its name, not by that of its last function.
        elif inner is not None and not leaf:
            continue
        chosen.add(call)
        last[slot] = call
    return chosen


def _computes_weights(trace: Trace, call: Call) -> bool:
    callees = (trace.callees[outer] for outer in trace.around[call])
    return any(isinstance(m, nn.utils.parametrize.ParametrizationList) for m in callees)


def _is_data(observation: Observation) -> bool:
    if observation.value.origins:
        return observation.value.origins != {AUXILIARY}
    # The trail is lost where a model goes through numpy, but then the samples still differ.
    return observation.excerpt is not None and bool(
        (observation.excerpt != observation.excerpt[0]).any()
    )


def _input_slots(trace: Trace, plan: Plan) -> list[Slot]:
    """The model's arguments that are coordinates, with token ids replaced by their embeddings."""
    arguments = [
        slot
        for slot in trace.inputs[ROOT]
        if trace.seen[slot].layout and slot.position in trace.seen[slot].value.origins
    ]
    lookups = [
        Slot(call, OUTPUT)
        for call in trace.finished
        if call.kind == "lookup"
        and trace.seen[Slot(call, OUTPUT)].layout
        and any(trace.seen[slot].value.ids for slot in trace.inputs[call])
    ]
    if lookups:
        plan.notes.append("Token ids are no coordinates, so 'input' holds their embeddings.")
    looked_up = frozenset().union(*(trace.seen[slot].value.origins for slot in lookups))
    numbers = [slot for slot in arguments if slot.position not in looked_up]
    coordinates = [
        slot
        for slot in numbers
        if trace.seen[slot].is_real or trace.seen[slot].dtype == torch.uint8
    ]
    parts = coordinates + lookups or numbers
    if not parts:
        raise ValueError("x holds no dense tensor with a row for each sample")
    if len(parts) > 1:
        plan.notes.append(f"'input' holds {len(parts)} tensors side by side.")
    return parts


def _own_input(trace: Trace, call: Call) -> Slot | None:
    """The first argument of a call that holds coordinates of the samples."""
    if total := trace.sum_of([trace.seen[slot].value for slot in trace.inputs[call]]):
        return total
    for slot in trace.inputs[call]:
        observation = trace.seen[slot]
        if observation.layout and observation.is_real and _is_data(observation):
            return _original(trace, slot)
    return None


def _output(trace: Trace, call: Call) -> Slot:
    """Where a call's output is recorded. Of an update and a residual, that is at their sum."""
    return trace.sum_of(trace.pairs.get(call, [])) or _original(trace, Slot(call, OUTPUT))


def _original(trace: Trace, slot: Slot) -> Slot:
    """The first slot that held the same rows, in whatever shape."""
    mine = trace.seen[slot].excerpt
    for form in trace.seen[slot].value.forms():
        theirs = trace.seen[form.slot].excerpt if form.slot else None
        if form.slot and mine is not None and theirs is not None and torch.equal(mine, theirs):
            slot = form.slot
    return slot


def _upstream(trace: Trace, value: Value, held: dict[Slot, str]) -> str:
    """The nearest recorded array that a value comes from; where paths merge, the earliest."""
    nearest: set[Slot] = set()
    visited, waiting = {value}, list(value.parents)
    while waiting:
        value = waiting.pop()
        if value in visited:
            continue
        visited.add(value)
        if value.slot in held:
            nearest.add(value.slot)
        else:
            waiting.extend(value.parents)
    return next((name for slot, name in held.items() if slot in nearest), INPUT)
