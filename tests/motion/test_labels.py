"""What moved."""

import csv
from typing import ClassVar

import numpy as np
import pytest
from PIL import ExifTags, Image

import vidkit
from tests.hub import hub_model
from tests.motion.footage import table
from vidkit.errors import OptionError, SourceError
from vidkit.jobs.motion.job import MotionJob
from vidkit.jobs.motion.labelling import labelled, start_detector
from vidkit.jobs.motion.tracks import Track
from vidkit.testing import check_model, write_video
from vidkit.widgets import MotionPanel

CHANNELS = {"person": 0, "dog": 1, "car": 2}


class Seeing(vidkit.RunningModel):
    """Takes what is red for a person, green for a dog and blue for a car."""

    crops: ClassVar = []

    def detect(self, frame):
        found = []
        Seeing.crops.append(frame)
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


class Reading(vidkit.RunningModel):
    """Embeds how much a picture has of each of those colours, and takes other words for scenery."""

    def prepare(self, frame):
        return np.moveaxis(frame, 2, 0).astype(np.float32)

    def embed(self, clips):
        shares = (clips - clips.mean(axis=1, keepdims=True) > 60).mean(axis=(2, 3, 4))
        return np.column_stack([shares, np.full(len(clips), 0.01), np.ones(len(clips))])

    def embed_text(self, texts):
        words = [text.rstrip(".").split()[-1] for text in texts]
        return np.eye(5)[[CHANNELS.get(word, 3) for word in words]]


class Words(vidkit.Model):
    """Compares colours with words."""

    name = "words"

    def start(self):
        return Reading()


@pytest.fixture(autouse=True)
def registered(monkeypatch, own_registry):
    monkeypatch.setattr(Seeing, "crops", [])
    vidkit.register(Colours)
    vidkit.register(Words)


def labels(source, **settings):
    return [set(event.labels) for event in vidkit.detect_motion(source, **settings).events]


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


@pytest.mark.parametrize("frames", [2, 3, 36])
def test_only_what_moves_is_labelled_from_a_few_crops(street, frames):
    motion = vidkit.detect_motion(street, detector="colours", detector_frames=frames)
    assert [event.labels for event in motion.events] == [("person",), ("person", "dog")]
    assert motion.events[1].label_scores == (0.99, 0.89)
    # Two events, and each crop with and without its subject.
    assert len(Seeing.crops) <= 2 * frames * 2


def test_a_small_subject_is_shown_at_the_sources_resolution(tmp_path):
    frames = np.full((40, 720, 1280, 3), 110, np.uint8)
    for step in range(20):
        frames[10 + step, 300:340, 400 + 12 * step : 440 + 12 * step] = (20, 230, 20)
    source = write_video(tmp_path / "field.mp4", frames, fps=10)
    assert labels(source, detector="colours", detector_frames=1) == [{"dog"}]
    [(_, _, (left, _, right, _))] = Seeing().detect(
        crop := max(Seeing.crops, key=lambda each: each.std())
    )
    assert right - left == pytest.approx(40, abs=2)
    assert max(crop.shape) < 120


@pytest.mark.parametrize("count", [1, 3])
def test_an_animal_that_stays_through_a_burst_without_neighbours_is_named(tmp_path, count):
    pixels, exif = np.full((120, 240, 3), 110, np.uint8), Image.Exif()
    pixels[40:80, 80:160] = (20, 230, 20)
    for second in range(count):
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = (
            f"2026:05:01 07:00:0{second}"
        )
        Image.fromarray(pixels).save(tmp_path / f"IMG_{second}.JPG", exif=exif)
    assert vidkit.detect_motion(tmp_path).verdict == "doubtful"
    motion = vidkit.detect_motion(tmp_path, detector="colours")
    assert (motion.verdict, motion.events[0].labels, motion.doubts) == ("motion", ("dog",), [])


def test_a_text_model_gives_the_users_names_to_what_moves(street):
    found = labels(street, detector="words", detector_labels="Person,big dog,car")
    assert found == [{"Person"}, {"Person", "big dog"}]
    assert labels(street, detector="words", detector_labels="car,fox") == [set(), set()]


def test_names_keep_only_those_classes_of_a_detector(street):
    assert labels(street, detector="colours", detector_labels="Dog,car") == [set(), {"dog"}]


