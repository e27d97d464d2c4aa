import json
from functools import cache

import cv2
import numpy as np
import pytest

import vidkit
from tests.motion.nights import FPS, cut, film, record, scan, table
from vidkit.errors import OptionError


@pytest.fixture(scope="module")
def frames():
    return film()


@pytest.fixture(scope="module")
def whole(frames, tmp_path_factory):
    return record(tmp_path_factory.mktemp("whole"), frames)


@pytest.fixture
def night(tmp_path):
    return tmp_path / "night"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def spans(out):
    """Each event's start and end, in seconds of all the files one after another."""
    starts, total = {}, 0
    for row in table(out, "sources"):
        starts[row["source"]], total = total, total + float(row["duration_seconds"] or 0)
    ends = ("start_seconds", "end_seconds")
    return [tuple(round(starts[r["source"]] + float(r[e]), 3) for e in ends) for r in table(out)]


@cache
def unbroken(path, **settings):
    return vidkit.detect_motion(path, learn_seconds=2, **settings)


def spans_of(path, **settings):
    events = unbroken(path, **settings).events
    return [(round(each.start_seconds, 3), round(each.end_seconds, 3)) for each in events]


@pytest.mark.parametrize("seed", range(8))
def test_events_do_not_depend_on_where_the_files_are_cut(frames, whole, night, out, seed):
    rng = np.random.default_rng(seed)
    settings = [
        {},
        {"padding_seconds": 1.2},
        {"min_event_seconds": 3.5, "warmup_seconds": 12},
        {"merge_gap_seconds": 0.2, "max_pause_seconds": 2, "subtractor": "mog2"},
    ][seed % 4]
    cuts = sorted(rng.choice(np.arange(30, len(frames)), 4 + 3 * seed, replace=False).tolist())
    cut(night, frames, cuts)
    summary = scan(night, out, join=True, **settings)
    expected = spans_of(whole, **settings)
    assert len(expected) >= 2
    assert spans(out) == expected
    scores = np.concatenate([vidkit.load_result(each).scores for each in summary.outputs])
    right = unbroken(whole, **settings).scores
    assert np.abs(scores - right).sum() < 0.02 * right.sum()
    for row, start, stop in zip(table(out, "sources"), [0, *cuts], [*cuts, len(frames)]):  # noqa: B905
        is_in_event = any(a < stop / FPS and start / FPS < b for a, b in expected)
        assert (row["verdict"] == "motion") == is_in_event
    assert all((out / row["thumbnail"]).is_file() for row in table(out))


def test_a_subject_may_prove_itself_after_the_cut_or_stand_through_a_file(
    frames, whole, night, out
):
    cut(night, frames, [43, 140, 180, 340])
    summary = scan(night, out, join=True)
    assert spans(out) == spans_of(whole)
    assert [record.facts["events"] for record in summary.done[:3:2]] == [0, 0]
    assert summary.done[2].facts["verdict"] == "doubtful"
    first, second, *_ = table(out)
    assert first["source"] == summary.done[0].name
    assert (second["source"], second["last_source"]) == (summary.done[1].name, summary.done[3].name)


def test_an_event_may_outlast_all_that_is_carried(night, out, tmp_path):
    frames = film(30, [([3, *range(5, 28, 2)], [-12, *[70, 10] * 6])])
    cut(night, frames, range(40, 300, 20))
    settings = {"merge_gap_seconds": 0.1, "max_pause_seconds": 0.5}
    scan(night, out, join=True, **settings)
    [(start, end)] = spans(out)
    assert [(start, end)] == spans_of(record(tmp_path, frames), **settings)
    assert end - start > 20


