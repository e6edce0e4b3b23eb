"""`capture`: from a model and some samples to an array for each layer."""

from dataclasses import replace
from itertools import chain
from typing import Any, get_args

from torch import nn

from bettilens._util.errors import unknown_name
from bettilens.capturing.batches import Batch, leaves, storage, unpack
from bettilens.capturing.inputs import read
from bettilens.capturing.layout import Pool
from bettilens.capturing.padding import is_target
from bettilens.capturing.planning import make_plan
from bettilens.capturing.probing import probe
from bettilens.capturing.program import record_program
from bettilens.capturing.recording import Recorder
from bettilens.capturing.selection import Layers
from bettilens.capturing.signatures import encoder_decoder_config
from bettilens.capturing.sketch import COPIES, Sketch
from bettilens.capturing.state import borrowed, named_modules, placement, unwrap
from bettilens.capturing.store import Store
from bettilens.capturing.tokens import TokenChoice, Tokens
from bettilens.representations import Representations


def capture(
    model: nn.Module,
    x: Any,
    *,
    layers: Layers = None,
    pool: Pool | None = None,
    tokens: Tokens = None,
    batch_size: int | None = None,
    batch_axis: int | None = None,
    memory: float = 2**30,
    sketch_width: int = 1024,
    seed: int = 0,
) -> Representations:
    """Record what each layer of a model makes of some samples.

    The model runs in eval mode on its own device, and is left as it was, as are `x` and the random
    state. Feature maps and token sequences are flattened, with zeros in place of padding. A few
    rows are checked against their samples run alone, and the notes say what came of that.

    Args:
        model: Any module, also one that is compiled or wrapped for parallel training.
        x: A tensor or array, a tuple of positional arguments, a dict of keyword arguments, a list
            of samples, a batch of graphs, or a `Dataset`, `DataLoader` or other iterable of
            batches, whose labels are kept.
        layers: A name, a glob, a module, a module type, a predicate on `name` or on
            `(name, module)`, or a list of these. By default every module call and functional
            activation, except containers that only hand on a child's output.
        pool: Reduce maps and sequences to their `"mean"`, a 2 x 2 `"grid"` of means, the first
            token (`"cls"`) or the `"last"` real token. Pooling can hide real loops.
        tokens: Keep single tokens of sequences: the one at a position, at one position for each
            sample, or `"all"`, each as a row. Positions count real tokens, whichever side is
            padded, and negative ones count from the end.
        batch_size: The most rows in one forward pass. By default set from the size of the layers.
        batch_axis: The axis of `x` that holds the samples. By default 0, or 1 if the model proves
            to take time first.
        memory: The bytes that the arrays may take. Beyond it, the widest layers go through a
            sketch that keeps distances, and what still does not fit is mapped from disk.
        sketch_width: The number of columns of a sketched layer, a multiple of 4.
        seed: Fixes the sketch.

    Returns:
        A mapping from layer name to an `(n, d)` array, in execution order with `"input"` first.
        Arrays are float64 where the model's are, and otherwise float32.

    Raises:
        ValueError: If a chosen layer does not exist, never runs or has no row for each sample,
            or if the model gives another output while it is watched.
    """
    _check(pool, batch_size, memory, sketch_width)
    if tokens is not None and pool is not None:
        raise ValueError("give either pool or tokens, not both")
    model = unwrap(model)
    source = read(model, x)
    choice = None if tokens is None else TokenChoice(tokens)
    if choice and choice.count is not None:
        source = source.aligned("tokens", choice.count, "positions in tokens")

    with borrowed(model, source.generators):
        device, dtype = placement(model)

        def prepare(batch: Batch) -> Batch:
            return batch.to(device, dtype)

        batches = (batch for batch in source.batches if storage(batch.main).numel())
        first = next(batches, None)
        if first is None:
            raise ValueError("x has 0 rows; at least 1 is needed")
        shape = tuple(unpack(first.main).shape)
        if batch_axis is not None and not 0 <= batch_axis < len(shape):
            raise ValueError(f"batch_axis is {batch_axis}, but x has shape {shape}")
        try:
            found = probe(
                named_modules(model), first, prepare, batch_axis, source.streamed, bool(choice)
            )
        except ValueError as error:
            _check_targets(model, first, error)
            raise
        plan = make_plan(found.trace, layers)
        first = found.arranged(first)
        store = Store(source.rows or len(first), memory, Sketch(sketch_width, seed))
        recorder = Recorder(found, plan, prepare, store, pool, choice, batch_size)
        for batch in chain([first], map(found.arranged, batches)):
            recorder.record(batch)
        result = recorder.result()
        program = None if found.batching == "whole" else record_program(found.trace, plan.slots)
    return replace(result, program=program)


def _check_targets(model: nn.Module, batch: Batch, error: ValueError) -> None:
    """Name the cause if an encoder-decoder failed for want of its decoder's input."""
    targets = any(is_target(name) for name, _ in leaves(batch.arguments))
    if not targets and encoder_decoder_config(model) is not None and "input" in str(error):
        raise ValueError(
            "this encoder-decoder needs targets too: add labels or decoder_input_ids to x, or pass "
            "model.get_encoder()"
        ) from error


def _check(pool: Pool | None, batch_size: int | None, memory: float, sketch_width: int) -> None:
    if pool is not None and pool not in get_args(Pool):
        raise ValueError(unknown_name("pooling", pool, get_args(Pool)))
    if batch_size is not None and batch_size < 1:
        raise ValueError(f"batch_size must be at least 1, not {batch_size}")
    if not memory > 0:
        raise ValueError(f"memory must be a positive number of bytes, not {memory}")
    if sketch_width < COPIES or sketch_width % COPIES:
        raise ValueError(f"sketch_width must be a positive multiple of {COPIES}: {sketch_width}")
