import tarfile

import cv2
import numpy as np
import pytest
from PIL import Image

import vidkit
from vidkit.errors import OptionError, SourceError

LABELS = np.uint8([[0, 50, 85, 170, 255, 255, 255]])
ALL, NONE = np.ones((1, 7), bool), np.zeros((1, 7), bool)


@pytest.fixture
def truth(tmp_path):
    (tmp_path / "groundtruth").mkdir()
    for number in range(1, 5):
        Image.fromarray(LABELS).save(tmp_path / f"groundtruth/gt{number:06}.png")
    (tmp_path / "temporalROI.txt").write_text("2 3")
    return tmp_path


@pytest.mark.parametrize("text", ["2 3", "\ufeff2\t3\r\n", "2\n3\n\n", "2, 3"])
def test_counts_are_summed_over_the_stated_frames(truth, text):
    (truth / "temporalROI.txt").write_text(text, "utf-8")
    raw = np.uint8([[127, 127, 0, 0, 255, 127, 0]])
    score = vidkit.score_masks([NONE, ALL, raw, ALL], truth)
    assert (score.true_positives, score.false_positives, score.false_negatives) == (4, 2, 2)
    assert [score.precision, score.recall, score.f_measure] == pytest.approx([2 / 3] * 3)
    assert score == vidkit.score_masks([NONE, ALL, raw, ALL], truth / "groundtruth")
    assert "F 0.667" in score.summary()
    assert score.picture().width > 300


def test_without_a_range_every_image_is_scored(truth):
    (truth / "temporalROI.txt").unlink()
    (truth / "groundtruth/gt000002.png").unlink()
    score = vidkit.score_masks([NONE] * 4, truth)
    assert (score.frame_count, score.false_negatives, score.f_measure) == (3, 9, 0)


def test_masks_that_do_not_fit_are_refused(truth):
    with pytest.raises(OptionError, match="2 masks"):
        vidkit.score_masks([ALL] * 2, truth)
    with pytest.raises(OptionError, match=r"\(7, 1\)"):
        vidkit.score_masks([ALL.T] * 4, truth)
    with pytest.raises(OptionError, match="foreground_masks"):
        vidkit.score_masks("video.mp4", truth)


def test_ground_truth_that_cannot_be_trusted_is_refused(truth):
    Image.fromarray(LABELS // 255).save(truth / "groundtruth/gt000002.png")
    for text, message in [("2 3", "grey level 1"), ("3 9", "frame 5"), ("3 2", "first and last")]:
        (truth / "temporalROI.txt").write_text(text)
        with pytest.raises(SourceError, match=message):
            vidkit.score_masks([ALL] * 9, truth)
    (truth / "empty").mkdir()
    with pytest.raises(SourceError, match="no ground truth"):
        vidkit.score_masks([ALL], truth / "empty")


@pytest.fixture(scope="module")
def cdnet(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cdnet")
    for name in ("highway", "traffic"):
        with tarfile.open(shared / f"real/ground-truth/{name}.tar.gz") as archive:
            archive.extractall(folder, filter="data")
    return folder


def test_plain_opencv_gets_its_known_score(cdnet):
    model = cv2.createBackgroundSubtractorMOG2()
    masks = (model.apply(cv2.imread(path)) for path in sorted(cdnet.glob("traffic/input/*.jpg")))
    assert vidkit.score_masks(masks, cdnet / "traffic").f_measure == pytest.approx(0.58, abs=0.002)


def test_the_defaults_on_real_footage(cdnet):
    highway, traffic = (
        vidkit.score_masks(vidkit.foreground_masks(cdnet / name / "input"), cdnet / name).f_measure
        for name in ("highway", "traffic")
    )
    assert highway > 0.92
    assert traffic > 0.77
