"""Run all rows through a model and keep the planned arrays."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from torch import Tensor

from bettilens.capturing.batches import Batch
from bettilens.capturing.layout import GRID, Pool
from bettilens.capturing.passes import Padded, Pass, Reader
from bettilens.capturing.planning import Plan, listing
from bettilens.capturing.probing import Probe
from bettilens.capturing.store import Store
from bettilens.capturing.tokens import TokenChoice
from bettilens.capturing.tracing import REFUSALS
from bettilens.capturing.verifying import Schedule
from bettilens.capturing.watching import Slot
from bettilens.representations import INPUT, Representations

_POOLED = {
    "mean": "averaged over positions",
    "grid": f"averaged over {GRID} cells along each side",
    "cls": "reduced to the first token",
    "last": "reduced to the last token",
}


class Recorder:
    """Fills a store with the arrays of a plan, a batch at a time."""

    def __init__(
        self,
        found: Probe,
        plan: Plan,
        prepare: Callable[[Batch], Batch],
        store: Store,
        pool: Pool | None,
        choice: TokenChoice | None,
        batch_size: int | None,
    ) -> None:
        self._probe, self._plan, self._store = found, plan, store
        self._pool, self._choice = pool, choice
        layouts = {slot: seen.layout for slot, seen in found.trace.seen.items() if seen.layout}
        if choice:
            choice.fit(plan, layouts)
        self._layouts = {slot: layouts[slot] for slots in plan.slots.values() for slot in slots}
        self._reader = Reader(found, self._layouts, prepare)
        self._schedule = Schedule(found, plan, self._reader, batch_size)
        # For each batch, the sample, position and column of each row, in the order of storing.
        self._origins: list[np.ndarray] = []
        self._labels: list[np.ndarray | None] = []
        self._rows = self._samples = 0
        self._ragged = self._misfit = False

    def record(self, batch: Batch) -> None:
        """Add the rows of one of the user's batches."""
        padded, passes = self._schedule.passes(batch)
        rows, positions = np.hstack([self._run(padded, rows) for rows in passes])
        choice, labels = self._choice, batch.labels
        columns = choice.columns(padded.masks, rows, positions) if choice else positions
        if labels is not None and labels.shape[:1] == (len(batch),):
            labels = labels[rows]
        elif choice and (each := batch.token_labels) is not None and columns.max() < each.shape[1]:
            labels = each[rows, columns]
        elif labels is not None:
            labels, self._misfit = None, True
        self._labels.append(labels)
        self._origins.append(np.stack([self._samples + rows, positions, columns]))
        self._samples += len(batch)
        self._ragged |= bool(padded.ends)

    def _run(self, padded: Padded, rows: np.ndarray) -> np.ndarray:
        """Store one pass. Returns the sample in its batch, and the position, of each new row."""
        origins = np.stack([rows, np.zeros_like(rows)])

        def sink(slot: Slot, tensor: Tensor, run: Pass) -> bool:
            nonlocal origins
            layout, choice, n = self._layouts[slot], self._choice, run.rows
            if choice and slot in choice.slots:
                if (found := layout.unpadded(tensor, n, run.masks)) is None:
                    return False
                which, positions = choice.choose(self._samples + rows, found[1][0])
                origins = np.stack([rows[which.numpy()], positions.numpy()])
                self._store.add(slot, layout.at(found[0], which, positions))
                return True
            pool = None if slot in self._plan.slots[INPUT] else self._pool
            if (new := layout.rows(tensor, n, run.masks, pool)) is not None:
                self._store.add(slot, new[: len(rows)])
            elif slot in self._plan.slots[INPUT]:
                raise ValueError(
                    f"the samples of x differ in shape: first {layout.shape}, and then a batch of "
                    f"{tuple(tensor.shape)}; resize or pad them to one shape"
                )
            return new is not None

        def undo() -> None:
            self._store.truncate(self._rows)

        padding = self._schedule.padding
        try:
            missing = self._reader.run(padded, rows, padding, sink, undo)
        except REFUSALS:
            if padding != "cut" or (padded.spans[rows[0]] == padded.widths).all():
                raise
            undo()  # These samples are too short for the model, say.
            missing = self._reader.run(padded, rows, "kept", sink, undo)
            self._schedule.needed += len(rows)
        self._reader.lost |= missing
        self._rows += origins.shape[1]
        return origins

    def result(self) -> Representations:
        """The arrays that were filled for every row, with the rows in the order of the samples."""
        plan, tables, choice = self._plan, self._store.tables, self._choice
        if choice and choice.count not in (None, self._samples):
            raise ValueError(
                f"x has {self._samples} rows, but there are {choice.count} positions in tokens"
            )
        left_out = self._drop_partial()
        origins = np.hstack(self._origins)
        order = np.argsort(origins[0], kind="stable")
        moved = np.flatnonzero(order != np.arange(len(order)))
        for slot in {slot for slots in plan.slots.values() for slot in slots} if len(moved) else ():
            tables[slot].array[moved] = tables[slot].array[order[moved]]
        arrays, sketched = {}, {}
        for name, slots in plan.slots.items():
            parts = [tables[slot].array[: self._rows] for slot in slots]
            arrays[name] = parts[0] if len(parts) == 1 else np.hstack(parts)
            if any(tables[slot].sketched for slot in slots):
                sketched[name] = sum(tables[slot].width for slot in slots)
        labels = [part for part in self._labels if part is not None]
        where: Any = origins[:, order] if choice else [None] * 3
        seen = self._probe.trace.seen
        return Representations(
            arrays,
            plan.sources,
            frozenset(plan.unlisted),
            sketched,
            np.concatenate(labels)[order] if len(labels) == len(self._labels) else None,
            (*self._probe.notes, *plan.notes, *self._notes(arrays, sketched, left_out)),
            samples=where[0],
            positions=where[1],
            columns=where[2],
            pooled=frozenset(
                name
                for name, slots in plan.slots.items()
                if self._is_pooled(slots[0]) or name in plan.halves
            ),
            float_types={
                name: str(seen[slots[0]].dtype).removeprefix("torch.")
                for name, slots in plan.slots.items()
            },
        )

    def _drop_partial(self) -> list[str]:
        """Take out the arrays that lack rows, and return the listed ones among them."""
        plan, lost = self._plan, self._reader.lost | self._schedule.dropped
        tables = self._store.tables
        lost |= {s for s in self._layouts if s not in tables or tables[s].filled != self._rows}
        partial = [name for name, slots in plan.slots.items() if not lost.isdisjoint(slots)]
        if named := [name for name in partial if name in plan.required or name == INPUT]:
            raise ValueError(
                f"layer {named[0]!r} does not run on every sample, or not in one shape"
            )
        listed = [name for name in partial if name not in plan.unlisted]
        for name in partial:
            plan.drop(name)
        return listed

    def _is_pooled(self, slot: Slot) -> bool:
        if self._choice:
            return slot in self._choice.slots
        return slot not in self._plan.slots[INPUT] and self._layouts[slot].pools(self._pool)

    def _notes(
        self, arrays: dict[str, np.ndarray], sketched: dict[str, int], left_out: list[str]
    ) -> Iterator[str]:
        plan = self._plan
        if left_out := list(dict.fromkeys([*left_out, *self._reader.unforeseen])):
            yield f"Left out, as they do not run alike on every sample: {listing(left_out)}."
        if self._misfit:
            yield "The labels that came with x are not one for each row, and were not used."
        yield from self._schedule.notes()
        if self._choice:
            yield self._choice.note
        elif self._probe.trace.batch.segments and not self._pool:
            yield (
                "Each row is a graph: its nodes or edges in their given order, followed by zeros. "
                "With pool='mean' that order does not matter."
            )
        elif self._ragged and not self._pool:
            yield "Each row is a sample's own tokens, followed by zeros."
        if self._pool:
            kept = [slots[0] for name, slots in plan.slots.items() if name not in plan.unlisted]
            pooled = sum(map(self._is_pooled, kept))
            yield f"{_count(pooled)} {_POOLED[self._pool]}, which can hide loops; 'input' was not."
        if listed := [name for name in sketched if name not in plan.unlisted]:
            width = min(arrays[name].shape[1] for name in listed)
            yield (
                f"{_count(len(listed))} sketched from up to {max(sketched.values()):,} columns to "
                f"{width:,} to fit the memory budget; distances change by about "
                f"{(2 * width) ** -0.5:.0%}."
            )


def _count(layers: int) -> str:
    return "1 layer was" if layers == 1 else f"{layers} layers were"
