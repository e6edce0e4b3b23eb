"""Make rows of single tokens: one of each sample, or all of them."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from bettilens._util.checks import as_array
from bettilens.capturing.layout import Layout, TokenAxis
from bettilens.capturing.padding import Masks
from bettilens.capturing.planning import Plan, listing
from bettilens.capturing.watching import Slot
from bettilens.representations import INPUT

Tokens = int | Sequence[int] | np.ndarray | Tensor | Literal["all"] | None


class TokenChoice:
    """The tokens that become rows.

    Attributes:
        positions: One position for all samples or one for each; None for every token.
        slots: The slots that run along the chosen sequence, once `fit` has found it.
        axis: The token axis of one of them.
    """

    axis: TokenAxis

    def __init__(self, tokens: Tokens) -> None:
        self.positions = None if isinstance(tokens, str) and tokens == "all" else as_array(tokens)
        self.slots: set[Slot] = set()
        if self.positions is None:
            return
        if self.positions.shape[1:] == (1,):
            self.positions = self.positions[:, 0]
        if self.positions.dtype.kind not in "iu" or self.positions.ndim > 1:
            shown = f"{self.positions.dtype} of shape {self.positions.shape}"
            raise ValueError(
                "tokens must be a position, one position for each sample, or 'all'; "
                f"got {shown if self.positions.ndim else repr(tokens)}"
            )
        self.positions = self.positions.astype(np.int64)

    @property
    def count(self) -> int | None:
        """How many samples there must be."""
        return len(self.positions) if self.positions is not None and self.positions.ndim else None

    def fit(self, plan: Plan, layouts: dict[Slot, Layout]) -> None:
        """Settle on the sequence that most layers run along, and take out what cannot follow it."""
        for slot, layout in layouts.items():
            if not layout.tokens and len(layout.shape) == 2:  # Patches, say.
                layouts[slot] = replace(layout, tokens=(TokenAxis(1 - layout.channel),))
        along = {slot: _sequence(layout) for slot, layout in layouts.items()}
        layers = [name for name in plan.slots if name != INPUT and name not in plan.unlisted]
        votes = Counter(along[plan.slots[name][0]] for name in reversed(layers or [INPUT]))
        del votes[None]
        if not votes:
            raise ValueError("tokens= needs a sequence, but no chosen layer has a token axis")
        ((sequence, _),) = votes.most_common(1)
        self.slots = {slot for slot in along if along[slot] == sequence}
        self.axis = layouts[next(iter(self.slots))].tokens[0]
        kept = {sequence} if self.positions is None else {sequence, None}
        others = [n for n in plan.slots if n != INPUT and along[plan.slots[n][0]] not in kept]
        if named := [name for name in others if name in plan.required]:
            raise ValueError(
                f"layer {named[0]!r} does not hold the tokens of the other chosen layers; "
                "capture it separately"
            )
        if listed := [name for name in others if name not in plan.unlisted]:
            plan.notes.append(f"Left out, as they do not hold these tokens: {listing(listed)}.")
        for name in others:
            plan.drop(name)
        if parts := [slot for slot in plan.slots[INPUT] if slot in self.slots]:
            plan.slots[INPUT] = parts
        elif self.positions is None:
            first = list(plan.slots)[1]
            plan.slots[INPUT] = plan.slots[first]
            plan.notes.append(f"The input does not hold these tokens, so 'input' is {first!r}.")
            if first in plan.unlisted:
                plan.drop(first)

    def choose(self, samples: np.ndarray, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """For samples with so many tokens: which of them each row comes from, and its position."""
        if lengths.ndim > 1:
            raise ValueError("tokens= needs one sequence for each sample, but x has several")
        lengths = lengths[: len(samples)].cpu()
        if self.positions is None:
            real = torch.arange(int(lengths.max())) < lengths[:, None]
            return real.nonzero().unbind(1)  # type: ignore[return-value]
        if self.count is not None and samples.max() >= self.count:
            raise ValueError(f"x has more samples than the {self.count} positions in tokens")
        wanted = torch.tensor(self.positions[samples] if self.count else self.positions)
        wanted = wanted.expand(len(samples))
        positions = torch.where(wanted < 0, wanted + lengths, wanted)
        for row in ((positions < 0) | (positions >= lengths)).nonzero()[:, 0].tolist():
            raise ValueError(
                f"tokens asks for position {int(wanted[row])} of sample {samples[row]}, which has "
                f"{int(lengths[row])} tokens; positions count from 0, and leave out padding"
            )
        return torch.arange(len(samples)), positions

    def columns(self, masks: Masks, rows: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Where real tokens stand in the padded sequences of a batch."""
        if self.axis.mask not in masks or self.axis.offset != 0:
            return positions
        padding = ~masks[self.axis.mask].numpy()  # type: ignore[index]
        return np.argsort(padding, axis=1, kind="stable")[rows, positions]

    @property
    def note(self) -> str:
        """What a reader of the results must know."""
        if self.positions is None:
            return "Each row is one real token of a sample."
        which = "one chosen token" if self.count else f"token {self.positions}"
        return f"Layers that run along the sequence hold {which} of each sample."


def _sequence(layout: Layout) -> Hashable:
    """Equal for layers whose tokens correspond, and None for a layer without any."""
    if not layout.tokens:
        return None
    axis, mask, offset = layout.tokens[0]
    return (mask, offset) if mask and offset is not None else (mask, "size", layout.shape[axis])
