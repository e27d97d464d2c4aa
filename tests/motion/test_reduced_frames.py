"""Frames that the decoder reduces are the whole frames, only smaller."""

import cv2
import numpy as np
import pytest

import vidkit
from tests.motion import scenes
from vidkit.errors import OptionError
from vidkit.pictures.movie import write_movie
from vidkit.testing import write_video


def assert_reduced_like_whole(path, size, most_error):
    with vidkit.open(path) as video:
        indices = range(0, len(video), 7)
        whole, reduced = list(video.stream(indices)), list(video.stream(indices, min_size=size))
    for big, small in zip(whole, reduced, strict=True):
        assert big.indices == small.indices
        assert (np.array(small.shape[1::-1]) >= size).all()
        expected = cv2.resize(big.pixels, small.shape[1::-1], interpolation=cv2.INTER_AREA)
        errors = cv2.blur(small.pixels - expected.astype(np.float32), (5, 5))
        assert np.abs(errors).mean() < most_error
    return reduced[0].shape[1::-1]


@pytest.mark.parametrize(("size", "given"), [((480, 270), (480, 270)), ((159, 89), (160, 90))])
def test_colour_matrix_and_range_are_kept(tmp_path, size, given):
    street = scenes.backdrop()
    write_movie(tmp_path / "bt709.mp4", [(street, 0)], end_seconds=1, fps=1)
    write_video(tmp_path / "full.avi", [street], codec="mjpeg", pixel_format="yuvj422p")
    for path in tmp_path.iterdir():
        assert assert_reduced_like_whole(path, size, 1.5) == given


def test_awkward_files(shared):
    for path in (shared / "awkward").iterdir():
        if path.suffix not in (".json", ".py"):
            with vidkit.open(path) as video:
                size = video.info.width // 2, video.info.height // 2
            assert_reduced_like_whole(path, size, 3)


def test_frames_are_never_enlarged_and_a_size_is_checked(two_walks):
    with vidkit.open(two_walks) as video:
        assert np.array_equal(next(video.stream(min_size=(999, 99))), video[0])
        with pytest.raises(OptionError, match="min_size"):
            next(video.stream(min_size=(0, 99)))
