"""The pack and training notebooks, in real kernels and on their generated clips."""

import re

import pytest

import vidkit
from tests.workbench.media import outputs
from vidkit.lab import run_notebook
from vidkit.lists.find import find_sources

pytestmark = pytest.mark.slow


def test_the_pack_notebook_leaves_a_pack(tmp_path):
    small = {"short_side": 32, "end_seconds": 1}
    [executed] = run_notebook("pack", {"output_dir": str(tmp_path)} | small)
    [entry] = find_sources(tmp_path)
    assert vidkit.open(entry).info.height == 32
    text, pictures = outputs(executed)
    assert ("holds 1 row" in text, pictures) == (True, 1), text


def test_the_training_notebook_learns_from_the_pack_and_from_the_originals(tmp_path):
    pytest.importorskip("torch")
    small = {"short_side": 36, "crop_size": 32, "frames": 4, "stride": 4, "epochs": 10}
    [executed] = run_notebook("training", {"output_dir": str(tmp_path)} | small)
    text, pictures = outputs(executed)
    accuracies = dict(re.findall(r"(pack|originals): accuracy ([\d.]+)%", text))
    assert (list(accuracies), pictures) == (["pack", "originals"], 1), text
    assert min(map(float, accuracies.values())) > 50, text  # Guessing gets 25.
