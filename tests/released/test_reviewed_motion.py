"""What commit 1d894d6 stored of motion opens whole, and running its batch again loses nothing."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import vidkit
from tests.motion.footage import table
from tests.released.write_motion import COMMAND, SOURCE_TIME
from vidkit.jobs.motion.job import MotionJob

STORED = Path(__file__).with_name("1d894d6")
VISIT, BRIEF, QUIET = (f"gate_20261225_12000{second}.mp4" for second in (0, 4, 8))


@pytest.fixture
def copied(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "data"))
    for path in Path("in").rglob("*"):
        os.utime(path, (SOURCE_TIME, SOURCE_TIME))


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", [VISIT, BRIEF, QUIET, "photos"])
def test_a_result_shows_and_saves_itself(name, tmp_path):
    motion = vidkit.load_result(folder := STORED / f"motion/{name}.motion")
    stored = json.loads((folder / "events.json").read_text())
    assert (motion.verdict, motion.reason) == (stored["verdict"], stored["reason"])
    assert (motion.score, motion.photos, motion.job.join) == (None, None, True)
    assert motion.heat_map.shape == (48, 64)
    assert "None" not in motion.summary()
    assert motion.picture().width > 0
    copy = motion.save(tmp_path / "copy")
    assert sorted(contents(copy).values()) == sorted(contents(folder).values())


def test_an_event_keeps_its_track_and_its_label():
    motion = vidkit.load_result(STORED / "labelled")
    [event], [track] = motion.events, motion.tracks
    assert (event.start_seconds, event.end_seconds, event.labels) == (1.5, 3.5, ("fox",))
    assert event.tracks[0].frames.tolist() == track.frames.tolist() == list(range(15, 35))
    assert (event.score, event.photos, track.score) == (None, None, None)


def test_a_doubt_keeps_its_times_and_its_reason():
    [doubt] = vidkit.load_result(STORED / f"motion/{BRIEF}.motion").doubts
    assert (doubt.start_seconds, doubt.end_seconds) == pytest.approx((2.5, 2.7))
    assert "in view too briefly" in str(doubt)
    assert (doubt.score, doubt.box, doubt.tracks) == (None, None, None)


@pytest.mark.usefixtures("copied")
def test_the_same_command_scans_every_source_again_and_loses_nothing():
    Path(f"motion/{QUIET}.motion/notes.txt").write_text("mine")
    before = contents("motion")
    done = subprocess.run(COMMAND, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "earlier runs" not in done.stdout
    after = contents("motion")
    assert before.keys() <= after.keys()
    for path, stored in before.items():
        if path.parts[1] in ("by-verdict", "photos.motion") or path.name == "notes.txt":
            assert after[path] == stored, path

    sources = table(Path("motion/sources.csv"))
    assert [row["source"] for row in sources] == [VISIT, BRIEF, QUIET, "photos/IMG_0001.JPG"]
    assert [row["verdict"] for row in sources] == ["motion", "doubtful", "empty", "motion"]
    assert None not in [vidkit.load_result(Path("motion", row["output"])).score for row in sources]
    assert all(row["score"] for row in table(Path("motion/events.csv")))
    assert "doubts.csv" in Path("motion/index.html").read_text()


@pytest.mark.usefixtures("copied")
@pytest.mark.parametrize("name", ["events.csv", "sources.csv"])
def test_an_edited_table_is_kept(name):
    path = Path("motion", name)
    path.write_bytes(edited := path.read_bytes().replace(b"\r\n", b",species\r\n"))
    done = subprocess.run(COMMAND, capture_output=True, text=True)
    assert name in done.stdout + done.stderr
    assert path.read_bytes() == edited


@pytest.mark.usefixtures("copied")
def test_the_events_of_a_deleted_source_stay_under_their_numbers():
    wanted = ("event", "source", "start_time", "end_time", "thumbnail", "clip")

    def visits():
        rows = table(Path("motion/events.csv"))
        return [[row[name] for name in wanted] for row in rows if row["source"] == VISIT]

    [before] = visits()
    Path("in", VISIT).unlink()
    for _ in range(2):
        done = subprocess.run(COMMAND, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert visits() == [before]
    assert all(Path("motion", name).is_file() for name in before[-2:])
    # The burst is a new source, and so takes no number that has been given.
    assert sorted(row["event"] for row in table(Path("motion/events.csv"))) == [before[0], "3"]


@pytest.mark.usefixtures("copied")
def test_its_tables_become_lists_without_a_run():
    before = [table(Path("motion", name)) for name in ("events.csv", "sources.csv")]
    assert MotionJob.apply_decisions(Path("motion"))
    events, sources = (table(Path("motion", name)) for name in ("events.csv", "sources.csv"))
    assert [{name: row[name] for name in before[0][0]} for row in events] == before[0]
    for name in ("source", "camera", "start_time", "follows"):
        assert [row[name] for row in sources] == [row[name] for row in before[1]]
    assert "empty" not in [row["verdict"] for row in sources]
    doubts = [
        each for path in Path("motion").glob("*.motion") for each in vidkit.load_result(path).doubts
    ]
    assert len(vidkit.read_list("motion/doubts.csv", missing="keep")) == len(doubts) > 0