@pytest.mark.parametrize(
    ("classes", "names", "kept"),
    [
        (["person", "skis", "toothbrush"], "", {"person"}),
        (["person", "skis", "toothbrush"], "skis", {"skis"}),
        (["person", "skis"], "", {"person", "skis"}),
    ],
)
def test_cocos_lifeless_classes_count_only_if_named(street, monkeypatch, classes, names, kept):
    monkeypatch.setitem(CHANNELS, "skis", CHANNELS["dog"])
    monkeypatch.delitem(CHANNELS, "dog")
    monkeypatch.setattr(Seeing, "class_names", classes)
    assert labels(street, detector="colours", detector_labels=names)[1] == kept


@pytest.mark.parametrize(
    "given", [" red  fox, dog,,Dog ", ["red fox", "dog", "dog"], ["red fox;dog"]]
)
def test_names_are_text_with_commas_or_a_list(given):
    job = MotionJob(detector="words", detector_labels=given)
    assert job.detector_labels == ("red fox", "dog")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"detector": "words"}, "Set detector_labels .* fox,dog,person,car"),
        ({"detector_labels": "fox"}, "needs a detector"),
        ({"detector": "words", "detector_labels": [1]}, "Give names"),
        ({"detector": "colours", "detector_labels": "dogs"}, "no class 'dogs'.* are: dog,"),
    ],
)
def test_names_that_cannot_be_used_are_refused(street, monkeypatch, settings, message):
    monkeypatch.setattr(Seeing, "class_names", list(CHANNELS))
    with pytest.raises(OptionError, match=message):
        vidkit.detect_motion(street, **settings)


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
    assert "person;dog" in (tmp_path / "index.html").read_text("utf-8")


def test_no_label_removes_an_event(street):
    motion = vidkit.detect_motion(street, detector="colours", detector_score=1)
    assert (motion.verdict, motion.events) == ("motion", vidkit.detect_motion(street).events)


@pytest.mark.parametrize(
    ("colour", "verdict", "found"),
    [((10, 150, 10), "motion", [("dog",)]), ((10, 10, 10), "doubtful", [])],
)
def test_a_detection_raises_a_doubt_and_none_leaves_it(tmp_path, colour, verdict, found):
    frames = np.full((40, 120, 240, 3), 110, np.uint8)
    frames[20, 50:80, 100:140] = colour
    source = write_video(tmp_path / "glimpse.mp4", frames, fps=10)
    plain, motion = vidkit.detect_motion(source), vidkit.detect_motion(source, detector="colours")
    assert plain.verdict == "doubtful"
    assert Seeing.crops
    assert (motion.verdict, [event.labels for event in motion.events]) == (verdict, found)
    assert len(motion.events + motion.doubts) == 1
    assert motion.score >= plain.score


def test_footage_without_events_costs_the_detector_nothing(street):
    assert not vidkit.detect_motion(street, detector="colours", end_seconds=1.9).events
    assert not Seeing.crops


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


@pytest.mark.slow
def test_a_clip_folder_reads_names_once_it_has_a_tokenizer(street, tmp_path):
    transformers = pytest.importorskip("transformers")
    tiny = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 32}
    config = transformers.CLIPConfig(text_config=tiny, vision_config=tiny, projection_dim=8)
    transformers.CLIPModel(config).save_pretrained(tmp_path)
    transformers.CLIPImageProcessor(size=32, crop_size=32).save_pretrained(tmp_path)
    with pytest.raises(SourceError, match="Save its tokenizer"):
        labels(street, detector=tmp_path, detector_labels="fox")
    transformers.CLIPTokenizer().save_pretrained(tmp_path)
    assert len(labels(street, detector=tmp_path, detector_labels="fox")) == 2


@pytest.mark.slow
def test_siglip_names_a_cyclist_and_not_the_trees(shared):
    clips = shared / "real/card/clips"
    detector = hub_model("google/siglip-base-patch16-224")
    settings = {"detector": detector, "detector_labels": "fox,dog,bicycle,car"}
    assert set().union(*labels(clips / "youngsoul_bicycle2_9.mp4", **settings)) == {"bicycle"}
    job = MotionJob(**settings)
    boxes = np.array([[1200, 200, 1400, 400]])
    leaves = Track(id=1, frames=np.array([9]), boxes=boxes, moving=np.array([True]))
    with vidkit.open(clips / "youngsoul_bicycle2_0.mp4") as video:
        black = np.zeros_like(video[0].pixels)
        assert not labelled([[leaves]], video, start_detector(job), job, black, lambda *_: None)
