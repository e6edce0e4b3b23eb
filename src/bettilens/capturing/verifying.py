"""Check on a few samples that their rows are their own, and run the others so that theirs are.

A row is right if it is what the sample gives when it runs alone and unpadded. Where padding changes
it, the padding goes behind the tokens; if that does not help, samples of one length run together
without any. Where other samples change it, each runs alone.
"""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from bettilens.capturing.batches import Batch, is_real, tensors, unpack
from bettilens.capturing.passes import Padded, Padding, Pass, Reader
from bettilens.capturing.planning import Plan
from bettilens.capturing.probing import RANDOM, Probe
from bettilens.capturing.tracing import REFUSALS
from bettilens.capturing.watching import Slot
from bettilens.representations import INPUT

_ALONE, _TOGETHER = 2, 8
_FOLDED = 1021  # a prime, so that the columns of a feature map spread evenly
# Relative errors that rounding explains in float32. A false alarm about padding costs little.
_PADDING_ERROR, _OTHER_ERROR = 3e-5, 1e-3


class Digest(NamedTuple):
    """What is compared of a sample's row: its columns summed into a few, and its token counts."""

    folded: np.ndarray
    norm: float
    counts: list[Any]

    def differs(self, other: "Digest", allowed: float) -> bool:
        """Whether the rows differ by more than this share of their size. NaN is left to others."""
        gap = self.folded - other.folded
        return self.counts != other.counts or gap @ gap > (allowed * self.norm) ** 2


Digests = dict[Slot, Digest]


