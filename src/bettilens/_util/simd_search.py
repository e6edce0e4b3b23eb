"""The vector instructions of a search for neighbours and edges."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from bettilens._util.simd import WORDS, at, instruction, repeated

RUN = 32  # points that are measured at once

_WORD = ir.IntType(64)
_SQUARES = ir.VectorType(ir.DoubleType(), RUN)
_KEYS = ir.VectorType(_WORD, WORDS)


_intrinsic: Any = intrinsic  # whose stub counts the typing context as an argument


@_intrinsic
def measure_run(_: Any, columns: Any, start: Any, point: Any, out: Any) -> Any:
    """Put into `out` the squared distances from `point` to a run of a C matrix's columns."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        matrix, centre, target = (
            context.make_array(signature.args[i])(context, builder, values[i]) for i in (0, 2, 3)
        )
        width, stride = cgutils.unpack_tuple(builder, matrix.shape)
        total = cgutils.alloca_once(builder, _SQUARES)
        builder.store(ir.Constant(_SQUARES, None), total)
        with cgutils.for_range(builder, width) as axis:
            first = builder.add(builder.mul(axis.index, stride), values[1])
            run = builder.load(at(builder, matrix.data, first, _SQUARES), align=8)
            own = builder.load(builder.gep(centre.data, [axis.index]))
            steps = builder.fsub(run, repeated(builder, own, RUN))
            squares = builder.fmul(steps, steps, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), squares, flags=["contract"]), total)
        builder.store(builder.load(total), at(builder, target.data, _WORD(0), _SQUARES), align=8)
        return context.get_dummy_value()

    return types.void(columns, types.int64, point, out), generate


@instruction(types.int64, 2)
def run_at_most(builder: Any, squares: Any, limit: Any) -> Any:
    """Bit i says whether `squares[i] <= limit`."""
    loaded = builder.load(at(builder, squares, _WORD(0), _SQUARES), align=8)
    flags = builder.fcmp_ordered("<=", loaded, repeated(builder, limit, RUN))
    return builder.zext(builder.bitcast(flags, ir.IntType(RUN)), _WORD)


@instruction(types.int64, 3)
def insert_sorted(builder: Any, keys: Any, blocks: Any, key: Any) -> Any:
    """Insert into so many blocks of sorted, non-negative integers, and drop the largest."""
    new = repeated(builder, key, WORDS)
    before = cgutils.alloca_once(builder, _KEYS)
    builder.store(ir.Constant(_KEYS, None), before)
    lanes = ir.VectorType(ir.IntType(32), WORDS)(list(range(WORDS - 1, 2 * WORDS - 1)))
    with cgutils.for_range(builder, blocks) as block:
        place = at(builder, keys, builder.mul(block.index, _WORD(WORDS)), _KEYS)
        own = builder.load(place, align=8)
        shifted = builder.shuffle_vector(builder.load(before), own, lanes)
        offered = builder.select(builder.icmp_signed(">", shifted, new), shifted, new)
        least = builder.select(builder.icmp_signed("<", own, offered), own, offered)
        builder.store(least, place, align=8)
        builder.store(own, before)
    return key


@instruction(types.float32, 4)
def largest_product(builder: Any, matrix: Any, start: Any, vector: Any, height: Any) -> Any:
    """The largest magnitude in `vector @ m`, for the `WORDS` float32 columns at `start`."""
    kind = ir.VectorType(ir.FloatType(), WORDS)
    total = cgutils.alloca_once(builder, kind)
    builder.store(ir.Constant(kind, None), total)
    with cgutils.for_range(builder, height) as row:
        first = builder.add(start, builder.mul(row.index, _WORD(WORDS)))
        factor = repeated(builder, builder.load(builder.gep(vector, [row.index])), WORDS)
        product = builder.fmul(builder.load(at(builder, matrix, first, kind), align=4), factor)
        builder.store(builder.fadd(builder.load(total), product), total)

    def call(name: str, result: Any, value: Any) -> Any:
        signature = ir.FunctionType(result, [kind])
        function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v8f32")
        return builder.call(function, [value], fastmath=["nnan"])

    return call("vector.reduce.fmax", ir.FloatType(), call("fabs", kind, builder.load(total)))
