"""What an editor and `help` show of the public functions."""

import doctest
import inspect
import shutil
from pathlib import Path

import pytest
from PIL import Image

import vidkit
from tests.hub import RESNET, hub_model
from vidkit.host.registry import installed
from vidkit.testing import demo_features

PUBLIC = [getattr(vidkit, name) for name in vidkit.__all__]
FUNCTIONS = [each for each in PUBLIC if inspect.isfunction(each)]
WITH_EXAMPLES = [each for each in PUBLIC if each in FUNCTIONS or ">>>" in (each.__doc__ or "")]


@pytest.mark.parametrize("public", WITH_EXAMPLES, ids=lambda each: each.__name__)
def test_the_example_runs(public, numbered, tmp_path, monkeypatch):
    if RESNET in public.__doc__:
        hub_model(RESNET)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(installed(), "registrations", list(installed().registrations))
    shutil.copy(numbered, "video.mp4")
    Path("list.txt").write_text("video.mp4 3\n")
    demo_features(tmp_path / "made").rename("features.pkl")
    Path("truth").mkdir()
    for number in (1, 2, 3):
        Image.new("L", (128, 96)).save(f"truth/gt{number:06}.png")
    test = doctest.DocTestParser().get_doctest(public.__doc__, {"vidkit": vidkit}, "", None, None)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(test)
    assert (failed, bool(attempted)) == (0, True)
