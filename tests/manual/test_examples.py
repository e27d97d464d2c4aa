"""The code and commands in the manual run, and give what the pages say."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

import vidkit
from tests.clips.fakes import numbers_in
from tests.features.records import pickled, youtube8m_record
from tests.hub import hub_model
from tests.manual.pages import page, run_page
from vidkit.host.registry import installed
from vidkit.testing import demo_features, write_video


@pytest.fixture(autouse=True)
def _a_readers_folder(numbered, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    # What a page registers is forgotten afterwards.
    monkeypatch.setattr(installed(), "registrations", list(installed().registrations))
    shutil.copy(numbered, "video.mp4")


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def moving_square(path, step, shade):
    frames = np.full((26, 64, 64, 3), 40, np.uint8)
    for number, frame in enumerate(frames):
        top, left = 14 + number * np.array(step)
        frame[top : top + 10, left : left + 10] = shade
    path.parent.mkdir(parents=True, exist_ok=True)
    write_video(path, frames)


def test_the_training_tutorial_learns(torch):
    pytest.importorskip("lightning")
    for action, step in {"fall": (1, 0), "slide": (0, 1)}.items():
        for person, shade in {"a": 230, "b": 220}.items():
            moving_square(Path("videos", action, f"{person}_{action}.avi"), step, shade)
    names = run_page("tutorials/training.md")
    assert (names["score"]["accuracy"], len(names["val"]), names["guess"]) == (1, 2, "fall")
    assert len(set(names["model"].starts)) > 1


def test_the_curation_tutorial_cuts_only_frames_of_kept_shots(shared):
    hub_model("google/siglip-base-patch16-224")
    Path("raw").mkdir()
    videos = shared / "real/videos"
    wave = shutil.copy(next(videos.glob("RATRACE*")), "raw/wave.avi")
    other = vidkit.open(next(videos.glob("v_Soccer*")))[:30].pixels[:, ::2, ::2]
    copy = [cv2.resize(each, (160, 120)) for each in vidkit.open(wave)[:45].pixels]
    write_video("raw/edit.mp4", frames := np.concatenate([other, copy, np.zeros_like(other)]))
    run_page("tutorials/curation.md")
    shots = [each.key for each in vidkit.read_list("audit/keep.csv")]
    assert shots == ["edit.mp4@0-30", "wave.avi@0-72"]
    clips = vidkit.read_list("clips/clips.csv")
    assert {each.columns["original"] for each in clips} == {"edit.mp4", "wave.avi"}
    [clip] = [each for each in clips if each.columns["shot_of"] == "edit.mp4"]
    assert np.abs(vidkit.open(clip)[:].pixels - frames[:30].astype(int)).mean() < 6


def test_the_footage_tutorial_finds_a_visit_that_spans_midnight():
    frames = np.full((150, 120, 160, 3), 90, np.uint8)
    for step, frame in enumerate(frames[80:120]):
        frame[50:90, 4 * step : 4 * step + 16] = (220, 40, 40)
    names = ["gate_20261225_235950.mp4", "gate_20261225_235955.mp4", "gate_20261226_000000.mp4"]
    Path("night").mkdir()
    for name, part in zip(names, np.split(frames, 3), strict=True):
        write_video(Path("night", name), part, fps=10)
    (event,) = run_page("tutorials/footage.md")["events"]
    assert event["start_time"].startswith("2026-12-25T23:59:58")
    assert "2026-12-26T00:00:01" < event["end_time"] < "2026-12-26T00:00:03"
    assert [each.name for each in Path("review/by-verdict/empty").iterdir()] == names[:1]
    assert len(vidkit.open("review/all-events.mp4")) >= 35


def test_the_plugin_tutorial_installs_a_sampler_and_a_job(capsys):
    run_page("tutorials/plugin.md")
    assert np.load("clips/numbered.mp4.npz")["indices"].tolist() == [[57, 58, 59]]
    assert len(json.loads(Path("levels/numbered.mp4.json").read_text())) == 6
    listed = [line for line in capsys.readouterr().out.splitlines() if "vidkit-tutorial" in line]
    assert [line.split()[0] for line in listed] == ["lightness", "ending"]
    assert all(line.split("vidkit-tutorial")[1] in page("tutorials/plugin.md") for line in listed)


def test_plugins(capsys):
    run_page("plugins.md")
    assert "colour ran on cpu" in capsys.readouterr().out


def test_clips():
    names = run_page("clips.md")
    assert names["tsn"].indices.tolist() == [[18, 55, 92, 129, 166, 203, 240, 277]]
    assert names["timesformer"].indices.tolist() == [[0, 36, 72, 109, 145, 182, 218, 255]] * 3
    slow = names["fast"].slow
    assert slow.indices[::3].tolist() == [[0, 20, 40, 63], [118, 138, 158, 181]]
    # The outer crops, put side by side again, show the whole painted number.
    left, right = slow.data[0::3, ..., :170], slow.data[2::3, ..., 85:]
    whole = np.concatenate([left, right], axis=-1) * 0.225 + 0.45
    assert numbers_in(whole) == slow.indices[::3].tolist()


def test_training(torch):
    for name in "abc":
        shutil.copy("video.mp4", f"{name}.mp4")
    Path("train.txt").write_text("a.mp4 0\nb.mp4 1\nc.mp4 1\n")
    Path("table.csv").write_text("path,person,caption\na.mp4,x,a\nb.mp4,x,b\nc.mp4,y,c\n")
    Path("features").mkdir()
    demo_features("features")
    names = run_page("training.md")
    assert (names["train"].classes, names["held_out"][0]["caption"]) == (2, "c")
    assert names["batch"]["index"].tolist() == [0, 1]


def test_features(torch, tmp_path):
    demo_features(tmp_path).rename("shard.pkl")
    pickled(tmp_path / "record.pkl", youtube8m_record())
    assert run_page("features.md")["tensors"]["rgb_data"].shape == (512, 1024)


def test_migration(torch, tmp_path):
    pickled(tmp_path / "record.pkl", youtube8m_record())
    assert run_page("migration.md")["batch"].shape == (4, 3, 16, 112, 112)