class Schedule:
    """Divides the user's batches into forward passes.

    Attributes:
        padding: What becomes of padding. It is kept while it does no harm, or cannot be cut.
        needed: How many samples ran with padding that may have acted on them.
        dropped: Slots that turned out to hold no rows.
    """

    def __init__(self, found: Probe, plan: Plan, reader: Reader, batch_size: int | None) -> None:
        self.padding: Padding = "kept"
        self._stuck = False  # with padding that could not be checked
        self.needed = 0
        self.dropped: set[Slot] = set()
        self._probe, self._reader, self._batching = found, reader, found.batching
        self._size = batch_size or reader.usual_size()
        self._names = {slots[0]: name for name, slots in reversed(plan.slots.items())}
        self._unlisted = plan.unlisted
        self._random, self._watched = found.random, False
        self._verified: set[tuple[int, str]] | None = None
        self._checked, self._changed_by_padding, self._changed_by_others = 0, "", ""
        self._notes: list[str] = []

    def passes(self, batch: Batch) -> tuple[Padded, list[np.ndarray]]:
        """A batch's padding, and the rows of each pass. `padding` then says whether to cut it."""
        everyone = np.arange(len(batch))
        padded = self._reader.padding_of(batch, self._divided(everyone))
        if self._verified is None or not padded.ends <= self._verified:
            self._verify(padded)
            self._verified = (self._verified or set()) | padded.ends
        if self._stuck:
            self.needed += int((padded.spans < padded.widths).any(1).sum())
        elif self.padding == "cut":  # Only the longest of a sample's choices loses all its padding.
            for mask in (mask for mask in padded.masks.values() if mask.ndim == 3):
                self.needed += int((mask != mask[:, :1]).flatten(1).any(1).sum())
        groups = _equally_long(padded) if self.padding == "cut" else [everyone]
        return padded, [rows for group in groups for rows in self._divided(group)]

    def _divided(self, rows: np.ndarray) -> list[np.ndarray]:
        size = {"any": self._size, "singly": 1, "whole": len(rows)}[self._batching]
        return np.array_split(rows, -(-len(rows) // size))

    def _verify(self, padded: Padded) -> None:
        ends = padded.ends
        if self._batching == "whole" or any(
            e not in self._probe.sequences[i].ends for i, e in ends
        ):
            self.padding, self._stuck = "kept", self._stuck or bool(ends)
        if self._batching == "whole":
            return
        unsettled = bool(ends) and self.padding != "cut" and not self._stuck
        settled = unsettled and self._verify_padding(padded)
        if self._verified is None and not settled:
            self._verify_company(padded)

    def _verify_padding(self, padded: Padded) -> bool:
        """Decide what becomes of padding. True if padded rows, in company, are their own."""
        short = np.flatnonzero((padded.spans < padded.widths).any(1))
        short = short[np.argsort(padded.spans[short].sum(1), kind="stable")]
        alone: dict[int, Digests] = {}
        # The shortest sample that the model takes, and the longest that has padding.
        for row in dict.fromkeys(short[[0, -1, len(short) // 2]].tolist()):
            if len(alone) < _ALONE and (found := self._alone(padded, row, "cut")) is not None:
                alone[row] = found
        tokens = [token for layout in self._reader.layouts.values() for token in layout.tokens]
        # How many positions a strided convolution leaves is known only by running it.
        inexact = any(token.offset is None for token in tokens)
        if not alone or inexact or self._random or self._batching == "singly":
            self.padding, self._stuck = "cut" if alone else "kept", not alone
            return False
        ways: list[Padding] = [self.padding]
        if self.padding == "kept" and all(mask.ndim == 2 for mask in padded.masks.values()):
            ways += ["moved"] * bool(padded.starts.any())
        for way in ways:
            together = self._together(padded, np.arange(len(padded.batch)), list(alone), way)
            changed = [
                slot
                for row, digests in alone.items()
                for slot in self._differing(together[row], digests, _PADDING_ERROR)
                + [s for s in together[row] if s not in digests and not self._is_merged(s)]
            ]
            if not changed:
                self.padding, self._checked = way, self._checked + len(alone)
                return True
        self.padding, self._changed_by_padding = "cut", self._name(changed)
        return False

    def _verify_company(self, padded: Padded) -> None:
        padding, cut = self.padding, self.padding == "cut"
        group = max(_equally_long(padded), key=len) if cut else np.arange(len(padded.batch))
        row = int(group[padded.spans[group].sum(1).argmax()])
        alone = self._alone(padded, row, padding)
        if alone is None or self._random or self._batching == "singly" or len(group) == 1:
            return
        together = self._together(padded, group, [row], padding)[row]
        if not (changed := self._differing(together, alone, _OTHER_ERROR)):
            return
        if random := self._differing(self._alone(padded, row, padding) or {}, alone, _OTHER_ERROR):
            self._notes.append(RANDOM)
        changed = [slot for slot in changed if slot not in random]
        # Tokens of all samples in another order, as experts get them, only look like merged rows.
        self.dropped = set(filter(self._is_merged, changed))
        if changed := [slot for slot in changed if slot not in self.dropped]:
            self._batching, self._changed_by_others = "singly", self._name(changed)

    def _alone(self, padded: Padded, row: int, padding: Padding) -> Digests | None:
        """A sample run by itself, if it can be. The first also shows whether watching matters."""
        try:
            found = self._digests(padded, [row], [row], padding)[row]
        except REFUSALS:
            return None
        if not self._watched and not self._random:
            self._watched = True
            self._verify_watching(padded, row, padding)
        return found

    def _together(
        self, padded: Padded, group: np.ndarray, rows: list[int], padding: Padding
    ) -> dict[int, Digests]:
        """Some samples run with others from all over their group."""
        count = min(_TOGETHER, max(self._size, 3), len(group))
        spread = group[np.linspace(0, len(group) - 1, count).astype(int)].tolist()
        return self._digests(
            padded, sorted(list(dict.fromkeys(rows + spread))[:count]), rows, padding
        )

    def _verify_watching(self, padded: Padded, row: int, padding: Padding) -> None:
        """Compare the output of the latest pass, of one row, with that of the model on its own."""
        reader = self._reader
        rows, watched = np.full(reader.latest.rows, row), _outputs(reader.returned)
        allowed = self._allowed(_OTHER_ERROR)

        def agrees(fused: bool) -> bool:
            usual = torch.backends.mha.get_fastpath_enabled()
            try:
                torch.backends.mha.set_fastpath_enabled(usual and fused)
                with warnings.catch_warnings(action="ignore"):  # The watched pass gave its own.
                    plain = _outputs(
                        reader.arguments(padded, rows, padding).batch.run(reader.modules[""])
                    )
            finally:
                torch.backends.mha.set_fastpath_enabled(usual)
                reader.snapshot.restore()
            return _agree(watched, plain, allowed)

        if agrees(fused=True):
            return
        if agrees(fused=False):
            self._notes.append(
                "torch's fused transformer gives another output in eval mode. These are the layers "
                "of the unfused one, which training uses."
            )
            return
        self._digests(padded, [row], [row], padding)
        if _agree(watched, _outputs(reader.returned), allowed):
            raise ValueError(
                "the model gives another output while its layers are watched than on its own, so "
                "they cannot be captured; its forward depends on whether it has hooks"
            )
        self._random = True
        self._notes.append(RANDOM)

    def _digests(
        self, padded: Padded, rows: list[int], wanted: list[int], padding: Padding
    ) -> dict[int, Digests]:
        found: dict[int, Digests] = {row: {} for row in wanted}

        def sink(slot: Slot, tensor: Tensor, run: Pass) -> bool:
            layout = self._reader.layouts[slot]
            if (unpadded := layout.unpadded(tensor, run.rows, run.masks)) is None:
                return False
            flat, lengths = layout.flattened(unpadded[0]).numpy(force=True), unpadded[1]
            for row in wanted:
                i = rows.index(row)
                # A row without tokens is judged by the size of all, as it may happen to be 0.
                own = flat[i : i + 1] if lengths else flat
                counts = [np.unique(length[i].tolist()).tolist() for length in lengths]
                found[row][slot] = Digest(
                    _folded(flat[i]), (np.vdot(own, own) / len(own)) ** 0.5, counts
                )
            return True

        with np.errstate(all="ignore"):
            self._reader.run(padded, np.array(rows), padding, sink, found[wanted[0]].clear)
        return found

    def _differing(self, these: Digests, those: Digests, error: float) -> list[Slot]:
        allowed = self._allowed(error)
        with np.errstate(all="ignore"):
            return [s for s in these if s in those and these[s].differs(those[s], allowed)]

    def _allowed(self, error: float) -> float:
        return max(error, (4 if error == _PADDING_ERROR else 8) * self._probe.trace.precision)

    def _is_merged(self, slot: Slot) -> bool:
        return self._reader.layouts[slot].merged in ("outer", "inner")

    def _name(self, slots: list[Slot]) -> str:
        names = [self._names.get(slot, INPUT) for slot in slots]
        return repr(min(names, key=lambda name: name in self._unlisted))

    def notes(self) -> Iterator[str]:
        """What was found, and what was done about it."""
        yield from dict.fromkeys(self._notes)
        if layer := self._changed_by_others:
            yield f"The other samples of a batch change {layer}, so each sample ran alone."
        if self.needed:
            yield (
                f"Padded positions are left out of the rows, but {self.needed:,} of the samples "
                "could not be run without their padding, so it may have acted on the rest."
            )
        elif layer := self._changed_by_padding:
            yield f"Padding takes no part: it would change {layer}, so samples ran without it."
        elif self.padding == "cut":
            yield "Padding takes no part: samples ran without it."
        elif self._checked:
            yield f"Padding takes no part, as checked on {self._checked} of the samples alone."


def _equally_long(padded: Padded) -> list[np.ndarray]:
    """The rows of each length, the longest first, so that no table has to widen later."""
    _, group = np.unique(-padded.spans, axis=0, return_inverse=True)
    order = np.argsort(group.ravel(), kind="stable")
    return np.split(order, np.bincount(group.ravel()).cumsum()[:-1])


def _folded(row: np.ndarray) -> np.ndarray:
    """A row summed into few columns, whatever zeros follow it."""
    filled = np.zeros(-(-len(row) // _FOLDED) * _FOLDED, row.dtype)
    filled[: len(row)] = row
    return filled.reshape(-1, _FOLDED).sum(0, np.float64)


def _outputs(returned: object) -> list[Tensor]:
    found = [unpack(data) for data in tensors(returned) if is_real(data)]
    plain = [t for t in found if t.layout == torch.strided and not t.is_nested]
    return [t.detach().to(torch.promote_types(t.dtype, torch.float32), copy=True) for t in plain]


def _agree(these: list[Tensor], those: list[Tensor], allowed: float) -> bool:
    if [t.shape for t in these] != [t.shape for t in those]:
        return False
    pairs = [
        (a.nan_to_num(0, 0, 0), b.nan_to_num(0, 0, 0)) for a, b in zip(these, those, strict=True)
    ]
    return all((a - b).norm() <= allowed * a.norm() + 1e-6 for a, b in pairs)
