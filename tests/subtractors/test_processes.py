"""The CPU kernel among threads, forks and caches."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import CFUNCTYPE, c_int64
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import vidkit
import vidkit_builtins
from tests.material import ROOT
from tests.subtractors.reference import assert_same_masks, footage, opencv_masks, opencv_mog2
from vidkit_builtins import machine_code

PRELUDE = """
import os, sys, threading
import numpy as np
import vidkit
from tests.subtractors.reference import *

frames = footage(8, 150, 201)

def masks(name="mog2", **options):
    return vidkit.subtractor(name, **options).start().apply_many(frames)

def check(threads=3):
    assert_same_masks(masks(device="cpu", threads=threads), opencv_masks(opencv_mog2(), frames))

def in_a_fork(work):
    import multiprocessing
    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    child.join(100)
    assert child.exitcode == 0

def helpers():
    return [each for each in threading.enumerate() if each.name.startswith("vidkit-subtractor")]
"""
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")


def run(script, **environment):
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + script],
        cwd=ROOT,
        env=os.environ | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def large():
    frames = footage(12, 150, 201)
    return frames, opencv_masks(opencv_mog2(), frames)


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_any_number_of_threads_gives_the_same_masks(large, threads):
    frames, expected = large
    model = vidkit.subtractor("mog2", device="cpu", threads=threads).start()
    assert_same_masks(model.apply_many(frames), expected)


def test_models_on_several_threads_do_not_disturb_each_other(large):
    frames, expected = large
    subtractor = vidkit.subtractor("mog2", device="cpu", threads=3)
    with ThreadPoolExecutor(6) as pool:
        for masks in pool.map(lambda _: subtractor.start().apply_many(frames), range(24)):
            assert_same_masks(masks, expected)


def test_threads_that_share_a_model_take_turns():
    frame = footage(1, 300, 401)[0]
    shared, alone = (vidkit.subtractor("mog2", device="cpu").start() for _ in range(2))
    frames = [frame, frame // 2, 255 - frame]
    with ThreadPoolExecutor(4) as pool:
        found = sorted(masks.tobytes() for masks in pool.map(shared.apply_many, [frames] * 16))
    assert found == sorted(alone.apply_many(frames).tobytes() for _ in range(16))
    np.testing.assert_array_equal(shared.background(), alone.background())


@needs_fork
def test_it_works_in_a_fork_with_threads_of_its_own_and_while_python_shuts_down():
    script = """
check()
knn = masks("knn")
def child():
    check()
    assert helpers()
    assert (masks("knn") == knn).all()
in_a_fork(child)
check()
import atexit
atexit.register(lambda: print(check()))
"""
    assert run(script) == "None\n"


def test_omp_num_threads_limits_the_default_and_compiled_kernels_need_no_numba():
    for name in ("mog2", "consensus"):
        vidkit.subtractor(name).start().apply(footage(1, 9, 9)[0])
    script = """
check(threads=0)
assert not helpers()
print(masks("consensus").any(), "numba" in sys.modules)
"""
    assert run(script, OMP_NUM_THREADS=1) == "True False\n"


@pytest.fixture
def package_copy(tmp_path):
    """A copy of the built-in plugins, for interpreters with `PYTHONPATH=tmp_path`."""
    package = Path(vidkit_builtins.__file__).parent
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(package, tmp_path / package.name, ignore=ignore)


FORK_WHILE_COMPILING = """
import time
from vidkit_builtins.machine_code import compiling
model = vidkit.subtractor("mog2", device="cpu").start()
(thread := threading.Thread(target=model.apply_many, args=[frames])).start()
while thread.is_alive() and not (compiling.locked() and "numba" in sys.modules):
    time.sleep(0.01)
time.sleep(0.3)
in_a_fork(lambda: model.apply(frames[0, ..., 0]))
thread.join()
check()
"""
# Without Numba, a kernel that is not in the cache fails at once instead of compiling.
CACHE_HITS = """
from pathlib import Path
from vidkit_builtins import machine_code
sys.modules["numba"] = None

def is_cached():
    machine_code._loaded.cache_clear()
    try:
        check(threads=1)  # A helper would outlive a failure, and import a half-written file.
    except ImportError:
        return False
    return True

assert is_cached()
mog2 = Path(os.environ["PYTHONPATH"], "vidkit_builtins/subtractors/mog2")
for name in ("cpu_kernel.py", "simd.py", "cpu.py", "mixtures.py"):
    source = (mog2 / name).read_bytes()
    (mog2 / name).write_bytes(source + b"# changed")
    assert not is_cached(), name
    (mog2 / name).write_bytes(source)
assert is_cached()
for file in Path(os.environ["NUMBA_CACHE_DIR"]).rglob("*.kernel"):
    file.write_bytes(file.read_bytes()[:40])
assert not is_cached()
"""


@needs_fork
def test_a_fork_while_compiling_does_not_hang_and_the_cache_follows_the_code(package_copy):
    folder = package_copy.parent
    environment = {"PYTHONPATH": folder, "NUMBA_CACHE_DIR": folder / "cache"}
    run(FORK_WHILE_COMPILING, **environment)
    run(CACHE_HITS, **environment)


def test_it_needs_no_particular_vector_instructions_and_nowhere_to_keep_a_cache(package_copy):
    # A file where each folder should be stops root too, which permissions would not.
    blocked = package_copy / "subtractors/mog2/__pycache__"
    blocked.touch()
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], blocked)
    run("check()", PYTHONPATH=package_copy.parent, NUMBA_CPU_NAME="generic", **folders)


def test_machine_code_is_kept_until_it_is_damaged_or_its_constants_change(tmp_path, monkeypatch):
    def answer():
        """The kernel's, and whether it was compiled."""
        machine_code._loaded.cache_clear()
        for name in ("adding", "addend"):
            sys.modules.pop(name, None)
        address = machine_code.address_of("adding", "add", "addend")
        return CFUNCTYPE(c_int64, c_int64)(address)(1), "adding" in sys.modules

    # A cache of its own, as clearing the real one would free kernels that are in use.
    monkeypatch.setattr(machine_code, "_loaded", cache(machine_code._loaded.__wrapped__))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "addend.py").write_text("N = 2")
    (tmp_path / "adding.py").write_text(
        "import numba, addend\nadd = numba.cfunc('int64(int64)')(lambda x: x + addend.N)"
    )
    assert [answer(), answer()] == [(3, True), (3, False)]
    [file] = (tmp_path / "cache").iterdir()
    file.write_bytes(file.read_bytes()[:-9])
    assert [answer(), answer()] == [(3, True), (3, False)]
    (tmp_path / "addend.py").write_text("N = 40")
    assert answer() == (41, True)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(file / "nowhere"))
    assert [answer(), answer()] == [(41, True)] * 2
