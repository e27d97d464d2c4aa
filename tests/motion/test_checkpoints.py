"""A killed or growing scan goes on from its checkpoint, to the results of an unbroken one."""

import os

import numpy as np
import pytest

import vidkit
from tests.motion.nights import VISITS, film, scan, table
from tests.runner.moody import start_vidkit, wait_until
from vidkit.jobs.motion import checkpoints
from vidkit.jobs.motion.measurements import Measurements
from vidkit.testing import write_video

# A checkpoint lags by minutes, which at this rate are few frames.
FPS = 2
GROWING = {
    "a.ts": {},
    "a.mkv": {"cluster_time_limit": "1000"},
    "a.mp4": {"movflags": "frag_keyframe+empty_moov"},
}


class Killed(BaseException):
    pass


def encode(path, frames, fps=FPS, **muxing):
    options = {"preset": "veryfast", "g": "20", "crf": "10", "sc_threshold": "0"}
    return write_video(path, frames, fps=fps, options=options, container_options=muxing)


@pytest.fixture(scope="module")
def frames():
    return film()


@pytest.fixture
def watch(monkeypatch, inline):
    """Notes the frames that are analysed, and kills the scan at `watch.fatal`."""
    add = Measurements.add

    def watched(measured, sample, *others):
        if watched.fatal and sample.number >= watched.fatal:
            watched.fatal = None
            raise Killed
        watched.frames.append(sample.number)
        add(measured, sample, *others)

    watched.frames, watched.fatal = [], None
    monkeypatch.setattr(Measurements, "add", watched)
    monkeypatch.setattr(checkpoints, "_INTERVAL_SECONDS", 10)
    monkeypatch.setattr(checkpoints, "_LEAST_INTERVAL_FRAMES", 1)
    return watched


def kill(watch, frame, /, *arguments, **settings):
    watch.fatal = frame
    with pytest.raises(Killed):
        scan(*arguments, **settings)
    watch.frames.clear()


def assert_same_events(one, other):
    for name in ("verdict", "lost_frames", "patched_frames", "scanned_frames"):
        assert getattr(one, name) == getattr(other, name)
    found, right = ([(e.start_seconds, e.end_seconds) for e in m.events] for m in (one, other))
    assert found == [pytest.approx(each, abs=max(0.3, 1 / one.info.fps)) for each in right]
    assert len(one.doubts or ()) >= len(other.doubts or ())


def assert_alike(resumed, unbroken):
    """Compares what two runs saved of their last source."""
    one, other = (vidkit.load_result(each.outputs[-1]) for each in (resumed, unbroken))
    assert_same_events(one, other)
    assert np.abs(one.scores - other.scores).sum() <= 0.1 * other.scores.sum()
    assert np.abs(one.heat_map - other.heat_map).sum() <= 0.1 * other.heat_map.sum()


def saved(out):
    return list(out.glob(".vidkit-batch/states/*.scan"))


@pytest.mark.parametrize(
    "settings",
    [
        {"save_model": True},
        {"subtractor": "mog2", "start_seconds": 1, "watch": [0, 10, 90, 60]},
        {"skim_seconds": 2},
        {"subtractor": "knn"},
    ],
)
def test_a_killed_scan_goes_on_to_the_same_result(frames, tmp_path, watch, settings):
    source, out = encode(tmp_path / "a.mp4", frames), tmp_path / "out"
    for frame in (260, 410):
        kill(watch, frame, source, out, **settings)
    resumed = scan(source, out, **settings)
    assert 160 <= watch.frames[0] <= 200
    assert len(table(out)) >= 3
    assert_alike(resumed, scan(source, tmp_path / "unbroken", **settings))
    assert not saved(out)


