import os
import shutil
import sys

import pytest

from tests.subtractors import emulated_cupy
from vidkit_builtins.subtractors.mog2 import cuda
from vidkit_builtins.subtractors.mog2.cuda import probe


@pytest.fixture
def emulated(monkeypatch):
    """CuPy's stand-in, which `device="cuda"` now runs on."""
    if not shutil.which("g++"):
        pytest.skip("running the CUDA source on the CPU needs g++")

    def forget_cupy():
        probe._try_kernel.cache_clear()
        for name in ("callers", "mixtures"):
            sys.modules.pop(f"{cuda.__name__}.{name}", None)
            vars(cuda).pop(name, None)

    monkeypatch.setitem(sys.modules, "cupy", emulated_cupy)
    monkeypatch.setitem(sys.modules, "cupyx", emulated_cupy.cupyx)
    forget_cupy()
    yield emulated_cupy
    forget_cupy()


@pytest.fixture
def gpu():
    """The real CuPy, on a GPU that works."""
    if problem := probe.gpu_problem():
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
