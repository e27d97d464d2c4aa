import json
import math
import pickle
import random

import numpy as np
import pytest

import vidkit
from tests.features.records import (
    assert_same,
    football_record,
    pickled,
    plain_football,
    plain_youtube8m,
    youtube8m_record,
)
from vidkit.compat import (
    ActionFeatureDecoder,
    FeatureDecoder,
    FrameDecoder,
    MRIDecoder,
    VideoDecoder,
)
from vidkit.errors import OptionError, SourceError, VidkitWarning
from vidkit.testing import numbered_video, read_number


def run(stage, path, **extra):
    """Call a stage as a DataLoader's worker does, on a pickled copy."""
    results = {"filename": str(path), **extra}
    assert pickle.loads(pickle.dumps(stage))(results) is results
    return results


def numbers(frames):
    return [read_number(frame) for frame in frames]


def test_cv2_frames_act_as_a_list(numbered):
    results = run(VideoDecoder(), numbered, labels=5)
    frames = pickle.loads(pickle.dumps(results.pop("frames")))
    assert results == {
        "filename": str(numbered),
        "labels": 5,
        "format": "video",
        "backend": "cv2",
        "frames_len": 300,
    }
    assert numbers([frames[np.int64(200)], frames[-1], *frames[3:8:2]]) == [200, 299, 3, 5, 7]
    assert numbers(np.array(frames)) == numbers(frames) == list(range(300))
    assert (type(frames[0]), frames[0].dtype, frames[0].shape) == (np.ndarray, "u1", (96, 128, 3))


def test_cv2_frames_are_decoded_only_on_demand(numbered, monkeypatch):
    asked, real = [], vidkit.Video.__getitem__
    monkeypatch.setattr(vidkit.Video, "__getitem__", lambda v, k: asked.append(k) or real(v, k))
    run(VideoDecoder("cv2"), numbered)["frames"][7]
    assert asked == [7]


def test_decord_frames_act_as_a_reader(numbered):
    results = run(VideoDecoder("decord"), numbered)
    reader = results["frames"]
    assert len(reader) == results["frames_len"] == 300
    assert read_number(reader[np.int64(41)].asnumpy()) == 41
    assert numbers(reader.get_batch(np.array([9, 3, 3])).asnumpy()) == [9, 3, 3]


def test_the_test_window_is_the_first_with_one_frame_after_it(numbered):
    results = run(VideoDecoder("pyav", "test", sampling_rate=4, num_clips=5), numbered)
    assert numbers(results["frames"]) == list(range(33))
    assert (results["frames_len"], results["start_idx"], results["end_idx"]) == (33, 0, 31)


def test_a_window_longer_than_the_video_is_the_whole_video(numbered):
    results = run(VideoDecoder("pyav", sampling_rate=64), numbered)
    assert (results["frames_len"], results["start_idx"], results["end_idx"]) == (300, 0, 511)


@pytest.mark.parametrize("mode", ["train", "valid"])
@pytest.mark.parametrize("seed", range(3))
def test_other_windows_follow_pythons_random(numbered, mode, seed):
    start = random.Random(seed).uniform(0, 300 - 32)
    random.seed(seed)
    results = run(VideoDecoder("pyav", mode, sampling_rate=4), numbered)
    assert numbers(results["frames"]) == list(range(math.ceil(start), int(start + 31) + 2))
    assert (results["start_idx"], results["end_idx"]) == (0, 31)


def test_without_a_stated_duration_the_indices_place_the_window(tmp_path):
    path = numbered_video(tmp_path / "no-duration.mkv", 60)
    start = random.Random(1).uniform(0, 60 - 16)
    random.seed(1)
    results = run(VideoDecoder("pyav", sampling_rate=2), path)
    assert numbers(np.array(results["frames"])) == list(range(60))
    assert (results["start_idx"], results["end_idx"]) == pytest.approx((start, start + 15))


def test_windows_equal_paddlevideos(shared):
    for case in json.loads((shared / "expected/window_decode.json").read_text()):
        options = {key: case[key] for key in ("mode", "sampling_rate", "num_seg", "target_fps")}
        results = run(VideoDecoder("pyav", **options), shared / "real/videos" / case["file"])
        for key in ("frames_len", "start_idx", "end_idx"):
            assert results[key] == case[key], (case["file"], key)


