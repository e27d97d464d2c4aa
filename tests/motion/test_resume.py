import shutil

import numpy as np
import pytest

import vidkit
from tests.motion import scenes
from tests.motion.checks import f_measure
from vidkit.errors import OptionError, SourceError
from vidkit.testing import write_video


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    """One recording in changing light, whole and cut in two during a walk; the first half saved."""
    folder = tmp_path_factory.mktemp("night")
    film = scenes.film(120, lambda i: scenes.crossing(i, 40, 110), light=lambda i: 1 - i / 500)
    frames = [frame for frame, _ in film]
    for name, part in {"whole": frames, "first": frames[:53], "second": frames[53:]}.items():
        write_video(folder / f"{name}.avi", part, codec="rawvideo", pixel_format="bgr24")
    first = vidkit.detect_motion(folder / "first.avi", learn_seconds=1, save_model=True)
    first.save(folder / "saved")
    return folder


def masks(source, **settings):
    return np.array(list(vidkit.foreground_masks(source, learn_seconds=1, **settings)))


def test_resuming_gives_the_masks_of_never_stopping(night):
    unbroken = masks(night / "whole.avi")[53:]
    assert np.array_equal(masks(night / "second.avi", resume=night / "saved"), unbroken)
    assert not np.array_equal(masks(night / "second.avi"), unbroken)
    assert f_measure(masks(night / "second.avi", resume=night / "saved/model.npz"), unbroken) > 0.95


def test_a_result_may_replace_the_folder_that_it_resumed_from(night, tmp_path):
    folder = shutil.copytree(night / "saved", tmp_path / "saved")
    settings = {"resume": folder, "save_model": True, "overlay_video": True}
    vidkit.detect_motion(night / "second.avi", **settings).save(folder)
    assert (folder / "model.npz").read_bytes() != (night / "saved/model.npz").read_bytes()


def test_what_cannot_be_resumed_or_saved_is_refused_at_once(night, tmp_path):
    source = night / "second.avi"
    with pytest.raises(OptionError, match="save_model"):
        vidkit.detect_motion(source, resume=tmp_path)
    square = write_video(tmp_path / "square.mp4", np.zeros((3, 64, 64, 3), np.uint8))
    with pytest.raises(OptionError, match="same camera"):
        vidkit.detect_motion(square, resume=night / "saved")
    with pytest.raises(OptionError, match="cannot save"):
        vidkit.detect_motion(source, subtractor="knn", save_model=True)

    shutil.copy(night / "saved/model.npz", tmp_path)
    np.savez(tmp_path / "scene.npz", format_version=4)
    with pytest.raises(SourceError, match="version 4"):
        vidkit.detect_motion(source, resume=tmp_path)
    (tmp_path / "scene.npz").write_bytes((night / "saved/scene.npz").read_bytes()[:-500])
    with pytest.raises(SourceError, match="cannot be resumed"):
        vidkit.detect_motion(source, resume=tmp_path)


@pytest.mark.parametrize("box", [(13, 151, 627, 353), (301, 7, 633, 95), (5, 5, 77, 41)])
def test_a_watched_box_resumes_as_it_was_but_not_wider(tmp_path, box):
    source = write_video(tmp_path / "a.mp4", np.full((6, 360, 640, 3), 90, np.uint8))
    saved = vidkit.detect_motion(source, watch=[box], save_model=True).save(tmp_path / "saved")
    assert vidkit.detect_motion(source, watch=[box], resume=saved).events == []
    with pytest.raises(OptionError, match="knows only the box"):
        vidkit.detect_motion(source, resume=saved)
