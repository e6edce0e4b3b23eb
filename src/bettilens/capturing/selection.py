"""Name the calls of a forward pass, and pick those that the user asked for."""

import inspect
from collections import Counter
from collections.abc import Callable, Iterable

from torch import nn

from bettilens._util.errors import unknown_name
from bettilens._util.names import matches
from bettilens.capturing.tracing import Trace
from bettilens.capturing.watching import Call
from bettilens.representations import INPUT

Selector = str | type[nn.Module] | nn.Module | Callable[..., bool]
Layers = Selector | Iterable[Selector] | None


def name_calls(trace: Trace) -> dict[Call, str]:
    """A distinct name for each module call and functional activation, in order of finishing."""
    calls = [call for call in trace.finished if call.kind in ("module", "function")]
    counts = Counter(call[:2] for call in calls)
    names = {}
    for call in calls:
        name = call.name
        if call.kind == "function" and name in trace.modules:
            name += "()"
        elif name == INPUT:
            name += " (module)"
        elif not name:
            name = "output (model)" if "output" in trace.modules else "output"
        names[call] = f"{name}#{call.number + 1}" if counts[call[:2]] > 1 else name
    return names


def select(
    layers: Layers, trace: Trace, names: dict[Call, str], usable: set[Call]
) -> tuple[set[Call], set[Call]]:
    """The calls that `layers` picks, and those among them that it names outright."""
    single = isinstance(layers, str | nn.Module) or not isinstance(layers, Iterable)
    selectors: list = [layers] if single else list(layers)  # type: ignore[arg-type]
    if not selectors:
        raise ValueError("layers is empty; leave it out to capture every layer")
    chosen: set[Call] = set()
    named: set[Call] = set()
    for selector in selectors:
        test = _as_predicate(selector, {*names.values(), *(call.name for call in names)})
        matched = {
            call
            for call, name in names.items()
            if any(test(alias, trace.callees[call]) for alias in {name, call.name or name})
        }
        if not matched & usable and selector != INPUT:
            raise ValueError(_why_nothing(selector, matched, trace, names, usable))
        chosen |= matched & usable
        named |= {call for call in matched & usable if selector == names[call]}
    return chosen, named


def _as_predicate(selector: Selector, names: set[str]) -> Callable[[str, nn.Module], bool]:
    if isinstance(selector, str):
        found = set(matches(selector, names))
        return lambda name, _: name in found
    if isinstance(selector, type):
        return lambda _, module: isinstance(module, selector)
    if isinstance(selector, nn.Module):
        return lambda _, module: module is selector
    if not callable(selector):
        raise TypeError(
            "layers takes names, globs, modules, module types or predicates, "
            f"not {type(selector).__name__}"
        )
    parameters = inspect.signature(selector).parameters.values()
    if sum(p.default is p.empty for p in parameters) == 1:
        return lambda name, _: selector(name)
    return selector


def _why_nothing(
    selector: Selector, matched: set[Call], trace: Trace, names: dict[Call, str], usable: set[Call]
) -> str:
    known = [name for call, name in names.items() if call in usable]
    if matched:
        name = min(names[call] for call in matched)
        return f"layer {name!r} gives no floating-point output with a row for each sample"
    if isinstance(selector, str):
        nearest = unknown_name("layer", selector, known)
        if selector in trace.modules:
            return f"module {selector!r} never runs in the forward pass, so there is {nearest}"
        return nearest
    shown = getattr(selector, "__name__", type(selector).__name__)
    more = ", ..." if len(known) > 10 else ""
    return f"no layer that runs matches {shown}; the layers are {', '.join(known[:10])}{more}"
