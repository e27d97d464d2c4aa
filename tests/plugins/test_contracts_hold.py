"""Every built-in component passes the contract that plugin authors are given."""

import nibabel
import numpy as np
import pytest
from PIL import Image

import vidkit
from tests.features.records import football_record, pickled, youtube8m_record
from tests.interpreter import run_script
from vidkit.host.registry import installed
from vidkit.testing import (
    check_decoder,
    check_feature_loader,
    check_sampler,
    check_subtractor,
    check_transform,
    paint_number,
)

RECORDS = {"youtube8m": youtube8m_record, "football_action": football_record}


def built_in(base):
    return [
        pytest.param(
            each.component,
            id=each.component.name,
            marks=pytest.mark.skipif(bool(each.unavailable()), reason=each.unavailable() or ""),
        )
        for each in installed().of_kind(base)
        if each.package == "vidkit-lab"
    ]


@pytest.mark.parametrize("decoder", built_in(vidkit.Decoder))
def test_decoders(decoder, tmp_path):
    frames = np.stack([paint_number(number) for number in range(12)])
    if decoder.name == "images":
        for number, frame in enumerate(frames):
            Image.fromarray(frame).save(tmp_path / f"img_{number}.png")
        check_decoder(decoder(), tmp_path, numbers=range(12))
    elif decoder.name == "nifti":
        volume = nibabel.Nifti1Image(frames[..., 0].T.astype(np.int16), np.eye(4))
        nibabel.save(volume, tmp_path / "scan.nii.gz")
        check_decoder(decoder(), tmp_path / "scan.nii.gz", numbers=range(12))
    else:
        check_decoder(decoder())


@pytest.mark.parametrize("sampler", built_in(vidkit.Sampler))
def test_samplers(sampler):
    check_sampler(sampler())
    if "train" in sampler.model_fields:
        check_sampler(sampler(train=True))


@pytest.mark.parametrize("transform", built_in(vidkit.Transform))
def test_transforms(transform):
    check_transform(transform())


@pytest.mark.parametrize("options", [{"crop": "three"}, {"crop": "random", "flip": True}])
def test_transforms_with_several_or_random_crops(options):
    check_transform(vidkit.transform("resize_crop", **options))


@pytest.mark.parametrize("loader", built_in(vidkit.FeatureLoader))
def test_feature_loaders(loader, tmp_path):
    if loader.name == "numpy":
        np.save(tmp_path / "a.npy", np.ones((5, 3)))
        check_feature_loader(loader(), tmp_path / "a.npy")
    else:
        check_feature_loader(loader(), pickled(tmp_path / "a.pkl", RECORDS[loader.name]()))


@pytest.mark.parametrize("subtractor", built_in(vidkit.BackgroundSubtractor))
def test_subtractors(subtractor):
    check_subtractor(subtractor())


def test_contracts_need_no_pytest(tmp_path):
    script = """
import sys
sys.modules["pytest"] = None
from vidkit.testing import check_sampler
check_sampler("uniform")
print("held")
"""
    assert run_script(script, tmp_path) == "held\n"
