"""Problems with published or closed-form answers, shared with the benchmarks."""

import math

import numpy as np

OPTIMA = {
    # Bachmann, Ochel and others 2012.
    "parallel_reaction": (
        -0.57354506,
        {
            "equations": ["x1' = -(u + u^2/2) * x1", "x2' = u * x1"],
            "initial": {"x1": 1, "x2": 0},
            "controls": {"u": {"min": 0, "max": 5}},
            "minimise": "-final(x2)",
        },
    ),
    # Problem 14 of Dolan and Moré's COPS.
    "catalyst_mixing": (
        -0.0480556,
        {
            "equations": ["x1' = u * (10*x2 - x1)", "x2' = u * (x1 - 10*x2) - (1 - u) * x2"],
            "initial": {"x1": 1, "x2": 0},
            "controls": {"u": {"min": 0, "max": 1}},
            "minimise": "final(x1 + x2) - 1",
        },
    ),
    # Bryson and Ho 1975.
    "bryson_denham": (
        4.0,
        {
            "equations": ["x1' = x2", "x2' = u"],
            "initial": {"x1": 0, "x2": 1},
            "controls": {"u": {}},
            "constraints": ["x1 <= 1/9", "final(x1) = 0", "final(x2) = -1"],
            "minimise": "integral(u^2 / 2)",
        },
    ),
}

DELAY = {"equations": ["y' = -delay(y, 1)"], "initial": {"y": 1}, "duration": 7.5}


def delay_solution(times, lag=1):
    """By the method of steps."""
    return sum(
        (-1) ** k * np.maximum(times - (k - 1) * lag, 0) ** k / math.factorial(k)
        for k in range(int(times.max() / lag) + 2)
    )


DIFFUSION = {
    "equations": ["c' = D * dxx(c)"],
    "parameters": {"D": 0.1},
    "initial": {"c": "sin(pi*x) + sin(3*pi*x) / 2"},
    "space": {"fields": {"c": {"left": "c = 0", "right": "c = 0"}}},
}


def diffusion_solution(t, x):
    return sum(
        size * np.exp(-0.1 * (n * np.pi) ** 2 * t) * np.sin(n * np.pi * x) for n, size in ((1, 1), (3, 0.5))
    )
