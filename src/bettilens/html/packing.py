"""Plain data and arrays as one compressed text, which script/data.js reads."""

import gzip
import json
from base64 import b64encode
from typing import Any

import numpy as np


def pack(data: Any) -> str:
    """The length of a JSON text, the text, and the arrays that it refers to; gzipped, as base64.

    Most layers repeat the last one's arrays, so each is kept once.
    """
    offsets: dict[bytes, int] = {}
    end = 0

    def refer(array: np.ndarray) -> dict[str, Any]:
        nonlocal end
        dtype = f"{array.dtype.kind}{array.itemsize}"
        content = _aligned(array.astype(f"<{dtype}").tobytes())
        if content not in offsets:
            offsets[content], end = end, end + len(content)
        return {"dtype": dtype, "offset": offsets[content], "length": array.size}

    text = json.dumps(data, default=refer, allow_nan=False, separators=(",", ":"))
    head = _aligned(text.encode())
    whole = b"".join([len(head).to_bytes(8, "little"), head, *offsets])
    return b64encode(gzip.compress(whole, 6, mtime=0)).decode()


def _aligned(content: bytes) -> bytes:
    """A typed array must start at a multiple of its item's size."""
    return content + b" " * (-len(content) % 8)
