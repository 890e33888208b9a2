"""Decorators that compile hot loops with numba."""

from collections.abc import Callable
from typing import Any, cast

import numba


def compile_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` on first use and cache it on disk. It releases the GIL, so threads run in parallel."""
    return cast(Function, numba.njit(nogil=True, cache=True, error_model="numpy")(function))


def compile_vector_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` like `compile_kernel`, but let sums be reordered for SIMD. NaN semantics are preserved."""
    fastmath_flags = {"reassoc", "contract", "nsz", "arcp"}
    return cast(Function, numba.njit(nogil=True, cache=True, error_model="numpy", fastmath=fastmath_flags)(function))
