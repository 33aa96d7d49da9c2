import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from neurocourse.dynamics.analysis import solve
from neurocourse.dynamics.expressions import parse_relation
from neurocourse.dynamics.schema import DynamicModelParams

DECAY = {"equations": ["c' = -k * c"], "initial": {"c": 1}, "parameters": {"k": 2}}
FIELD = {"fields": {"c": {"left": "c = 0", "right": "c = 0"}}}
CONTROL = {"controls": {"u": {}}, "minimise": "final(c)"}


def test_arithmetic_follows_the_usual_rules():
    expected = {
        "-2^2": -4,
        "2^3^2": 512,
        "2**-1": 0.5,
        "8 / 4 / 2 * 3": 3,
        "1 - 2 - 3 + .5e1": 1,
        "(-2)^3 + +1": -7,
        "max(1, min(lambda, 2)) * abs(-1.5)": 3,
        "exp(log(sqrt(16))) + sin(pi/2) + cos(0) + tan(1) + tanh(1)": 6 + math.tan(1) + math.tanh(1),
        "hill(2, 1, 3) + hill(-1, 1, 2.5)": 8 / 9,
        "+".join(["1"] * 900): 900,
        "v0 * duration": -4,
    }
    equations = ["c' = 0", *(f"v{at} = {text}" for at, text in reversed(list(enumerate(expected))))]
    final = solve(
        DynamicModelParams(equations=equations, initial={"c": 0}, parameters={"lambda": 7})
    ).result.final
    assert [final[f"v{at}"] for at in range(len(expected))] == pytest.approx(list(expected.values()))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"equations": ["c' = open(k)"]}, "there is no function `open`"),
        ({"equations": ["c' = k.real"]}, "found '.' at character 7"),
        ({"equations": ["c' = __name__"]}, "found '_'"),
        ({"equations": ["c' = 2 k"]}, "expected an operator, such as *"),
        ({"equations": ["c' = (k"]}, "but found the end"),
        ({"equations": ["c' = 1e999"]}, "a finite number"),
        ({"equations": ["c' = exp(1, 2)"]}, "takes 1 argument"),
        ({"equations": ["c' = -q * c"]}, "equations[0]: `q` is not"),
        ({"equations": ["c' = " + "(" * 900 + "1" + ")" * 900]}, "nested 30 deep"),
        ({"equations": ["c' = " + "-" * 1900 + "1"]}, "nested 30 deep"),
        ({"equations": ["c' = " + "1+" * 1000 + "1"]}, "at most 2000 characters"),
        ({"equations": [f"v{n} = " + "1+" * 900 + "1" for n in range(12)]}, "20,000 characters"),
        ({"equations": ["c' = a", "a = b", "b = a"]}, "defined by itself"),
        ({"equations": ["c' = 1", "c' = 2"]}, "equations[1]: the name `c` is taken"),
        ({"equations": ["c' = 1", "0 = c"]}, "there are 0, for 1 algebraic"),
        ({"equations": ["c' = 1", "c <= 2"]}, "belongs in `constraints`"),
        ({"equations": ["c' = integral(c)"]}, "must not depend on final or integral"),
        ({"equations": ["c' = delay(2 * c, 1)"]}, "name of a state or a control"),
        ({"equations": ["c' = after(c)"]}, "a switching time must not depend on a state"),
        ({"equations": ["c' = dx(c)"]}, "varies with x"),
        ({"equations": ["c' = dx(c)"], "space": FIELD}, "of order 1 in x"),
        ({"equations": ["c' = -dx(q)", "q = -dx(c)"], "space": {"fields": {"c": {}}}}, "of order 2 in x"),
        ({"equations": ["c' = dxx(c)", "s' = c"], "space": FIELD}, "equations[1]: this must not depend on x"),
        ({"initial": {}}, "initial: give a value for `c`"),
        ({"initial": {"c": "t"}}, "initial.c: this must not depend on t"),
        ({"parameters": {"k": 1, "t": 1}}, "the name `t` is taken"),
        ({"parameters": {"k": {"guess": 3, "max": 2}}}, "guess between them"),
        ({"controls": {"u": {}}}, "need `minimise`"),
        ({"minimise": "final(c)"}, "nothing to optimise"),
        (CONTROL | {"minimise": "c"}, "must be one number"),
        (CONTROL | {"constraints": ["c <= final(c)"]}, "constraints[0]: a constraint with final"),
        (CONTROL | {"equations": ["c' = after(1)"], "duration": {"min": 1}}, "cannot be combined"),
        ({"observe": {"c": "level"}}, "1 to 20 free ones"),
        ({"observe": {"k": "level"}, "parameters": {"k": {}}}, "observe.k: this is not a state"),
    ],
)
def test_a_faulty_model_is_refused_with_the_cause(change, message):
    with pytest.raises(ValidationError) as refusal:
        DynamicModelParams(**DECAY | change)
    assert message in str(refusal.value)


@given(st.lists(st.sampled_from([*"()+-*/^,'=<.e1c é\"[", "exp", "delay", "<=", "**"]), max_size=12))
def test_any_text_gives_a_tree_or_says_what_was_expected(pieces):
    try:
        assert parse_relation("c' = " + "".join(pieces)).sign == "'="
    except ValueError as error:
        assert any(word in str(error) for word in ("expected", "no function", "takes"))
