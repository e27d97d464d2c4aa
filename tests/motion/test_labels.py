"""What moved."""

import csv

import numpy as np
import pytest

import vidkit
from tests.hub import hub_model
from tests.motion.footage import table
from vidkit.errors import OptionError
from vidkit.testing import check_model, write_video
from vidkit.widgets import MotionPanel

CHANNELS = {"person": 0, "dog": 1, "car": 2}


class Seeing(vidkit.RunningModel):
    """Takes what is red for a person, green for a dog and blue for a car."""

    looks = 0

    def detect(self, frame):
        found = []
        Seeing.looks += 1
        for label, channel in CHANNELS.items():
            rows, columns = np.nonzero(frame[..., channel] - frame.mean(axis=2) > 60)
            if len(rows) > 20:
                box = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
                found.append((label, 0.99 - channel / 10, box))
        return found


class Colours(vidkit.Model):
    """Finds objects by their colour."""

    name = "colours"

    def start(self):
        return Seeing()


@pytest.fixture(autouse=True)
def registered(monkeypatch, own_registry):
    monkeypatch.setattr(Seeing, "looks", 0)
    vidkit.register(Colours)


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    """A person passes a parked car of their own size, and later a person and a dog cross."""
    frames = np.full((160, 120, 240, 3), 110, np.uint8)
    frames[:, 40:76, 108:132] = (20, 20, 230)
    for step in range(36):
        left = 10 + 5 * step
        frames[20 + step, 44:80, left : left + 20] = (230, 20, 20)
        frames[100 + step, 4:34, left : left + 16] = (230, 20, 20)
        frames[100 + step, 96:110, 200 - left : 224 - left] = (20, 230, 20)
    return write_video(tmp_path_factory.mktemp("street") / "street.mp4", frames, fps=10)


@pytest.mark.parametrize("frames", [1, 3, 36])
def test_only_what_moves_is_labelled_from_a_few_frames(street, frames):
    motion = vidkit.detect_motion(street, detector="colours", detector_frames=frames)
    assert [event.labels for event in motion.events] == [("person",), ("person", "dog")]
    assert motion.events[1].label_scores == (0.99, 0.89)
    assert Seeing.looks <= 2 * frames + 1


def test_labels_are_saved_and_shown(street, tmp_path):
    motion = vidkit.detect_motion(street, detector="colours")
    with (motion.save(tmp_path / "a.motion") / "events.csv").open(encoding="utf-8-sig") as file:
        *_, last = csv.DictReader(file)
    assert (last["labels"], last["label_scores"]) == ("person;dog", "0.99;0.89")
    assert "person, dog" in motion.summary()
    assert vidkit.load_result(tmp_path / "a.motion").events == motion.events


def test_the_panels_event_menu_has_the_labels(street, tmp_path):
    with MotionPanel(street, output_dir=tmp_path, detector="colours") as panel:
        panel.wait()
        _, *events = (label for label, _ in panel.events.menu.options)
        assert [each.split(", ")[1:] for each in events] == [["person"], ["person", "dog"]]


def test_labels_are_in_the_tables_and_filters_of_a_run(street, tmp_path):
    job = {"name": "motion", "detector": "colours"}
    vidkit.run_batch(job, street, tmp_path, progress=False)
    last = table(tmp_path / "events.csv")[-1]
    assert (last["labels"], last["label_scores"]) == ("person;dog", "0.99;0.89")
    assert '<option value="dog">' in (tmp_path / "index.html").read_text("utf-8")


def test_no_label_removes_an_event(street):
    motion = vidkit.detect_motion(street, detector="colours", detector_score=1)
    assert (motion.verdict, motion.events) == ("motion", vidkit.detect_motion(street).events)


def test_footage_without_events_costs_the_detector_nothing(street):
    assert not vidkit.detect_motion(street, detector="colours", end_seconds=1.9).events
    assert Seeing.looks == 0


def test_a_model_that_detects_nothing_is_refused(street, monkeypatch):
    check_model("colours")
    with pytest.raises(OptionError, match="detector='absent' is not allowed"):
        vidkit.detect_motion(street, detector="absent")
    monkeypatch.delattr(Seeing, "detect")
    with pytest.raises(OptionError, match="detects no objects"):
        vidkit.detect_motion(street, detector="colours")


def test_at_night_it_is_the_person_and_not_the_parked_vehicles(shared):
    source = shared / "faults/motion/night/ch01_20261225_235800.mp4"
    detector = hub_model("facebook/detr-resnet-50")
    [event] = vidkit.detect_motion(source, detector=detector, detector_frames=1).events
    assert event.labels == ("person",)
