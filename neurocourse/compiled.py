"""One way to compile a hot loop: cached on disk, so a second start compiles nothing."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])


def compiled(**options: Any) -> Callable[[FunctionT], FunctionT]:
    """`numba.njit` with our defaults, keeping the function's type for mypy.

    With `reassoc`, keep a sum out of a loop that stores into one array and reads another. Such a loop runs as
    vector or scalar code by where the arrays lie in memory, so the sum's last bit would vary from call to call.
    """

    def decorate(function: FunctionT) -> FunctionT:
        return cast(FunctionT, numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function))

    return decorate
