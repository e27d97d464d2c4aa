import gc
import os
import shutil
import signal
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

from tests import forking
from tests.hanging import only_hangs_time_out  # noqa: F401 - a fixture
from tests.jobs import own_registry  # noqa: F401 - a fixture
from tests.material import SHARED
from tests.runner.inline import inline  # noqa: F401 - a fixture
from vidkit.demo.scene import demo_video
from vidkit.host.cores import affinity_cores
from vidkit.support import whole
from vidkit.testing import numbered_video

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Tests start hundreds of interpreters, and without bytecode each would compile vidkit again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
# Idle threads of NumPy, torch and OpenCV spin, on cores that other tests need.
os.environ |= {"OMP_WAIT_POLICY": "PASSIVE", "OPENBLAS_THREAD_TIMEOUT": "4"}
os.environ |= {f"OPENCV_THREAD_POOL_ACTIVE_WAIT_{each}": "0" for each in ("MAIN", "WORKER")}
# A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
forking.install()

# These are about how processes start and end, so they do without the fork server.
REAL_STARTS = ("test_workers.py", "test_interruptions.py")
# Folders with long files start first, so that no process is left alone with one at the end.
LONGEST = ("workbench", "review", "pack", "tests", "motion", "runner", "decoders")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, since many tests wait for a kernel, a browser or a hang."""
    return min(affinity_cores() + 1, 8)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "shared" in item.fixturenames:
            item.add_marker("slow")
    items.sort(key=lambda item: [*LONGEST, item.path.parent.name].index(item.path.parent.name))


def pytest_collection_finish():
    # Each full collection of garbage would walk through all of torch again.
    gc.freeze()


@pytest.fixture
def real_starts(monkeypatch):
    """Processes start afresh, as a user's do, and not from the fork server."""
    monkeypatch.setattr(subprocess.Popen, "_execute_child", forking.execute_afresh)


@pytest.fixture(autouse=True)
def _real_starts_by_file(request):
    if request.path.name in REAL_STARTS:
        request.getfixturevalue("real_starts")


@pytest.fixture(autouse=sys.platform == "linux")
def _no_real_time_priority():
    """A library that takes real-time priority would stall every later test, and not its own."""
    yield
    left = os.sched_getscheduler(0)
    if left == os.SCHED_FIFO:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
    assert left != os.SCHED_FIFO


@pytest.fixture(scope="session", autouse=True)
def _temporary_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VIDKIT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of public footage and reference outputs that may sit beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("the shared footage is not beside this checkout")
    return SHARED


@pytest.fixture(scope="session", autouse=True)
def one_demo(tmp_path_factory):
    """Panels and commands that run in this process get copies of the first demo video."""
    made = cache(lambda: demo_video(tmp_path_factory.mktemp("demo")))

    def copy(folder):
        with whole(Path(folder, made().name)) as scratch:
            shutil.copy(made(), scratch)
        return Path(folder, made().name)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("vidkit.demo.scene.demo_video", copy)
        yield made


@pytest.fixture(scope="session")
def demo(one_demo):
    """The demo's street scene."""
    return one_demo()


@pytest.fixture(scope="session")
def numbered(tmp_path_factory):
    """300 frames of 128x96 H.264 at 30 fps, each showing its number."""
    return numbered_video(tmp_path_factory.mktemp("media") / "numbered.mp4", 300)
