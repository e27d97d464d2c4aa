import cv2
import numpy as np
import pytest

from tests.subtractors.reference import (
    SETTERS,
    assert_same_background,
    assert_same_masks,
    footage,
    opencv_masks,
)
from vidkit.compat import createBackgroundSubtractorMOG2
from vidkit.errors import OptionError

CHANGES = {
    "setHistory": 7,
    "setVarThreshold": 3.1,
    "setBackgroundRatio": 0.6,
    "setDetectShadows": False,
    "setShadowThreshold": 0.8,
    "setShadowValue": 40,
    "setVarThresholdGen": 1.1,
    "setVarInit": 400.1,
    "setVarMin": 200.1,
    "setVarMax": 1.1,
    "setComplexityReductionThreshold": 0.7,
}


def both(*arguments, device="cpu", **keywords):
    return (
        createBackgroundSubtractorMOG2(*arguments, device=device, **keywords),
        cv2.createBackgroundSubtractorMOG2(*arguments, **keywords),
    )


def getters(model):
    values = [getattr(model, "g" + name[1:])() for name in SETTERS.values()]
    return [(type(value), value) for value in [*values, model.getDefaultName()]]


@pytest.mark.parametrize(
    ("arguments", "keywords"),
    [
        ((), {}),
        ((20, 25.5, False), {}),
        ((0, -1), {}),
        ((), {"history": np.int64(9), "varThreshold": 4, "detectShadows": 0}),
    ],
)
def test_it_is_made_as_opencvs_is(arguments, keywords):
    ours, theirs = both(*arguments, **keywords)
    assert getters(ours) == getters(theirs)
    assert_same_masks(opencv_masks(ours, footage()), opencv_masks(theirs, footage()))


def test_it_has_all_of_opencvs_getters_and_setters():
    ours, theirs = both()
    assert {name for name in dir(theirs) if name.startswith(("get", "set"))} <= set(dir(ours))


@pytest.mark.parametrize(("setter", "value"), CHANGES.items())
def test_a_setter_takes_effect_and_keeps_what_was_learnt(device, setter, value):
    before, after = np.split(footage(60), 2)
    ours, theirs = both(device=device)
    for model in (ours, theirs):
        opencv_masks(model, before)
        getattr(model, setter)(value)
    assert getters(ours) == getters(theirs)
    expected = opencv_masks(theirs, after)
    assert (expected != opencv_masks(both()[1], footage(60))[30:]).any()
    assert_same_masks(opencv_masks(ours, after), expected)
    assert_same_background(ours.getBackgroundImage(), theirs.getBackgroundImage())


@pytest.mark.parametrize("modes", [1, 7])
def test_another_number_of_modes_keeps_the_heaviest(device, modes):
    scene = np.full((20, 3, 5, 3), 100, np.uint8)
    model = createBackgroundSubtractorMOG2(device=device)
    opencv_masks(model, np.concatenate([scene, scene[:1] * 2]))
    model.setNMixtures(modes)
    assert model.getNMixtures() == modes
    assert not model.apply(scene[0]).any()
    np.testing.assert_array_equal(model.getBackgroundImage(), scene[0])


def test_a_bad_value_changes_nothing():
    model = createBackgroundSubtractorMOG2()
    with pytest.raises(OptionError, match="shadow_value=300"):
        model.setShadowValue(300)
    assert model.getShadowValue() == 127


@pytest.mark.parametrize(
    "call",
    [
        lambda model, frame, out: model.apply(frame, out),
        lambda model, frame, out: model.apply(frame, None, 0.2),
        lambda model, frame, out: model.apply(frame, out, np.float32(0.2)),
        lambda model, frame, out: model.apply(image=frame, fgmask=out, learningRate=0.2),
        lambda model, frame, out: model.apply(frame, out[:2]),
        lambda model, frame, out: model.apply(frame, 0.2),
    ],
)
def test_apply_takes_opencvs_arguments(call):
    ours, theirs = both()
    for frame in footage(10):
        our_out, their_out = np.ones((2, *frame.shape[:2]), np.uint8)
        found, expected = call(ours, frame, our_out), call(theirs, frame, their_out)
        assert_same_masks(found, expected)
        assert_same_masks(our_out, their_out)
        assert (found is our_out) == (expected is their_out)


@pytest.mark.parametrize(
    "call",
    [
        lambda model, frame, known: model.apply(frame, knownForegroundMask=known),
        lambda model, frame, known: model.apply(frame, known, None, 0.2),
        lambda model, frame, known: model.apply(frame, known, np.empty_like(known)),
    ],
)
def test_known_foreground_is_not_learnt(device, call):
    ours, theirs = both(device=device)
    if "knownForegroundMask" not in theirs.apply.__doc__:
        pytest.skip("this OpenCV has no knownForegroundMask")
    rng = np.random.default_rng(0)
    for frame in footage(20):
        known = (rng.random(frame.shape[:2]) < 0.3).astype(np.uint8)
        assert_same_masks(call(ours, frame, known), call(theirs, frame, known))
    assert_same_background(ours.getBackgroundImage(), theirs.getBackgroundImage())


def test_a_grey_background_has_no_channel_axis_and_fills_a_given_array():
    ours, theirs = both()
    for model in (ours, theirs):
        opencv_masks(model, footage(channels=1))
    out = np.empty_like(theirs.getBackgroundImage())
    assert ours.getBackgroundImage(backgroundImage=out) is out
    assert_same_background(out, theirs.getBackgroundImage())
