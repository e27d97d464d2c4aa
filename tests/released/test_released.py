"""What release 0.1.0 (commit 4d6db83) stored opens whole, and its batches go on."""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

import vidkit
from tests.released.write import BATCHES, SOURCE_TIME, walk
from vidkit.lab import run_notebook
from vidkit.testing import write_video

STORED = Path(__file__).with_name("0.1.0")


@pytest.fixture(autouse=True)
def copied(tmp_path, monkeypatch):
    """Work in a copy, as someone does who has moved their data."""
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "data"))
    for path in Path("in").iterdir():
        os.utime(path, (SOURCE_TIME, SOURCE_TIME))


def command(job, out):
    words = [sys.executable, "-m", "vidkit", job, *BATCHES[job].split(), "--out", out]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def rows(path):
    with Path(path).open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("name", ["clips/walk.mp4.npz", "features/record.pkl.npz"])
def test_todays_archives_hold_all_that_the_stored_ones_do(name):
    command(Path(name).parent.name, "today")
    with np.load(name) as stored, np.load(Path("today", Path(name).name)) as today:
        for key in set(stored) - {"format_version", "loader"}:
            assert (today[key].shape, today[key].dtype) == (stored[key].shape, stored[key].dtype)
            if key == "data":  # Resizing may round differently.
                np.testing.assert_allclose(today[key], stored[key], atol=0.05)
            else:
                np.testing.assert_array_equal(today[key], stored[key], key)


@pytest.mark.parametrize("job", ["clips", "features"])
def test_a_batch_keeps_its_finished_outputs(job):
    [output] = Path(job).glob("*.npz")
    before = output.stat().st_mtime_ns, output.read_bytes()
    command(job, job)
    assert (output.stat().st_mtime_ns, output.read_bytes()) == before
    assert [row["status"] for row in rows(f"{job}/manifest.csv")] == ["done"]


def test_a_motion_batch_goes_on_and_loses_nothing():
    before = [path for path in Path("motion").rglob("*") if path.is_file()]
    command("motion", "motion")
    assert [path for path in before if not path.exists()] == []
    [event] = rows("motion/walk.mp4.motion/events.csv")
    assert (event["start_frame"], event["end_frame"]) == ("15", "34")
    with vidkit.open(Path("motion/walk.mp4.motion", event["clip"])) as clip:
        assert len(clip) == 20


def test_an_audit_goes_on_with_a_new_file():
    [stored] = rows("audit/audit.csv")
    write_video("in/added.mp4", walk()[::-1], fps=10)
    command("audit", "audit")
    found = {row["name"]: row for row in rows("audit/audit.csv")}
    assert set(found) == {"added.mp4", "walk.mp4"}
    for column in set(stored) - {"path", "format_version", "decord"}:
        assert found["walk.mp4"][column] == stored[column], column
    assert len(json.loads(Path("audit/audit.json").read_text())["files"]) == 2


def test_the_files_of_an_audit_get_the_checks_that_are_new():
    shutil.copy("in/walk.mp4", "in/with-another-name.mp4")
    command("audit", "audit")
    [pair] = rows("audit/duplicates.csv")
    assert (pair["source"], pair["other_source"]) == ("with-another-name.mp4", "walk.mp4")
    assert [entry.key for entry in vidkit.read_list("audit/keep.csv")] == ["walk.mp4"]


def test_a_mog2_model_goes_on_as_if_it_had_never_stopped():
    mog2 = vidkit.subtractor("mog2", device="cpu")
    expected = mog2.start().apply_many(walk())[20:]
    assert expected.any()
    np.testing.assert_array_equal(mog2.resume("mog2.npz").apply_many(walk()[20:]), expected)


def test_motion_resumes_from_a_saved_folder():
    """Only a model that has learnt the empty scene can know a still square for foreground."""
    still = write_video("still.mp4", walk()[[25] * 5], fps=10)
    options = {"subtractor": {"name": "mog2", "history": 300}, "ignore": "0,0,16,4"}
    assert vidkit.detect_motion(still, **options).scores.max() == 0
    resumed = vidkit.detect_motion(still, resume="motion/walk.mp4.motion", **options)
    assert resumed.scores.max() == pytest.approx(16 * 16 / (64 * 48), rel=0.25)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("job", "setting"),
    [
        ("clips", lambda: np.load("out/walk.mp4.npz")["indices"].tolist() == [[9, 29]]),
        ("features", lambda: np.load("out/record.pkl.npz")["rgb_data"].shape == (4, 1024)),
        ("motion", lambda: int(rows("out/walk.mp4.motion/events.csv")[0]["start_frame"]) < 15),
        ("audit", lambda: rows("out/audit.csv")[0]["opencv"] == ""),
    ],
)
def test_exported_parameters_run_in_todays_notebook(job, setting):
    file = Path(f"{job}-parameters.yaml")
    source = Path("in", Path(yaml.safe_load(file.read_text())["source"]).name)
    run_notebook(job, {"source": source, "output_dir": "out"}, parameters_file=file)
    assert setting()
