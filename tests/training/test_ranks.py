"""Real trainers on two CPU ranks, over videos of which some are bad."""

import json
import os
import shutil
import socket
import sys
from importlib.util import find_spec

import pytest

from tests.interpreter import finished
from tests.material import ROOT

pytest.importorskip("torch")


def train(trainer, start, numbered, folder):
    """Each rank's notes, and the warnings. Of an epoch's four batches, one is wholly bad."""
    (folder / "videos").mkdir()
    for number in range(8):
        path = folder / "videos" / f"{number}.mp4"
        path.write_text("junk") if number < 3 else shutil.copy(numbered, path)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1])}
    command = [sys.executable, str(ROOT / "tests/training/ranks.py"), trainer, str(folder), start]
    done = finished(command, cwd=folder, env=os.environ | address, timeout=400)
    assert done.returncode == 0, done.stderr
    notes = [(folder / f"rank{rank}.jsonl").read_text().splitlines() for rank in (0, 1)]
    return [list(map(json.loads, lines)) for lines in notes], done.stderr


@pytest.mark.parametrize("library", ["lightning", "accelerate"])
def test_epochs_differ_and_ranks_stay_in_step(library, numbered, tmp_path):
    if not find_spec(library):
        pytest.skip(f"{library} is not installed")
    ranks, warned = train(f"with_{library}", "fork", numbered, tmp_path)
    assert [[step["epoch"] for step in steps] for steps in ranks] == [[0, 0, 1, 1]] * 2
    steps = [*ranks[0], *ranks[1]]
    assert {key for step in steps for key in step["keys"]} == {f"{n}.mp4" for n in range(3, 8)}
    epochs = [{str(clip) for s in steps if s["epoch"] == e for clip in s["frames"]} for e in (0, 1)]
    assert epochs[0].isdisjoint(epochs[1])
    assert "To keep the ranks in step" in warned
    # A batch with one good file is left short.
    assert sorted(len(step["keys"]) for step in steps) == [1, 1, 2, 2, 2, 2, 2, 2]


@pytest.mark.parametrize("start", ["spawn", "fork"])
def test_each_rank_has_an_epoch_of_its_own(start, numbered, tmp_path):
    ranks, _ = train("by_hand", start, numbered, tmp_path)
    for own, (note,) in zip((10, 11), ranks, strict=True):
        assert note == {"own": own, "epochs": [[own] * count for count in (2, 1, 2, 2)]}
