import cv2
import numpy as np
import pytest

import vidkit
from tests.subtractors.reference import footage
from vidkit.errors import OptionError


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_masks_are_opencvs_with_every_setting(channels):
    frames = footage(channels=channels)
    ours = vidkit.subtractor(
        "knn",
        history=30,
        distance_threshold=100,
        shadow_threshold=0.7,
        shadow_value=60,
        samples=5,
        neighbors=3,
    ).start()
    theirs = cv2.createBackgroundSubtractorKNN(30, 100, True)
    theirs.setShadowThreshold(0.7)
    theirs.setShadowValue(60)
    theirs.setNSamples(5)
    theirs.setkNNSamples(3)
    for number, frame in enumerate(frames, 1):
        cv2.setRNGSeed(number)
        expected = theirs.apply(frame[..., :3].copy())
        np.testing.assert_array_equal(ours.apply(frame), expected)
    assert set(np.unique(expected)) == {0, 60, 255}
    assert ours.background().shape == frames.shape[1:]
    np.testing.assert_array_equal(
        ours.background()[..., :3], np.atleast_3d(theirs.getBackgroundImage())
    )


def test_masks_do_not_depend_on_earlier_work():
    first, second = (vidkit.subtractor("knn").start().apply_many(footage(80)) for _ in range(2))
    np.testing.assert_array_equal(first, second)


def test_a_rate_of_zero_keeps_a_new_object_in_the_foreground():
    model = vidkit.subtractor("knn").start()
    model.apply_many(np.full((60, 8, 8, 3), 40, np.uint8))
    assert (model.apply_many(np.full((300, 8, 8, 3), 200, np.uint8), 0) == 255).mean() > 0.9


def test_more_neighbors_than_values_are_refused():
    with pytest.raises(OptionError, match="neighbors=7"):
        vidkit.subtractor("knn", samples=2, neighbors=7)


def test_it_says_that_it_cannot_be_saved(tmp_path):
    with pytest.raises(OptionError, match="cannot be saved"):
        vidkit.subtractor("knn").start().save(tmp_path / "model.npz")
    with pytest.raises(OptionError, match="cannot resume"):
        vidkit.subtractor("knn").resume(tmp_path / "model.npz")