def test_every_backend_is_right_on_the_awkward_files(shared):
    for name, expected in json.loads((shared / "awkward/expected.json").read_text()).items():
        path = shared / "awkward" / name
        assert numbers(np.array(run(VideoDecoder(), path)["frames"])) == expected, name
        batch = run(VideoDecoder("decord"), path)["frames"].get_batch([len(expected) - 1, 11])
        assert numbers(batch.asnumpy()) == [expected[-1], expected[11]], name
        window = run(VideoDecoder("pyav", "test", sampling_rate=2), path)
        assert window["frames_len"] > window["end_idx"] > 0
        assert numbers(window["frames"]) == expected[: window["frames_len"]], name


@pytest.mark.parametrize("stage", [VideoDecoder("ffmpeg"), VideoDecoder("pyav", mode="infer")])
def test_an_unknown_backend_or_mode_fails_when_called(numbered, stage):
    with pytest.raises(NotImplementedError) as caught:
        run(stage, numbered)
    assert isinstance(caught.value, vidkit.VidkitError)


def test_only_pyav_looks_at_the_window_settings(numbered):
    assert run(VideoDecoder("cv2", mode="infer", target_fps=0), numbered)["frames_len"] == 300
    with pytest.raises(OptionError, match="target_fps=0"):
        run(VideoDecoder("pyav", target_fps=0), numbered)


@pytest.mark.parametrize(("stage", "name"), [(FrameDecoder(), "frame"), (MRIDecoder(), "MRI")])
def test_frame_and_mri_datasets_pass_no_filename(stage, name):
    given = {"frame_dir": "not/read", "frames_len": "150", "labels": 1, "suffix": "img_{:05}.jpg"}
    assert pickle.loads(pickle.dumps(stage))(dict(given)) == given | {"format": name}


def test_feature_decoder(tmp_path):
    path = pickled(tmp_path / "a.pkl", youtube8m_record())
    results = run(FeatureDecoder(3862, 16), path)
    del results["filename"]
    assert_same(results, plain_youtube8m(youtube8m_record(), 16))
    assert type(results["rgb_len"]) is int
    assert run(FeatureDecoder(4000), path)["labels"].shape == (4000,)
    assert "labels" not in run(FeatureDecoder(5, has_label=False), path)
    with pytest.raises(SourceError, match="'label' has 3861"):
        run(FeatureDecoder(5), path)
    with pytest.warns(VidkitWarning):
        assert run(FeatureDecoder(3862, max_len=2), path)["rgb_len"] == 2


@pytest.mark.parametrize("has_label", [True, False])
def test_action_feature_decoder_gives_labels_whenever_they_are_there(tmp_path, has_label):
    path = pickled(tmp_path / "a.pkl", football_record())
    results = run(ActionFeatureDecoder(1, has_label=has_label), path)
    del results["filename"]
    assert_same(results, plain_football(football_record()))
    assert type(results["iou_norm"]) is float


def test_action_labels_may_be_absent_only_without_has_label(tmp_path):
    path = pickled(tmp_path / "a.pkl", football_record(label_info=...))
    assert not {"labels", "iou_norm"} & set(run(ActionFeatureDecoder(8, has_label=False), path))
    with pytest.raises(SourceError, match="'label_info' is missing"):
        run(ActionFeatureDecoder(8), path)


def test_a_feature_stage_does_not_drop_the_rest_of_a_shard(tmp_path):
    with pytest.raises(SourceError, match="holds 2 records"):
        run(FeatureDecoder(3862), pickled(tmp_path / "a.pkl", [youtube8m_record()] * 2))


@pytest.mark.parametrize("stage", [VideoDecoder(), FeatureDecoder(3), ActionFeatureDecoder(3)])
@pytest.mark.parametrize("given", ["filename.mp4", None])
def test_a_stage_says_that_it_needs_a_dict(stage, given):
    with pytest.raises(vidkit.VidkitError, match=f"a dict with 'filename'; it got {given!r}"):
        stage(given)


@pytest.mark.parametrize("value", ["8", None, math.nan])
def test_a_window_setting_must_be_a_number(numbered, value):
    with pytest.raises(vidkit.VidkitError, match=f"num_seg={value!r} must be a number"):
        VideoDecoder("pyav", num_seg=value)({"filename": numbered})
