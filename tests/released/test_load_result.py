"""`load_result` on today's outputs, on those of release 0.1.0 and on a third party's."""

import dataclasses
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import vidkit
from tests.embed.fakes import colour_onnx
from tests.jobs import forgetting_components
from tests.motion.footage import record
from tests.motion.test_bursts import photo, visit
from vidkit.errors import SourceError
from vidkit.lists.bursts import with_bursts

STORED = Path(__file__).with_name("0.1.0")


def assert_same(found, expected):
    if dataclasses.is_dataclass(expected):
        for field in dataclasses.fields(expected):
            assert_same(getattr(found, field.name), getattr(expected, field.name))
    else:
        np.testing.assert_equal(found, expected)


@pytest.mark.parametrize("output", ["labels", "embeddings"])
def test_clips_come_back_whole_under_any_name(numbered, tmp_path, output):
    pytest.importorskip("onnxruntime")
    clips = vidkit.sample_clips(
        numbered,
        sampler="slowfast",
        transform={"name": "resize_crop", "crop": "three", "short_side": 16, "crop_size": 16},
        model=colour_onnx(tmp_path / "m.onnx", "N,3,T,H,W"),
        onnx_normalizes=True,
        model_output=output,
    )
    loaded = vidkit.load_result(clips.save(tmp_path / "clips.bin"))
    assert_same(loaded, clips)
    assert loaded.summary() == clips.summary()


def test_released_clips_lack_only_what_was_not_stored(tmp_path):
    path = STORED / "clips/walk.mp4.npz"
    clips = vidkit.load_result(path)
    assert (clips.name, clips.decoder, clips.crops, clips.damage) == (None,) * 4
    with np.load(path) as saved:
        np.testing.assert_array_equal(clips.data, saved["data"])
        np.testing.assert_array_equal(clips.indices, saved["indices"])
    assert "None" not in clips.summary()
    assert clips.picture().width > 0
    assert_same(vidkit.load_result(clips.save(tmp_path / "again.npz")), clips)


def test_released_features():
    path = STORED / "features/record.pkl.npz"
    with np.load(path) as saved:
        for name, array in vidkit.load_result(path).to_dict().items():
            np.testing.assert_array_equal(array, saved[name], name, strict=True)


@pytest.mark.parametrize("name", ["", "audit.json", "audit.csv", "walk.mp4.audit"])
def test_released_audits(name):
    [row] = json.loads((STORED / "audit/audit.json").read_text())["files"]
    loaded = vidkit.load_result(STORED / "audit" / name)
    file = loaded if isinstance(loaded, vidkit.FileAudit) else loaded["walk.mp4"]
    assert row.items() <= file.to_dict().items()


@forgetting_components()
def test_a_third_partys_job_takes_part(tmp_path):
    def job(job_name):
        @vidkit.register
        class Own(vidkit.Job):
            name, output_suffix = job_name, ".json"

            def run(self, source, *, progress=None): ...

            @classmethod
            def load(cls, path):
                return job_name, json.loads(path.read_text())["count"]

    job("first"), job("second")
    (path := tmp_path / "a.json").write_text('{"count": 3}')
    assert vidkit.load_result(path) == ("first", 3)
    header = {"format": "vidkit-manifest", "format_version": 1, "job": "second", "settings": {}}
    (tmp_path / "manifest.jsonl").write_text(json.dumps(header))
    assert vidkit.load_result(path) == ("second", 3)
    assert len(vidkit.load_result(STORED / "audit/audit.json")) == 1
    path.write_text("{}")
    with pytest.raises(SourceError, match="does not load as a result of second"):
        vidkit.load_result(path)


def test_what_is_no_result_is_refused_with_the_cause(tmp_path):
    whole = (STORED / "clips/walk.mp4.npz").read_bytes()
    (tmp_path / "cut.npz").write_bytes(whole[:-40])
    np.savez(tmp_path / "newer.npz", format_version=99, data=0)
    (tmp_path / "alone.csv").write_bytes((STORED / "audit/audit.csv").read_bytes())
    for path, cause in {
        tmp_path / "absent": "does not exist",
        tmp_path / "cut.npz": "may be damaged",
        tmp_path / "newer.npz": "Upgrade vidkit",
        tmp_path / "alone.csv": "saved as .json",
        STORED / "mog2.npz": "not a result",
        STORED / "clips": r"such as .*walk\.mp4\.npz",
    }.items():
        with pytest.raises(SourceError, match=cause):
            vidkit.load_result(path)


def test_motion_comes_back_whole_without_its_source(tmp_path):
    motion = vidkit.detect_motion(source := shutil.copy(STORED / "in/walk.mp4", tmp_path))
    motion.save(tmp_path / "first")
    Path(source).unlink()
    loaded = vidkit.load_result(vidkit.load_result(tmp_path / "first").save(tmp_path / "copy"))
    assert isinstance(loaded, vidkit.Motion)
    assert len(loaded.tracks) == len(loaded.events) == 1
    assert_same(loaded.tracks[0], motion.tracks[0])
    assert_same(loaded.events[0].tracks[0], motion.events[0].tracks[0])
    for name in (field.name for field in dataclasses.fields(motion)):
        if name != "tracks" and not name.startswith("_"):
            assert_same(getattr(loaded, name), getattr(motion, name))
    assert loaded.picture().width > 0


def assert_loads_as_saved(motion, folder):
    loaded = vidkit.load_result(motion.save(folder))
    for name in (field.name for field in dataclasses.fields(motion)):
        if name != "tracks" and not name.startswith("_"):
            assert_same(getattr(loaded, name), getattr(motion, name))
    pairs = zip([*loaded.events, *loaded.doubts], [*motion.events, *motion.doubts], strict=True)
    for found, expected in pairs:
        assert (found.start_time, found.end_time) == (expected.start_time, expected.end_time)
    assert loaded.picture().width > 0


def test_doubts_come_back(tmp_path):
    source = record(tmp_path / "gate_20261225_120000.mp4", [(0.5, 2), (4, 4.2)], seconds=6)
    motion = vidkit.detect_motion(source)
    assert len(motion.events) == len(motion.doubts) == 1
    assert_loads_as_saved(motion, tmp_path / "saved")


def test_bursts_come_back_with_their_photos(tmp_path):
    visit(tmp_path / "in", 0, first=1)
    photo(tmp_path / "in/IMG_0007.JPG", 600, model="another")
    photos = [vidkit.Entry(path) for path in (tmp_path / "in").iterdir()]
    visited, lone = map(
        vidkit.detect_motion, sorted(with_bursts(photos, 5, ()), key=lambda e: e.key)
    )
    assert (len(visited.events[0].photos), lone.doubts[0].photos) == (4, ("IMG_0007.JPG",))
    assert_loads_as_saved(visited, tmp_path / "visited")
    assert_loads_as_saved(lone, tmp_path / "lone")


def test_released_motion():
    motion = vidkit.load_result(STORED / "motion/walk.mp4.motion")
    [event] = motion.events
    assert (event.start_frame, event.end_frame, event.box) == (15, 34, (0, 18, 54, 34))
    assert (motion.verdict, motion.tracks, motion.heat_map, event.tracks, event.labels) == (
        None,
    ) * 5
    assert motion.scores[event.peak_frame] == pytest.approx(event.peak_score, abs=1e-6)
    assert (motion.background.shape, motion.subtractor.history) == ((48, 64, 3), 300)
    assert "None" not in motion.summary()
    assert motion.picture().width > 0
