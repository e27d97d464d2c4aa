"""The examples in docstrings run, and print what they show.

`tests/host/test_api.py` runs those of the top-level functions and classes themselves.
"""

import doctest
import inspect
import shutil
import sys
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

import pytest

import vidkit
from tests.decoders import sounding
from tests.features.records import football_record, pickled, youtube8m_record
from vidkit.testing import demo_features

MODULES = ["compat", "compat.decord", "compat.torchcodec", "support", "testing"]
MODULES += ["training"] if find_spec("torch") else []


def public_objects():
    modules = [import_module(f"vidkit.{name}") for name in MODULES]
    yield from modules
    yield import_module("vidkit.widgets").JobPanel.__base__
    for module in (vidkit, *modules):
        for public in (getattr(module, name) for name in module.__all__):
            if module is not vidkit:
                yield public
            if inspect.isclass(public):
                members = inspect.getmembers(public, inspect.isroutine)
                yield from (member for name, member in members if not name.startswith("_"))


def name_of(each):
    return each.__name__ if inspect.ismodule(each) else f"{each.__module__}.{each.__qualname__}"


DOCSTRINGS = {
    name_of(each): each.__doc__
    for each in public_objects()
    if ">>>" in (each.__doc__ or "") and name_of(each).startswith("vidkit")
}


@pytest.fixture(scope="module")
def files(tmp_path_factory, numbered):
    """What the examples read."""
    folder = tmp_path_factory.mktemp("examples")
    shutil.copy(numbered, folder / "video.mp4")
    (folder / "list.txt").write_text("video.mp4 3\n")
    sounding.write(folder / "talk.mkv", "pcm_f32le", sounding.tune(2, 8000), 8000)
    demo_features(folder).rename(folder / "features.pkl")
    pickled(folder / "record.pkl", youtube8m_record())
    pickled(folder / "football.pkl", football_record())
    return folder


@pytest.mark.parametrize("name", DOCSTRINGS)
def test_the_example_runs(name, files, monkeypatch):
    if "torch" in DOCSTRINGS[name]:
        pytest.importorskip("torch")
    monkeypatch.chdir(files)
    # A real module, so that the example's classes pickle.
    monkeypatch.setitem(sys.modules, "example", module := ModuleType("example"))
    module.vidkit = vidkit
    test = doctest.DocTestParser().get_doctest(DOCSTRINGS[name], {}, name, None, 0)
    test.globs = vars(module)
    assert doctest.DocTestRunner(verbose=False).run(test).failed == 0
