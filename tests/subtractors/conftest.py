import os
import shutil
import sys

import pytest

from tests.subtractors import emulated_cupy
from vidkit_builtins.subtractors import mog2
from vidkit_builtins.subtractors.mog2 import model


@pytest.fixture
def importable_cupy(monkeypatch):
    """Makes `import cupy` give CuPy's stand-in."""

    def forget_cupy():
        model._try_kernel.cache_clear()
        sys.modules.pop(f"{mog2.__name__}.cuda", None)
        vars(mog2).pop("cuda", None)

    monkeypatch.setitem(sys.modules, "cupy", emulated_cupy)
    monkeypatch.setitem(sys.modules, "cupyx", emulated_cupy.cupyx)
    forget_cupy()
    yield emulated_cupy
    forget_cupy()


@pytest.fixture
def emulated(importable_cupy):
    """CuPy's stand-in, which `device="cuda"` now runs on."""
    if not shutil.which("g++"):
        pytest.skip("running the CUDA source on the CPU needs g++")
    return importable_cupy


@pytest.fixture
def gpu():
    """The real CuPy, on a GPU that works."""
    if problem := model.gpu_problem():
        if os.environ.get("VIDKIT_REQUIRE_GPU") == "1":
            pytest.fail(f"VIDKIT_REQUIRE_GPU is set, but {problem}")
        pytest.skip("there is no usable GPU (VIDKIT_REQUIRE_GPU=1 makes this a failure)")
    return sys.modules["cupy"]


@pytest.fixture(params=["emulated", "gpu"])
def cupy(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["cpu", "emulated", "gpu"])
def device(request):
    """A value for mog2's `device` option."""
    if request.param == "cpu":
        return "cpu"
    request.getfixturevalue(request.param)
    return "cuda"
