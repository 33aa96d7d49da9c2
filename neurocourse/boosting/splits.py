"""The search for the best Gini split, in sixteen lanes at once.

This loop is nearly all of the booster's time. numba would keep its running sums in memory, so it is
written with LLVM's portable vectors, which stay in registers on any processor. For each lane it does:

    for column in range(columns):
        negatives = positives = 0
        for place in range(rows - 1):
            add the weight of row order[column, place] to its class's sum
            if cuts[column, place]:
                excess = positives * all_negatives - negatives * all_positives
                gain = excess**2 / (weight below * weight above)    # proportional to the fall in impurity
                if gain > best: best, where = gain, column * rows + place

numba's cache watches only kernel.py, so touch that file after a change here.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

BLOCK = 16

_VECTOR = ir.VectorType(ir.DoubleType(), BLOCK)
# Equally good splits differ by rounding alone; the earlier one wins.
_BETTER = 1 + 1e-10


def _constant(value: float) -> Any:
    return ir.Constant(_VECTOR, [value] * BLOCK)


def _spread(b: Any, number: Any) -> Any:
    first = b.insert_element(_constant(0.0), b.sitofp(number, ir.DoubleType()), ir.IntType(32)(0))
    return b.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), BLOCK), None))


def _generate(context: Any, b: Any, signature: Any, arguments: Any) -> Any:
    arrays = [
        context.make_array(kind)(context, b, value)
        for kind, value in zip(signature.args, arguments, strict=True)
    ]
    order, cuts, positive, weights, found = (array.data for array in arrays)
    columns, rows = cgutils.unpack_tuple(b, arrays[0].shape)
    places, zero = b.sub(rows, rows.type(1)), _constant(0.0)
    negatives, positives, best = (cgutils.alloca_once_value(b, zero) for _ in range(3))
    where = cgutils.alloca_once_value(b, _constant(-1.0))

    def item(array: Any, index: Any) -> Any:
        return b.load(b.gep(array, [index]))

    def add(row: Any) -> None:
        weight = b.load(b.gep(b.bitcast(weights, _VECTOR.as_pointer()), [row]), align=8)
        is_positive = cgutils.is_true(b, item(positive, row))
        b.store(b.fadd(b.load(positives), b.select(is_positive, weight, zero)), positives)
        b.store(b.fadd(b.load(negatives), b.select(is_positive, zero, weight)), negatives)

    with cgutils.for_range(b, rows) as row:
        add(row.index)
    all_negatives, all_positives = b.load(negatives), b.load(positives)
    total = b.fadd(all_negatives, all_positives)

    with cgutils.for_range(b, columns) as column:
        b.store(zero, negatives)
        b.store(zero, positives)
        with cgutils.for_range(b, places) as place:
            here = b.add(b.mul(column.index, rows), place.index)
            add(item(order, here))
            with b.if_then(cgutils.is_true(b, item(cuts, b.sub(here, column.index)))):
                below = b.fadd(b.load(negatives), b.load(positives))
                excess = b.fsub(
                    b.fmul(b.load(positives), all_negatives), b.fmul(b.load(negatives), all_positives)
                )
                # The constant outweighs the rounding error of a side that is empty.
                balance = b.fadd(b.fmul(below, b.fsub(total, below)), _constant(4e-15))
                gain = b.fdiv(b.fmul(excess, excess), balance)
                better = b.fcmp_ordered(">", gain, b.load(best))
                b.store(b.select(better, b.fmul(gain, _constant(_BETTER)), b.load(best)), best)
                b.store(b.select(better, _spread(b, here), b.load(where)), where)
    b.store(b.load(where), b.bitcast(found, _VECTOR.as_pointer()), align=8)
    return context.get_dummy_value()


def _typed(context: Any, order: Any, cuts: Any, positive: Any, weights: Any, found: Any) -> Any:
    arrays = (order, cuts, positive, weights, found)
    return (types.void(*arrays), _generate) if all(array.layout == "C" for array in arrays) else None


best_splits: Any = intrinsic(_typed)
"""(order, cuts, positive, weights, found), from compiled code: `weights` is (row, BLOCK), and `found` gets
each lane's best split as column * rows + place, or -1."""
