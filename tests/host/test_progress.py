"""Whatever stages a job has, the progress that a command shows only goes forward."""

from fractions import Fraction

import pytest

from tests.jobs import job_class, work_on
from tests.workbench.media import few_records, moving_square


def shares_reported(name, source, output, **settings):
    shares = []
    job = job_class(name)(**settings)
    work_on(job, source, output, lambda done, total: shares.append(Fraction(done, total)))
    assert shares == sorted(shares)
    assert shares[-1] == 1
    return shares


@pytest.mark.parametrize(
    "videos", [(), ("event_clips",), ("overlay_video",), ("event_clips", "overlay_video")]
)
def test_motion(tmp_path, videos):
    scene = moving_square(tmp_path / "square.mp4")
    shares = shares_reported("motion", scene, tmp_path / "out", **dict.fromkeys(videos, True))
    assert shares.count(1) < 10, "The bar stands at its end while videos are written."


def test_features(tmp_path):
    shard = few_records(tmp_path / "few.pkl", range(12))
    assert len(set(shares_reported("features", shard, tmp_path / "out"))) > 10


@pytest.mark.slow
def test_clips_with_a_model(numbered, tmp_path):
    from tests.clips.test_model_onnx import TWO_CLIPS, mean_colour_model

    model = {"model": mean_colour_model(tmp_path / "m.onnx"), "onnx_normalizes": True}
    shares_reported("clips", numbered, tmp_path / "out", sampler=TWO_CLIPS, **model)


def test_audit(numbered, tmp_path):
    shares_reported("audit", numbered, tmp_path / "out")
