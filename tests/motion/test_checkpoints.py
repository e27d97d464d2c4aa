import json
import os
import zipfile

import numpy as np
import pytest

import vidkit
from tests.motion.nights import FPS, VISITS, film, scan, table
from tests.runner.moody import start_vidkit, wait_until

from vidkit.jobs.motion import MotionJob, checkpoints
from vidkit.jobs.motion.snapshot import load_snapshot, save_snapshot
from vidkit.jobs.motion.tally import Tally
from vidkit.testing import write_video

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
    """Notes the frames that are counted, and kills the scan at `watch.fatal`. Legs are 6 s."""
    add = Tally.add

    def watched(tally, sighting):
        if sighting.number == watched.fatal:
            watched.fatal = None
            raise Killed
        watched.frames.append(sighting.number)
        add(tally, sighting)

    watched.frames, watched.fatal = [], None
    monkeypatch.setattr(Tally, "add", watched)
    monkeypatch.setattr(checkpoints, "_LEG_SECONDS", 6)
    monkeypatch.setattr(checkpoints, "_LEAST_LEG_FRAMES", 1)
    return watched


def kill(watch, frame, /, *arguments, **settings):
    watch.fatal = frame
    with pytest.raises(Killed):
        scan(*arguments, **settings)
    watch.frames.clear()


def contents(summary):
    """All that was saved of the last source."""
    found = {}
    for path in sorted(summary.outputs[-1].rglob("*.*")):
        if path.suffix == ".npz":
            with np.load(path) as arrays:
                found |= {f"{path.name} {name}": arrays[name].tobytes() for name in arrays}
        else:
            found[path.name] = path.read_bytes()
    return found


def saved(out):
    return list(out.glob(".vidkit-batch/states/*.scan"))


@pytest.mark.parametrize(
    "settings",
    [
        {"save_model": True},
        {"subtractor": "mog2", "start_seconds": 1, "watch": [0, 10, 90, 60]},
        {"skim_seconds": 2},
    ],
)
def test_a_killed_scan_goes_on_to_the_same_result(frames, tmp_path, watch, settings):
    source, out = encode(tmp_path / "a.mp4", frames), tmp_path / "out"
    for frame in (125, 200, 375):
        kill(watch, frame, source, out, **settings)
    resumed = scan(source, out, **settings)
    assert 315 <= watch.frames[0] <= 375
    assert len(table(out)) >= 3
    assert contents(resumed) == contents(scan(source, tmp_path / "unbroken", **settings))
    assert not saved(out)


def test_damage_before_the_checkpoint_is_remembered(frames, tmp_path, watch):
    source, out = encode(tmp_path / "a.mp4", frames[:200]), tmp_path / "out"
    data = bytearray(source.read_bytes())
    data[len(data) // 5 : len(data) // 5 + 1500] = bytes(1500)
    source.write_bytes(data)
    kill(watch, 190, source, out)
    resumed = scan(source, out)
    assert watch.frames[0] > 100
    assert resumed.done[0].facts["lost_frames"] + resumed.done[0].facts["patched_frames"]
    assert contents(resumed) == contents(scan(source, tmp_path / "unbroken"))


@pytest.mark.parametrize("change", ["source", "settings", "damage", "cut off", "version"])
def test_a_checkpoint_that_does_not_fit_is_skipped(frames, tmp_path, watch, change, monkeypatch):
    source, out, settings = encode(tmp_path / "a.ts", frames[:150]), tmp_path / "out", {}
    kill(watch, 130, source, out)
    [checkpoint] = saved(out)
    data = checkpoint.read_bytes()
    if change == "source":
        encode(source, [*frames[:40], *film(3, []), *frames[70:170]])
    elif change == "settings":
        settings = {"smoothing_pixels": 3}
    elif change == "version":
        monkeypatch.setattr("vidkit.jobs.motion.snapshot._VERSION", 2)
    else:
        checkpoint.write_bytes(data[:-9000] + (b"U" * 99 + data[-8901:]) * (change == "damage"))
    assert scan(source, out, **settings).ok
    assert watch.frames[0] == 0


def test_a_subtractor_that_cannot_save_has_no_checkpoints(frames, tmp_path, watch):
    source, out = encode(tmp_path / "a.ts", frames[:100]), tmp_path / "out"
    assert scan(source, out, subtractor="knn").done[0].facts["events"] == 1
    assert not saved(out)


@pytest.mark.parametrize("name", GROWING)
@pytest.mark.parametrize("join", [False, True])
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
        assert count - 40 <= watch.frames[0] <= count
        count = summary.done[-1].facts["frames"]
    assert contents(summary) == contents(scan(night, tmp_path / "unbroken", join=join))
    assert table(tmp_path / "out") == table(tmp_path / "unbroken")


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
    assert watch.frames[0] >= 100
    assert contents(summary) == contents(scan(source, tmp_path / "unbroken"))


def test_a_file_may_grow_while_it_is_scanned(frames, tmp_path, watch, monkeypatch):
    source = encode(tmp_path / "a.ts", frames[:200])
    data, finish = source.read_bytes(), Tally.finish
    os.truncate(source, len(data) // 2)
    monkeypatch.setattr(Tally, "finish", lambda tally: (source.write_bytes(data), finish(tally)))
    summary = scan(source, tmp_path / "out", overlay_video=True)
    assert summary.ok, summary.summary()
    assert scan(source, tmp_path / "out", overlay_video=True).done[0].facts["frames"] == 200


def test_only_the_newest_files_keep_a_checkpoint(frames, tmp_path, watch, monkeypatch):
    monkeypatch.setattr("vidkit.runner.chains._MOST_GROWING", 2)
    data = encode(tmp_path / "0.ts", frames[:45]).read_bytes()
    for number in range(1, 6):
        (path := tmp_path / f"{number}.ts").write_bytes(data)
        os.utime(path, (2e9 + number,) * 2)
        if number % 2:
            scan(tmp_path / "*.ts", tmp_path / "out")
            assert len(saved(tmp_path / "out")) == 2


def test_a_snapshot_makes_no_objects_of_other_packages(tmp_path):
    with pytest.raises(TypeError, match="plain data"):
        save_snapshot(tmp_path / "state", [tmp_path])
    save_snapshot(tmp_path / "state", None)
    with zipfile.ZipFile(tmp_path / "state") as file:
        tree = json.loads(file.read("state.json"))
    tree["state"] = [0, "object", "vidkit.jobs.motion.snapshot", "ZipFile", [1, "dict"]]
    with zipfile.ZipFile(tmp_path / "state", "w") as file:
        file.writestr("state.json", json.dumps(tree))
        file.writestr("arrays.bin", b"")
    with pytest.raises(UnusableStateError, match="plain data"):
        load_snapshot(tmp_path / "state", MotionJob())


@pytest.mark.slow
def test_the_command_survives_a_real_kill(tmp_path):
    source, out = encode(tmp_path / "a.mp4", film(40, VISITS[:4]) * 4, fps=2), tmp_path / "out"
    command = start_vidkit("motion", source, "--out", out)
    wait_until(lambda: saved(out) or command.poll() is not None)
    command.kill()
    command.communicate()
    [folder] = vidkit.run_batch("motion", source, out).outputs
    resumed, unbroken = vidkit.load_result(folder), vidkit.detect_motion(source)
    assert resumed.events == unbroken.events != []
    assert np.array_equal(resumed.scores, unbroken.scores)
    assert not list(out.glob(".vidkit-batch/states/*"))