@pytest.mark.parametrize("fault", ["gap", "size", "failure"])
def test_a_break_starts_afresh(frames, night, out, fault):
    first, later = frames[:55], frames[55:100]
    if fault == "size":
        later = [cv2.resize(frame, None, fx=1.5, fy=1.5) for frame in later]
    record(night, first)
    if fault == "failure":
        record(night, later, 56).write_bytes(b"no video")
    last = record(night, later, 55 + {"gap": 70, "size": 0, "failure": 2}[fault])
    summary = scan(night, out, join=True)
    assert len(summary.failed) == (fault == "failure")
    assert len(table(out)) == 2
    alone = vidkit.detect_motion(last, learn_seconds=2)
    assert np.array_equal(vidkit.load_result(summary.outputs[-1]).scores, alone.scores)


def test_cameras_stay_apart_and_a_short_gap_is_closed(frames, night, out):
    for camera in ("gate", "yard"):
        record(night, frames[:55], 0, camera)
        record(night, frames[55:100], 75, camera)
    scan(night, out, join=True)
    assert [row["camera"] for row in table(out)] == ["gate", "yard"]


def test_files_that_come_later_or_in_between(frames, whole, night, out):
    files = cut(night, frames, [50, 120, 200, 260, 350])
    aside = {path: path.read_bytes() for path in (files[2], files[5])}
    for path in aside:
        path.unlink()
    scan(night, out, join=True)
    files[5].write_bytes(aside[files[5]])
    assert [record.name for record in scan(night, out, join=True).done] == [files[5].name]
    files[2].write_bytes(aside[files[2]])
    scan(night, out, join=True)
    assert spans(out) == spans_of(whole)
    assert not list(out.glob(".vidkit-batch/states/*"))


def test_joined_and_separate_results_never_mix(frames, night, out):
    cut(night, frames[:100], [55])
    scan(night, out)
    assert len(table(out)) == 2
    with pytest.raises(OptionError, match="join was False"):
        scan(night, out, join=True)
    job = {"name": "motion", "learn_seconds": 2, "join": True}
    vidkit.run_batch(job, night, out, overwrite=True)
    assert len(table(out)) == 1


def test_a_subtractor_that_cannot_save_still_joins_events(frames, night, out):
    cut(night, frames[:100], [55])
    assert scan(night, out, join=True, subtractor="knn").ok
    assert spans(out) == [pytest.approx((4.2, 7), abs=0.4)]


def test_saved_masks_are_those_of_the_file_alone(frames, night, out):
    later = cut(night, frames[:100], [55])[1]
    folder = scan(night, out, join=True, save_masks=True).outputs[1]
    saved = [cv2.imread(str(path), 0) > 0 for path in sorted(folder.glob("masks/*.png"))]
    assert np.any(saved)
    assert np.array_equal(saved, [*vidkit.foreground_masks(later, learn_seconds=2)])


@pytest.mark.parametrize("join", [False, True])
def test_a_stretch_limits_each_file(frames, night, out, join):
    cut(night, frames[:220], [110])
    summary = scan(night, out, join=join, start_seconds=3, end_seconds=6)
    assert [vidkit.load_result(each).scanned_frames for each in summary.outputs] == [
        range(30, 60)
    ] * 2
    assert spans(out) == [pytest.approx((4.2, 6), abs=0.3)]
    assert [row["verdict"] for row in table(out, "sources")] == ["motion", "doubtful"]


def test_start_time_is_that_of_the_recording_and_only_the_tables_know_it_of_later_files(
    frames, night, out
):
    cut(night, frames[:100], [30])
    folder = scan(night, out, join=True, start_time="2020-01-01T12:00:00").outputs[1]
    [event] = json.loads((folder / "events.json").read_text())["events"]
    [row] = table(out)
    assert row["start_time"].startswith("2020-01-01T12:00:04")
    assert event["start_time"] is None


def test_a_real_night(shared, out):
    vidkit.run_batch({"name": "motion", "join": True}, shared / "faults/motion/night", out)
    right = [(8, 14), (36, 44), (72, 76), (92, 95), (135, 140.2), (176, 184), (225, 231)]
    assert spans(out) == [pytest.approx(each, abs=0.5) for each in right]
