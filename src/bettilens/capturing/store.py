"""Collect rows within a memory budget."""

import shutil
import tempfile
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from bettilens.capturing.sketch import Sketch


@dataclass
class Table:
    """The rows of one tensor so far. `width` is that of the longest row before any sketch."""

    array: np.ndarray
    width: int = 0
    filled: int = 0
    sketched: bool = False
    on_disk: bool = False


class Store:
    """Growing arrays that together stay within `memory` bytes.

    The widest are sketched first, and all of one width alike. What does not fit even then is
    mapped from temporary files. Rows that are shorter than others end in zeros.
    """

    def __init__(self, rows: int, memory: float, sketch: Sketch) -> None:
        self.tables: dict[Hashable, Table] = {}
        self._capacity, self._memory, self._sketch = rows, memory, sketch
        self._sketch_from = np.inf

    def add(self, key: Hashable, rows: Tensor) -> None:
        """Append float32 or float64 rows. They are copied."""
        if key not in self.tables:
            dtype = np.float64 if rows.dtype == torch.float64 else np.float32
            self.tables[key] = Table(np.empty((0, 0), dtype))
        table = self.tables[key]
        end = table.filled + len(rows)
        if end > len(table.array) or rows.size(1) > table.width:
            if end > self._capacity:
                self._capacity = max(end, self._capacity * 3 // 2)
            table.width = max(table.width, rows.size(1))
            self._keep_within_budget()
            self._reallocate(table, table.array[: table.filled])
        new = self._sketch(rows) if table.sketched else rows.cpu().numpy()
        table.array[table.filled : end, : new.shape[1]] = new
        table.filled = end

    def truncate(self, rows: int) -> None:
        """Forget all but the first rows."""
        for table in self.tables.values():
            table.array[rows : table.filled] = 0
            table.filled = min(table.filled, rows)

    def _stored_width(self, table: Table) -> int:
        return self._sketch.width if table.width >= self._sketch_from else table.width

    def _keep_within_budget(self) -> None:
        tables = self.tables.values()
        widths = sorted({t.width for t in tables if self._sketch.width < t.width})
        while widths and self._memory < self._capacity * sum(
            self._stored_width(table) * table.array.itemsize for table in tables
        ):
            self._sketch_from = min(self._sketch_from, widths.pop())
        for table in tables:
            if table.width >= self._sketch_from and not table.sketched:
                table.sketched = True
                self._reallocate(table, self._sketch(torch.from_numpy(table.array[: table.filled])))

    def _reallocate(self, table: Table, rows: np.ndarray) -> None:
        shape = self._capacity, self._stored_width(table)
        if shape == table.array.shape:
            return
        size = shape[0] * shape[1] * rows.itemsize
        others = [other for other in self.tables.values() if other is not table]
        held = sum(other.array.nbytes for other in others if not other.on_disk)
        table.on_disk = held + size > self._memory
        if table.on_disk:
            size += sum(other.array.nbytes for other in others if other.on_disk and other.filled)
            table.array = _on_disk(shape, rows.dtype, size)
        else:
            table.array = np.zeros(shape, rows.dtype)
        table.array[: len(rows), : rows.shape[1]] = rows


def _on_disk(shape: tuple[int, int], dtype: np.dtype, needed: int) -> np.ndarray:
    folder = tempfile.gettempdir()
    # A mapped file that outgrows its disk kills the process.
    if needed > shutil.disk_usage(folder).free:
        raise MemoryError(
            f"{shape[0]:,} rows of these layers fit neither in the memory budget nor in {folder}; "
            "give fewer rows, choose some layers with layers=, or raise memory="
        )
    with tempfile.TemporaryFile() as file:
        return np.asarray(np.memmap(file, dtype, "w+", shape=shape))
