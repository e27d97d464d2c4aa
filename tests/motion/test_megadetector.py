"""megadetector.json, against the rules at https://lila.science/megadetector-output-format."""

import json

import numpy as np
import pytest
from PIL import Image

import vidkit
from tests.motion.footage import record
from tests.motion.test_history import decide, run, verdicts


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    card = tmp_path_factory.mktemp("megadetector") / "card"
    record(card / "site/visit.mp4", [(1, 3)])
    record(card / "site/brief.mp4", [(2, 2.2)])
    record(card / "site/quiet.mp4")
    (card / "site/broken.mp4").write_text("broken")
    (card / "photos").mkdir()
    scene = np.random.default_rng(0).integers(80, 140, (18, 32, 3), np.uint8).repeat(10, 0)
    for index in range(9):
        (hour, second), frame, exif = divmod(index, 3), scene.repeat(10, 1), Image.Exif()
        if hour == 1:
            frame[60:120, 30 + 90 * second : 90 + 90 * second] = (230, 20, 20)
        exif.get_ifd(0x8769)[0x9003] = f"2026:05:01 {hour:02}:00:{second:02}"
        Image.fromarray(frame).save(card / f"photos/IMG_{index}.JPG", exif=exif)
    run(card, card.with_name("out"), sort=None, review_clips=False)
    return card


def stored(card):
    found = json.loads((card.with_name("out") / "megadetector.json").read_text())
    return found, {each["file"]: each for each in found["images"]}


def test_it_has_the_format_and_an_entry_for_each_file(card):
    found, images = stored(card)
    assert found["info"]["format_version"] == "1.6"
    assert all(key.isdecimal() and name for key, name in found["detection_categories"].items())
    assert sorted(card / each["file"] for each in found["images"]) == sorted(card.glob("*/*"))
    broken = images.pop("site/broken.mp4")
    assert broken["failure"]
    assert broken["detections"] is None
    for name, image in images.items():
        assert image.get("frame_rate") == (10 if name.endswith(".mp4") else None)
        for each in image["detections"]:
            left, top, width, height = each["bbox"]
            assert 0 <= left < left + width <= 1
            assert 0 <= top < top + height <= 1
            assert found["detection_categories"][each["category"]] == "motion"
            assert each.get("frame_number") in image.get("frames_processed", [None])


def test_boxes_lie_on_the_subject_and_only_what_is_empty_looks_blank(card):
    found, images = stored(card)
    assert images["site/quiet.mp4"]["detections"] == images["photos/IMG_0.JPG"]["detections"] == []
    [doubt] = images["site/brief.mp4"]["detections"]
    assert found["info"]["detector_metadata"]["typical_detection_threshold"] <= doubt["conf"] < 0.5
    for name in ("site/visit.mp4", "photos/IMG_3.JPG", "photos/IMG_4.JPG", "photos/IMG_5.JPG"):
        [each] = images[name]["detections"]
        if "frame_number" in each:
            pixels = next(vidkit.open(card / name).stream([each["frame_number"]])).pixels
        else:
            pixels = np.asarray(Image.open(card / name))
        rows, columns = np.nonzero(pixels[..., 0] > 200)
        box = columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1
        # Motion's boxes have a margin.
        assert each["bbox"] == pytest.approx(np.divide(box, pixels.shape[1::-1] * 2), abs=0.1)


def test_a_burst_reads_as_its_photos_and_a_failed_source_is_never_empty(card):
    out = card.with_name("out")
    rows = {each.key: each for each in vidkit.read_list(out / "sources.csv")}
    assert len(vidkit.open(rows["photos/IMG_3.JPG"])) == 3
    decide(out, rows["site/broken.mp4"].columns["vidkit_row"], "reject")
    assert verdicts(out)["site/broken.mp4"] == "failed"
