"""casadi's expressions as a list of instructions that a compiled loop can run, so no model needs compiling."""

from functools import cached_property
from typing import Any, NamedTuple

import casadi as ca
import numpy as np

from neurocourse.compiled import compiled
from neurocourse.dynamics.polynomials import Floats, Places
from neurocourse.dynamics.space import Symbolic

# What the language's functions and their derivatives are made of. The numbers are ours, since they get compiled in.
_NAMES = "ADD SUB MUL DIV NEG SQ TWICE INV FABS FMIN FMAX LE SIGN SQRT EXP LOG POW SIN COS TAN TANH"
ADD, SUB, MUL, DIV, NEG, SQ, TWICE, INV, FABS, FMIN, FMAX, LE, SIGN = range(13)
SQRT, EXP, LOG, POW, SIN, COS, TAN, TANH = range(13, 21)
_OPERATIONS = {getattr(ca, f"OP_{name}"): at for at, name in enumerate(_NAMES.split())}
_OPERATIONS[ca.OP_CONSTPOW] = POW
_ROWS_AT_ONCE = 64

inner = compiled(
    _nrt=False, forceinline=True, fastmath={"contract"}, no_cpython_wrapper=True, no_cfunc_wrapper=True
)
"""For what only compiled code calls, and that allocates nothing. Counting references would take a third of its time."""


class Tape(NamedTuple):
    """Registers hold the arguments, and then a constant or an instruction's result each."""

    code: Places
    """A row for each instruction: the operation, and the registers of its result and two operands."""
    start: Floats
    """Each register's value before the run."""
    results: Places

    @staticmethod
    def of(function: Any) -> "Tape":
        start, code = [0.0] * function.nnz_in(0), list[int]()
        results, held = [0] * function.nnz_out(0), dict[int, int]()
        for at in range(function.n_instructions()):
            operation, (target, *place) = function.instruction_id(at), function.instruction_output(at)
            if operation == ca.OP_CONST:
                held[target] = len(start)
                start.append(function.instruction_constant(at))
                continue
            operands = function.instruction_input(at)
            if operation == ca.OP_INPUT:
                held[target] = operands[1]
            elif operation == ca.OP_OUTPUT:
                results[place[0]] = held[operands[0]]
            else:
                code += _OPERATIONS[operation], len(start), held[operands[0]], held[operands[-1]]
                held[target] = len(start)
                start.append(0.0)
        return Tape(np.array(code, np.uint32).reshape(-1, 4), np.array(start), np.array(results, np.uint32))

    @property
    def is_polynomial(self) -> bool:
        return bool(np.isin(self.code[:, 0], (ADD, SUB, MUL, NEG, SQ, TWICE)).all())

    def registers(self, lanes: int) -> Floats:
        """A column for each set of arguments."""
        return self.start[:, None].repeat(lanes, axis=1)


@inner
def _seldom(operation: int, a: float, b: float) -> float:
    if operation == NEG:
        return -a
    if operation == SQ:
        return a * a
    if operation == TWICE:
        return 2 * a
    if operation == INV:
        return 1 / a
    if operation == FABS:
        return abs(a)
    if operation == FMIN:
        return float(np.fmin(a, b))
    if operation == FMAX:
        return float(np.fmax(a, b))
    if operation == LE:
        return 1.0 if a <= b else 0.0
    if operation == SIGN:
        return float(np.sign(a))
    if operation == SQRT:
        return float(np.sqrt(a))
    if operation == EXP:
        return float(np.exp(a))
    if operation == LOG:
        return float(np.log(a))
    if operation == POW:
        return float(a**b)
    if operation == SIN:
        return float(np.sin(a))
    if operation == COS:
        return float(np.cos(a))
    return float(np.tan(a) if operation == TAN else np.tanh(a))


@inner
def run(code: Places, registers: Floats, lanes: int) -> None:
    for at in range(len(code)):
        operation, result, first, second = code[at, 0], code[at, 1], code[at, 2], code[at, 3]
        for lane in range(lanes):
            a, b = registers[first, lane], registers[second, lane]
            if operation == ADD:
                value = a + b
            elif operation == SUB:
                value = a - b
            elif operation == MUL:
                value = a * b
            elif operation == DIV:
                value = a / b
            else:
                value = _seldom(operation, a, b)
            registers[result, lane] = value


@compiled()
def _run_on_rows(code: Places, results: Places, registers: Floats, rows: Floats, found: Floats) -> None:
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        lanes = min(_ROWS_AT_ONCE, len(rows) - first)
        for lane in range(lanes):
            for at in range(rows.shape[1]):
                registers[at, lane] = rows[first + lane, at]
        run(code, registers, lanes)
        for lane in range(lanes):
            for at in range(len(results)):
                found[first + lane, at] = registers[results[at], lane]


class Rowwise:
    """A function that is applied to each row of a matrix, of numbers or of symbols."""

    def __init__(self, argument: Symbolic, values: Symbolic) -> None:
        self.argument, self.values = argument, values

    @cached_property
    def function(self) -> Any:
        return ca.Function("rowwise", [self.argument], [self.values])

    @cached_property
    def tape(self) -> Tape:
        return Tape.of(self.function)

    @cached_property
    def _registers(self) -> Floats:
        return self.tape.registers(_ROWS_AT_ONCE)

    def __call__(self, rows: Any) -> Any:
        if not isinstance(rows, np.ndarray):
            return self.function.map(rows.shape[0])(rows.T).T
        code, _, results = self.tape
        found = np.empty((len(rows), len(results)))
        _run_on_rows(code, results, self._registers, np.ascontiguousarray(rows, float), found)
        return found
