"""A programme as IPOPT takes it.

It is nearly always linear but for the model at each node. Its derivatives are then constant matrices around a
small block for each node, which is several times quicker than having casadi differentiate the whole.
"""

from typing import Any, NamedTuple

import casadi as ca
import numpy as np

from neurocourse.dynamics.polynomials import Floats
from neurocourse.dynamics.programme import Part, Programme
from neurocourse.dynamics.space import Symbolic


class Posed(NamedTuple):
    problem: dict[str, Symbolic]
    options: dict[str, Any]
    bounds: dict[str, Floats]


def _blocks(arguments: list[Symbolic], block: Symbolic, *given: Symbolic) -> Symbolic:
    """`block` for each column of what is given, down the diagonal."""
    count = given[0].shape[1]
    found = ca.Function("block", arguments, [block]).map(count)(*given)
    return ca.sparsity_cast(found, ca.kron(ca.Sparsity.diag(count), block.sparsity()))


def _slopes(part: Part) -> Symbolic:
    moment = part.model.argument
    return _blocks([moment], ca.jacobian(part.model.values, moment), part.moments)


def _curvature(part: Part, weights: Symbolic) -> Symbolic:
    moment, own = part.model.argument, ca.SX.sym("weights", part.symbol.shape[0])
    block = ca.hessian(ca.dot(own, part.model.values), moment)[0]
    return _blocks([moment, own], block, part.moments, ca.reshape(weights, part.symbol.shape))


def _is_curved(part: Part) -> Any:
    own = ca.which_depends(part.model.values, part.model.argument, 2, True)
    return ca.repmat(ca.DM(list(map(float, own))), 1, part.symbol.shape[1])


def _pieces(vector: Symbolic, like: list[Symbolic]) -> list[Symbolic]:
    return list(ca.vertsplit(vector, np.cumsum([0, *(each.numel() for each in like)]).tolist()))


def _move_to_bounds(
    bounds: dict[str, Floats], values: Floats, slopes: Any, is_linear: Any, at: Floats
) -> Any:
    """A linear constraint in one unknown is a bound, which costs less and holds at every iterate. Gives the rest."""
    rows, columns = map(np.array, slopes.sparsity().get_triplet())
    simple = is_linear & (np.bincount(rows, minlength=len(values)) == 1)
    own = simple[rows]
    rows, columns, factors = rows[own], columns[own], np.array(slopes.nonzeros())[own]
    ends = at[columns] + (np.stack([bounds["lbg"], bounds["ubg"]])[:, rows] - values[rows]) / factors
    lowest, highest = bounds["lbx"].copy(), bounds["ubx"].copy()
    np.maximum.at(lowest, columns, ends.min(axis=0))
    np.minimum.at(highest, columns, ends.max(axis=0))
    if not (lowest <= highest).all():  # Left as they are, IPOPT will say that they cannot be met.
        return list(range(len(values)))
    bounds.update(lbx=lowest, ubx=highest, lbg=bounds["lbg"][~simple], ubg=bounds["ubg"][~simple])
    return np.flatnonzero(~simple).tolist()


def _by_blocks(programme: Programme, bounds: dict[str, Floats]) -> Posed:
    unknowns, given = programme.unknowns, programme.parts
    outer = ca.vertcat(programme.cost, programme.dynamics, programme.constraints)
    symbols, rows = ca.veccat(*(part.symbol for part in given)), outer.numel()
    linear = ca.veccat(outer, *(part.moments for part in given))
    matrices = [ca.jacobian(linear, unknowns), ca.jacobian(outer, symbols)]
    *found, offset = ca.Function("linear", [unknowns, symbols], [*matrices, linear])(0, 0)
    matrix, through = map(ca.sparsify, found)
    direct, inward = ca.vertsplit(matrix, [0, rows, linear.numel()])
    moments = _pieces(inward @ unknowns + offset[rows:], [part.moments for part in given])
    parts = [
        part._replace(moments=ca.reshape(own, part.moments.shape))
        for part, own in zip(given, moments, strict=True)
    ]
    modelled = ca.veccat(*(part.model(part.moments.T).T for part in parts))
    values = ca.densify(direct @ unknowns + through @ modelled + offset[:rows])
    slopes = ca.diagcat(*map(_slopes, parts)) @ inward

    kept = list(range(rows - 1))
    if programme.system.constraints:
        at = programme.pack(programme.guess)
        guessed, steep = ca.Function("at", [unknowns], [values, direct + through @ slopes])(at)
        is_linear = (ca.fabs(through) @ ca.veccat(*map(_is_curved, parts))).full().ravel() == 0
        kept = _move_to_bounds(bounds, guessed.full().ravel()[1:], steep[1:, :], is_linear[1:], at)
    kept = [1 + row for row in kept]

    none, multipliers = ca.MX.sym("p", 0), (ca.MX.sym("cost"), ca.MX.sym("rows", len(kept)))
    weights = ca.densify(through[[0, *kept], :].T @ ca.vertcat(*multipliers))
    curvature = ca.diagcat(*map(_curvature, parts, _pieces(weights, [part.symbol for part in parts])))
    jacobian = direct[kept, :] + through[kept, :] @ slopes
    options = {
        "jac_g": ca.Function("nlp_jac_g", [unknowns, none], [values[kept], jacobian]),
        "hess_lag": ca.Function(
            "nlp_hess_l", [unknowns, none, *multipliers], [ca.triu(inward.T @ curvature @ inward)]
        ),
    }
    return Posed({"x": unknowns, "f": programme.whole(programme.cost)[0], "g": values[kept]}, options, bounds)


def posed(programme: Programme) -> Posed:
    system, zeros = programme.system, np.zeros(programme.solved)
    bounds = {
        "lbx": programme.lowest,
        "ubx": programme.highest,
        "lbg": np.append(zeros, programme.floors),
        "ubg": np.append(zeros, programme.ceilings),
    }
    outside = (system.start, system.totals, *(delay.history for delay in system.delays))
    if all(ca.is_linear(each.values, each.argument) for each in outside):
        return _by_blocks(programme, bounds)
    cost, rows = programme.whole(programme.cost, ca.vertcat(programme.dynamics, programme.constraints))
    return Posed({"x": programme.unknowns, "f": cost, "g": rows}, {"detect_simple_bounds": True}, bounds)
