"""Motion measures in stored pixels, and draws on what a player shows."""

import numpy as np
import pytest
from PIL import Image

import vidkit
from tests.motion.footage import record, record_anamorphic

RED, GREEN, BLUE = range(3)


def span(picture, channel, other):
    """The box around the pixels in which one channel outshines another."""
    values = np.asarray(picture).astype(int)
    rows, columns = np.nonzero(values[..., channel] > values[..., other] + 70)
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])


@pytest.mark.parametrize(("as_stored", "size"), [(False, (192, 48)), (True, (128, 72))])
def test_boxes_stay_in_stored_pixels_and_are_drawn_on_the_subject(tmp_path, as_stored, size):
    source = record_anamorphic(tmp_path / "a.mov")
    motion = vidkit.detect_motion(source, as_stored=as_stored, event_clips=True, overlay_video=True)
    [event] = motion.events
    [plain] = vidkit.detect_motion(record(tmp_path / "b.mov", [(1, 3)])).events
    assert (event.box, motion.background.shape) == (plain.box, (72, 128, 3))

    saved = motion.save(tmp_path / "out")
    clip, overlay = (vidkit.open(saved / name) for name in ("events/0001.mp4", "overlay.mp4"))
    thumbnail = Image.open(saved / "events/0001.jpg")
    assert {thumbnail.size, clip[0].shape[1::-1], overlay[0].shape[1::-1]} == {size}
    assert clip.info.pixel_aspect == overlay.info.pixel_aspect == (2 if as_stored else 1)
    # At 2 s the subject covers (55, 24) to (71, 50) of the stored frame.
    subject = (55, 24, 71, 50) if as_stored else (62, 8, 94, 34)
    assert span(clip.at(2 - event.start_seconds), RED, GREEN) == pytest.approx(subject, abs=2)
    # The mask's outline is green. The track's box is yellow, and its path trails to the left.
    for other in (RED, BLUE):
        assert span(overlay.at(2), GREEN, other)[2:] == pytest.approx(subject[2:], abs=6)
    assert span(thumbnail, GREEN, RED) == pytest.approx(span(thumbnail, RED, GREEN), abs=8)
