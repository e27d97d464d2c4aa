"""Compiling a kernel on first use, with a cache on disk."""

from collections.abc import Callable
from typing import Any

from numba import njit

from vidkit_builtins.machine_code import compiling


def compiled(function: Callable[..., None], *arguments: Any) -> Any:
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
    with compiling:
        try:
            return njit(arguments, cache=True, **options)(function)
        except Exception:  # The cache is damaged or cannot be kept. Any other error recurs.
            return njit(arguments, **options)(function)