def test_damage_before_the_checkpoint_is_remembered(frames, tmp_path, watch):
    source, out = encode(tmp_path / "a.mp4", frames), tmp_path / "out"
    data = bytearray(source.read_bytes())
    data[len(data) // 5 : len(data) // 5 + 1500] = bytes(1500)
    source.write_bytes(data)
    kill(watch, 410, source, out)
    resumed = scan(source, out)
    assert watch.frames[0] > 100
    assert resumed.done[0].facts["lost_frames"] + resumed.done[0].facts["patched_frames"]
    assert_alike(resumed, scan(source, tmp_path / "unbroken"))


@pytest.mark.parametrize("change", ["source", "settings", "damage", "cut off", "version"])
def test_a_checkpoint_that_does_not_fit_is_skipped(frames, tmp_path, watch, change, monkeypatch):
    source, out, settings = encode(tmp_path / "a.ts", frames[:280]), tmp_path / "out", {}
    kill(watch, 270, source, out)
    [checkpoint] = saved(out)
    data = checkpoint.read_bytes()
    if change == "source":
        encode(source, [*frames[:40], *film(3, []), *frames[70:300]])
    elif change == "settings":
        settings = {"smoothing_pixels": 3}
    elif change == "version":
        monkeypatch.setattr(checkpoints, "_VERSION", 99)
    else:
        half = len(data) // 2
        checkpoint.write_bytes(data[:half] + (b"U" * 99 + data[half + 99 :]) * (change == "damage"))
    assert scan(source, out, **settings).ok
    assert watch.frames[0] == 0


def test_an_event_that_a_file_ends_in_goes_on_when_it_grows(frames, tmp_path, watch):
    source = encode(tmp_path / "a.ts", [*film(25, []), *frames], fps=10)
    data = source.read_bytes()
    for share in (0.55, 0.65, 0.9, 1):
        source.write_bytes(data[: int(len(data) * share)])
        watch.frames.clear()
        summary = scan(source, tmp_path / "out")
    assert watch.frames[0] > 200
    assert_alike(summary, scan(source, tmp_path / "unbroken"))
    assert len(vidkit.load_result(summary.outputs[0]).tracks) == len(VISITS)


@pytest.mark.parametrize(("name", "join"), [("a.ts", True), ("a.mkv", False), ("a.mp4", False)])
def test_a_growing_file_is_scanned_only_where_it_is_new(frames, tmp_path, watch, name, join):
    (night := tmp_path / "night").mkdir()
    if join:
        encode(night / f"0{name[1:]}", frames[:50])
    source = encode(night / f"1{name[1:]}", frames[50 * join :], **GROWING[name])
    data, count = source.read_bytes(), 0
    for share in (0.35, 0.4, 0.7, 1):
        source.write_bytes(data[: int(len(data) * share)])
        watch.frames.clear()
        summary = scan(night, tmp_path / "out", join=join)
        assert count - 65 <= max(watch.frames[0], 0) <= count
        count = summary.done[-1].facts["frames"]
    assert_alike(summary, scan(night, tmp_path / "unbroken", join=join))
    assert len(table(tmp_path / "out")) == len(table(tmp_path / "unbroken"))


@pytest.mark.parametrize("name", GROWING)
def test_a_recorder_may_fill_in_its_header_on_closing(frames, tmp_path, watch, name):
    source, out = tmp_path / name, tmp_path / "out"

    def recorded():
        yield from frames[:200]
        assert scan(source, out).ok
        watch.frames.clear()
        yield from frames[200:230]

    encode(source, recorded(), **GROWING[name], flush_packets="1")
    summary = scan(source, out)
    assert watch.frames[0] >= 50
    assert_alike(summary, scan(source, tmp_path / "unbroken"))


def test_a_file_may_grow_while_it_is_scanned(frames, tmp_path, watch, monkeypatch):
    source = encode(tmp_path / "a.ts", frames[:200])
    data, add = source.read_bytes(), Measurements.add
    os.truncate(source, len(data) // 2)

    def grow(*arguments):
        with source.open("ab") as file:
            file.write(data[file.tell() :])
        add(*arguments)

    monkeypatch.setattr(Measurements, "add", grow)
    summary = scan(source, tmp_path / "out", overlay_video=True)
    assert summary.ok, summary.summary()
    assert scan(source, tmp_path / "out", overlay_video=True).done[0].facts["frames"] == 200


def test_only_the_newest_files_keep_a_checkpoint(frames, tmp_path, watch, monkeypatch):
    monkeypatch.setattr("vidkit.runner.chains._MOST_GROWING", 2)
    monkeypatch.setattr("vidkit.runner.chains._MOST_CHECKPOINTS", 3)
    data = encode(tmp_path / "0.ts", frames[:45]).read_bytes()
    for number in range(1, 6):
        (path := tmp_path / f"{number}.ts").write_bytes(data)
        os.utime(path, (2e9 + number,) * 2)
        if number > 2:
            scan(tmp_path / "*.ts", tmp_path / "out")
            assert len(saved(tmp_path / "out")) == (2 if number == 3 else 3)


@pytest.mark.slow
def test_the_command_survives_a_real_kill(tmp_path):
    source, out = encode(tmp_path / "a.mp4", film(40, VISITS[:4]) * 3), tmp_path / "out"
    command = start_vidkit("motion", source, "--out", out)
    wait_until(lambda: saved(out) or command.poll() is not None)
    command.kill()
    command.communicate()
    [folder] = vidkit.run_batch("motion", source, out).outputs
    resumed, unbroken = vidkit.load_result(folder), vidkit.detect_motion(source)
    assert resumed.events
    # Not the scores: it resumes while the subject stands, and so learns that as the scene.
    assert_same_events(resumed, unbroken)
    assert not list(out.glob(".vidkit-batch/states/*"))
