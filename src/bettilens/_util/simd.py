"""The vector instructions that numba has no words for.

A `Block` is 512 bits in one value. LLVM lowers it to whatever vectors the processor has.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

from bettilens._util.jit import inlined

WORDS = 8  # 64-bit words in a block
TILE = 8  # the side of a square that is transposed at once
STRETCH = 128  # of a row, in items, that is worked on while as much of the next row is fetched

_WORD = ir.IntType(64)
_VECTOR = ir.VectorType(_WORD, WORDS)


class Block(types.Type):
    def __init__(self) -> None:
        super().__init__(name="bettilens.Block")


@register_model(Block)
class _BlockModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def instruction(result: Any, arity: int) -> Callable[..., Any]:
    """Make a numba function of `emit(builder, *arguments)`, which gets arrays as pointers."""

    def define(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            arguments = [
                context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Array)
                else context.cast(builder, value, kind, types.int64)
                if isinstance(kind, types.Integer)
                else value
                for kind, value in zip(signature.args, values, strict=True)
            ]
            return emit(builder, *arguments)

        typers = (
            lambda _, a: (result(a), generate),
            lambda _, a, b: (result(a, b), generate),
            lambda _, a, b, c: (result(a, b, c), generate),
            lambda _, a, b, c, d: (result(a, b, c, d), generate),
        )
        return intrinsic(typers[arity - 1])

    return define


def at(builder: Any, data: Any, index: Any, vector: Any) -> Any:
    return builder.bitcast(builder.gep(data, [index]), vector.as_pointer())


def repeated(builder: Any, value: Any, count: int) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, count), None)
    single = builder.insert_element(empty, value, _WORD(0))
    zeros = ir.Constant(ir.VectorType(ir.IntType(32), count), None)
    return builder.shuffle_vector(single, single, zeros)


@instruction(Block(), 2)
def load(builder: Any, words: Any, index: Any) -> Any:
    return builder.load(at(builder, words, index, _VECTOR), align=8)


@instruction(types.int64, 3)
def store(builder: Any, words: Any, index: Any, block: Any) -> Any:
    builder.store(block, at(builder, words, index, _VECTOR), align=8)
    return index


@instruction(Block(), 2)
def both(builder: Any, a: Any, b: Any) -> Any:
    return builder.and_(a, b)


@instruction(Block(), 2)
def either(builder: Any, a: Any, b: Any) -> Any:
    return builder.or_(a, b)


@instruction(Block(), 1)
def spread(builder: Any, word: Any) -> Any:
    return repeated(builder, word, WORDS)


@instruction(Block(), 2)
def without(builder: Any, a: Any, b: Any) -> Any:
    return builder.and_(a, builder.xor(b, ir.Constant(_VECTOR, [-1] * WORDS)))


@instruction(types.int64, 1)
def occupied(builder: Any, block: Any) -> Any:
    """One bit for each word of the block that is not zero."""
    flags = builder.icmp_unsigned("!=", block, ir.Constant(_VECTOR, None))
    return builder.zext(builder.bitcast(flags, ir.IntType(WORDS)), _WORD)


@instruction(types.int64, 1)
def lowest(builder: Any, word: Any) -> Any:
    """The position of the lowest set bit."""
    return builder.cttz(word, ir.Constant(ir.IntType(1), 0))


@instruction(types.int64, 1)
def highest(builder: Any, word: Any) -> Any:
    """The position of the highest set bit."""
    return builder.sub(_WORD(63), builder.ctlz(word, ir.Constant(ir.IntType(1), 0)))


@instruction(types.int64, 1)
def bit_count(builder: Any, word: Any) -> Any:
    return builder.ctpop(word)


@instruction(types.int64, 2)
def prefetch(builder: Any, array: Any, index: Any) -> Any:
    """Start fetching the cache line of `array[index]`."""
    pointer, int32 = ir.IntType(8).as_pointer(), ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [pointer, int32, int32, int32])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    address = builder.bitcast(builder.gep(array, [index]), pointer)
    builder.call(function, [address, int32(0), int32(3), int32(1)])
    return index


@inlined
def fetch_stretch(array: np.ndarray, index: int, count: int) -> None:
    """Start fetching some 64-bit items. In a pass over a large matrix, the processor's own
    guesses reach only half of the memory's speed."""
    for i in range(index, index + count, WORDS):
        prefetch(array, i)


@instruction(types.int64, 3)
def at_most(builder: Any, values: Any, index: Any, limit: Any) -> Any:
    """Bit i says whether `values[index + i] <= limit`, for 64 floats or unsigned integers."""
    kind = values.type.pointee
    whole = isinstance(kind, ir.IntType)
    limits = repeated(builder, builder.trunc(limit, kind) if whole else limit, 64)
    loaded = builder.load(at(builder, values, index, limits.type), align=1)
    compare = builder.icmp_unsigned if whole else builder.fcmp_ordered
    return builder.bitcast(compare("<=", loaded, limits), _WORD)


@instruction(types.int64, 4)
def mirror_tile(builder: Any, matrix: Any, width: Any, row: Any, column: Any) -> Any:
    """Copy the tile at `[row, column]`, transposed, to `[column, row]`."""
    vector = ir.VectorType(matrix.type.pointee, TILE)

    def lines(top: Any, left: Any) -> list[Any]:
        starts = (builder.mul(builder.add(top, _WORD(i)), width) for i in range(TILE))
        return [at(builder, matrix, builder.add(start, left), vector) for start in starts]

    # Three perfect shuffles of 64 values swap the two halves of each one's index.
    tile, half = [builder.load(line, align=1) for line in lines(row, column)], TILE // 2
    lanes = [lane + side for lane in range(TILE) for side in (0, TILE)]
    masks = [ir.VectorType(ir.IntType(32), TILE)(part) for part in (lanes[:TILE], lanes[TILE:])]
    for _ in range(3):
        pairs = zip(tile[:half], tile[half:], strict=True)
        tile = [builder.shuffle_vector(a, b, mask) for a, b in pairs for mask in masks]
    for values, line in zip(tile, lines(column, row), strict=True):
        builder.store(values, line, align=1)
    return row
