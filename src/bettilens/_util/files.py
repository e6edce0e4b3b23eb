"""Write a file so that a failure leaves the earlier one whole."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

FilePath = str | os.PathLike[str]


@contextmanager
def atomic_write(path: FilePath) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is whole.

    A kill leaves a `.partial` file beside it, which the next write to the same path removes.
    """
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    prefix = f"bettilens-{hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]}"
    draft = target.with_name(f"{prefix}-{uuid4().hex[:12]}.partial")
    try:
        with draft.open("x+b") as file:
            yield file
            flush_to_disk(file)
        try:
            draft.replace(target)
        except FileNotFoundError:
            # A writer that ran at the same time has swept this draft away, and its file stands.
            if not target.exists():
                raise
            return
    finally:
        draft.unlink(missing_ok=True)
    for stale in target.parent.glob(f"{prefix}-*.partial"):
        with suppress(OSError):
            stale.unlink()


def flush_to_disk(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())
