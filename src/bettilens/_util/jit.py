"""How our loops are compiled."""

import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.extending import register_jitable

# Every file that holds compiled code, or instructions for it, wherever in the package it lies.
_TEXTS = map(Path.read_bytes, sorted(Path(__file__).parents[1].rglob("*.py")))
_SOURCES = zlib.crc32(b"".join(text for text in _TEXTS if b"_util.jit" in text or b"numba" in text))


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile on first use, keep the result on disk, and run without the GIL."""
    # numba names the file for the function, and would not notice a change in what that calls.
    function.__qualname__ += f"_{_SOURCES:08x}"
    compiled: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        compiled.enable_caching()
    return compiled


# These leave the order of additions, or their fusing with products, to the compiler. Unlike all of
# `fastmath`, that is safe beside infinities.
summing_kernel = partial(kernel, fastmath={"reassoc"})
fusing_kernel = partial(kernel, fastmath={"contract"})
# A loop that allocates nothing need not count references to its arrays, which would cost more than
# the work on one edge.
bare_kernel = partial(kernel, _nrt=False)
# The parts of such a loop, which Python never calls. The second goes into its caller's body.
inner = register_jitable(error_model="numpy", _nrt=False)
inlined = register_jitable(error_model="numpy", _nrt=False, forceinline=True)
# numba compiles each part on its own and again inside every caller, which takes seconds for a large
# one. This kind is inlined before that. It suits a part that its caller uses once.
inlined_early = numba.njit(inline="always")


class _CompileNotice(event.Listener):
    """Explains the one long wait. Loading from the cache raises no compile event."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].__module__.startswith("bettilens"):
            self.said = True
            print("bettilens: compiling for this machine; this happens once.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
