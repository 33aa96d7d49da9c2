import casadi as ca
import numpy as np

from neurocourse.dynamics.expressions import parse_expression
from neurocourse.dynamics.symbols import Symbols
from neurocourse.dynamics.tape import Rowwise

TEXTS = [
    *(f"{name}(a)" for name in ("exp", "log", "sqrt", "sin", "cos", "tan", "tanh", "abs")),
    *("min(a, b)", "max(a, b)", "hill(a, b, 2.5)", "a^b", "a^2", "a^-3", "a^0.5", "2^a"),
    *("a / b - 1 / a", "-a * b + 2 * b", "a", "7"),
]


def test_every_function_and_its_slopes_equal_casadis_own():
    both = ca.SX.sym("x", 2)
    symbols = Symbols({"a": both[0], "b": both[1]}, None)
    values = ca.vertcat(*(symbols.of(parse_expression(text)) for text in TEXTS))
    rowwise = Rowwise(both, ca.densify(ca.veccat(values, ca.jacobian(values, both))))
    rows = np.vstack([np.random.default_rng(0).normal(size=(150, 2)), [[0, 0], [1, 1], [0, 2]]])
    np.testing.assert_allclose(rowwise(rows), rowwise(ca.DM(rows)).full(), rtol=1e-12)
