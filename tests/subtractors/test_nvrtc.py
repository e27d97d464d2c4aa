"""The shipped CUDA source, through NVIDIA's own compiler. This needs no GPU."""

import ctypes
import re
import sys
from functools import cache
from importlib import import_module
from importlib.metadata import files

import numpy as np
import pytest

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="NVRTC is installed on Linux only"),
    pytest.mark.usefixtures("importable_cupy"),
]

#: What CuPy adds to every kernel's options.
CUPY_OPTIONS = ("-ftz=true", "--device-as-default-execution-space")


@pytest.fixture(scope="module")
def nvrtc():
    paths = {file.name: file.locate() for file in files("nvidia-cuda-nvrtc")}
    for pattern in (r"libnvrtc-builtins\.so[.\d]+", r"libnvrtc\.so[.\d]+"):
        library = ctypes.CDLL(next(paths[name] for name in paths if re.fullmatch(pattern, name)))
    return library


@cache
def compiled(nvrtc, channels, modes, dtype, architecture):
    """The assembler's report and the PTX."""
    cuda = import_module("vidkit_builtins.subtractors.mog2.cuda")
    code = cuda.kernel_source(channels, modes, np.dtype(dtype))
    program = ctypes.c_void_p()
    assert not nvrtc.nvrtcCreateProgram(ctypes.byref(program), code.encode(), None, 0, None, None)

    def fetch(what):
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value + 1)
        getattr(nvrtc, f"nvrtcGet{what}")(program, text)
        return text.value.decode()

    options = [*cuda.COMPILER_OPTIONS, *CUPY_OPTIONS]
    options += [f"-arch={architecture}", "--ptxas-options=-v", "--no-cache"]
    encoded = (ctypes.c_char_p * len(options))(*(option.encode() for option in options))
    try:
        assert not nvrtc.nvrtcCompileProgram(program, len(options), encoded), fetch("ProgramLog")
        return fetch("ProgramLog"), fetch("PTX")
    finally:
        nvrtc.nvrtcDestroyProgram(ctypes.byref(program))


@pytest.mark.parametrize(
    ("channels", "modes", "dtype", "architecture"),
    [
        (3, 5, "uint8", "sm_90"),
        (3, 5, "uint8", "sm_75"),
        (3, 5, "uint8", "sm_120"),
        (1, 5, "uint8", "sm_90"),
        (4, 5, "uint8", "sm_90"),
        (3, 5, "float32", "sm_90"),
        (1, 1, "uint8", "sm_90"),
        (4, 16, "uint8", "sm_90"),
    ],
)
def test_it_compiles_with_every_mode_in_registers(nvrtc, channels, modes, dtype, architecture):
    report, _ = compiled(nvrtc, channels, modes, dtype, architecture)
    assert "warning" not in report
    assert report.count(" 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads") == 2


def test_its_arithmetic_rounds_as_the_cpus_does(nvrtc):
    _, ptx = compiled(nvrtc, 3, 5, "uint8", "sm_90")
    used = set(re.findall(r"\b(add|sub|mul|div|rcp|fma|mad)((?:\.\w+)*)\.f32", ptx))
    # An explicit rounding mode also stops the assembler from fusing.
    assert {name for name, _ in used} == {"add", "sub", "mul", "div", "rcp"}
    assert all(modifiers.startswith(".rn") for _, modifiers in used)
