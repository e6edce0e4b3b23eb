"""How our loops are compiled."""

import ast
import multiprocessing
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, NoReturn

import numba
from numba.core import event
from numba.extending import register_jitable

_ROOT = Path(__file__).parents[2]


@cache
def _compiled_sources(module: str) -> frozenset[bytes]:
    """The text of a module with compiled code, and of all such that it imports, however deeply."""
    path = _ROOT.joinpath(*module.split(".")).with_suffix(".py")
    text = path.read_bytes() if path.is_file() else b""
    if b"_util.jit" not in text and b"numba" not in text:
        return frozenset()
    imported = set()
    for node in ast.parse(text.partition(b"\n\n\n")[0]).body:  # all before the first definition
        if isinstance(node, ast.ImportFrom) and str(node.module).startswith("bettilens"):
            imported |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
    return frozenset([text]).union(*map(_compiled_sources, imported))


def _refuse(*arguments: Any) -> NoReturn:
    raise RuntimeError(
        "bettilens cannot compute with NUMBA_DISABLE_JIT set: its loops use vector instructions "
        "that exist only in compiled form. Unset that variable"
    )


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile on first use, keep the result on disk, and run without the GIL."""
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return _refuse  # saved reports still open and plot
    # numba names the file for the function, and would not notice a change in what that calls.
    sources = b"".join(sorted(_compiled_sources(function.__module__)))
    function.__qualname__ += f"_{zlib.crc32(sources):08x}"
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


def _notice() -> str | None:
    """What to say about compiling, unless another process has said it or will."""
    folder = kernel(lambda: None).stats.cache_path
    if folder is None:
        if multiprocessing.parent_process() is not None:
            return None
        return "compiling, as every run must until NUMBA_CACHE_DIR names a writable folder."
    # A new installation, Python or numba compiles afresh. Of several processes, one makes the file.
    installed = Path(__file__).stat().st_mtime_ns
    build = f"{installed}-{sys.implementation.cache_tag}-{numba.__version__}"
    try:
        Path(folder, f"announced-{build}").touch(exist_ok=False)
    except OSError:
        return None
    return "compiling for this machine. Each feature is slow on its first use only."


class _CompileNotice(event.Listener):
    """Explains the long waits. Loading from the cache raises no compile event."""

    seen = False

    def on_start(self, started: Any) -> None:
        if not self.seen and started.data["dispatcher"].__module__.startswith("bettilens"):
            self.seen = True
            if notice := _notice():
                print(f"bettilens: {notice}", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
