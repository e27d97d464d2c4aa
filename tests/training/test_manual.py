import shutil
from pathlib import Path

import pytest

from tests.clips.examples import run_examples
from vidkit.testing import demo_features

pytest.importorskip("torch")


def test_the_examples_run(numbered, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "abc":
        shutil.copy(numbered, f"{name}.mp4")
    Path("train.txt").write_text("a.mp4 0\nb.mp4 1\nc.mp4 1\n")
    Path("features").mkdir()
    demo_features("features")
    names = run_examples("training.md")
    assert (names["train"].classes, names["train"].epoch) == (2, 1)
    assert names["batch"]["index"].tolist() == [0, 1]
