"""Compiling a kernel on first use, with a cache on disk."""

import os
import threading
from collections.abc import Callable
from typing import Any

from numba import njit

# A child forked while another thread compiles would wait for Numba's lock for ever.
_compiling = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_compiling.acquire,
        after_in_parent=_compiling.release,
        after_in_child=_compiling.release,
    )


def compiled(function: Callable[..., None], *arguments: Any) -> Any:
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
    with _compiling:
        try:
            return njit(arguments, cache=True, **options)(function)
        except Exception:  # The cache is damaged or cannot be kept. Any other error recurs.
            return njit(arguments, **options)(function)
