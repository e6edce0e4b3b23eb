"""Keep a growing history on disk. No file is lost to it, and no failure of it ends training."""

import warnings
from itertools import count
from pathlib import Path

import numpy as np

from bettilens._util.files import FilePath, atomic_write
from bettilens.results.history import CURVES, History, as_entries
from bettilens.storage import journal
from bettilens.storage.files import append_history


class HistoryFile:
    """The file of one `Monitor`, to which it adds only what is new.

    A file that this writer did not leave is replaced only by a history that holds all of it.
    """

    def __init__(self, path: FilePath) -> None:
        self.path = Path(path).resolve()  # training may change the working directory
        self._left: tuple[int, bytes] | None = None  # the fingerprint of the file as we left it

    def resume(self, step: int) -> History:
        """What the file holds up to a step. If that is all of it, the file is carried on."""
        if not self._has_contents():
            return History()
        saved = History.load(self.path)
        kept = saved.until(step)
        if _holds(kept, saved):
            with self.path.open("rb") as file:
                self._left = journal.fingerprint(file)
        return kept

    def save(self, history: History, new: History) -> bool:
        """Bring the file up to `history`, of which `new` is unsaved. Returns whether it worked."""
        try:
            if not self._append(new):
                self._write(history)
        except OSError as error:
            _warn(
                f"the history was not saved to {self.path}: {error}. Training goes on, and the "
                "next save will add what this one missed"
            )
            return False
        return True

    def _append(self, new: History) -> bool:
        """Add to the file, if it is as we left it."""
        if self._left is None or not self._has_contents():
            return False
        with self.path.open("r+b") as file:
            if journal.fingerprint(file) != self._left:
                return False
            if not _holds(History(), new):
                append_history(file, as_entries(new))
                self._left = journal.fingerprint(file)
        return True

    def _write(self, history: History) -> None:
        foreign = self._has_contents() and not self._is_within(history)
        if foreign and self._left is not None:
            # Taking the path back would have two runs set each other aside at every check.
            taken, self.path, foreign = self.path, self._free_name(), False
            _warn(f"something else has written to {taken}; this history goes on in {self.path}")
        spare = self._free_name() if foreign else None
        self.path.parent.mkdir(parents=True, exist_ok=True)
        # With no earlier file to keep whole there is no draft, and so none for a kill to leave.
        with atomic_write(self.path) if self._has_contents() else self.path.open("w+b") as file:
            journal.start(file)
            append_history(file, as_entries(history))
            left = journal.fingerprint(file)
            if spare:
                self.path.rename(spare)
        self._left = left
        if spare:
            _warn(f"{self.path} held results that this run would replace; that file is now {spare}")

    def _has_contents(self) -> bool:
        return self.path.is_file() and self.path.stat().st_size > 0

    def _is_within(self, history: History) -> bool:
        try:
            return _holds(history, History.load(self.path))
        except ValueError:
            return False

    def _free_name(self) -> Path:
        names = (self.path.with_stem(f"{self.path.stem}.{number}") for number in count(1))
        return next(name for name in names if not name.exists())


def _holds(whole: History, part: History) -> bool:
    """Whether every report and every point of a curve in `part` is also in `whole`."""
    for kind in CURVES:
        for step, values in getattr(part, kind).items():
            known = getattr(whole, kind).get(step, {})
            for name, value in values.items():
                if name not in known or not np.array_equal(known[name], value, equal_nan=True):
                    return False
    return all(
        whole.get(step) is report or whole.get(step) == report for step, report in part.items()
    )


def _warn(message: str) -> None:
    warnings.warn(message, RuntimeWarning, stacklevel=2)
