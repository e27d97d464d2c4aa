"""Models give on a GPU what they give on the CPU. `make gpu` runs this."""

import os
from pathlib import Path

import numpy as np
import pytest

import vidkit
from tests.decoders import sounding
from tests.embed.fakes import colour_onnx
from tests.hub import RESNET, hub_model


@pytest.fixture(autouse=True)
def torch():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        if os.environ.get("VIDKIT_REQUIRE_GPU") == "1":
            pytest.fail("VIDKIT_REQUIRE_GPU is set, but torch finds no GPU")
        pytest.skip("there is no usable GPU (VIDKIT_REQUIRE_GPU=1 makes this a failure)")
    return torch


def assert_devices_agree(source, **settings):
    on_gpu, on_cpu = (vidkit.embed(source, device=each, **settings) for each in ("auto", "cpu"))
    assert on_gpu.facts()["device"] == "cuda"
    for stream, rows in on_cpu.data.items():
        assert np.linalg.norm(on_gpu.data[stream] - rows) < 0.02 * np.linalg.norm(rows)


@pytest.mark.parametrize(
    ("name", "sound"),
    [(RESNET, "openai/whisper-tiny"), ("facebook/dinov2-small", "facebook/wav2vec2-base-960h")],
)
def test_hub_models(name, sound):
    sounding.write(Path("a.mkv"), "flac", sounding.tune(2, 16000, 1), 16000)
    assert_devices_agree("a.mkv", model=hub_model(name), sound_model=hub_model(sound))


@pytest.mark.filterwarnings("ignore:.*untrained")
def test_r2plus1d(numbered, torch):
    from torchvision.models.video import r2plus1d_18

    torch.save(r2plus1d_18().state_dict(), "weights.pth")
    assert_devices_agree(numbered, model="r2plus1d_18", weights="weights.pth", end_seconds=2)


def test_onnx(numbered):
    if "CUDAExecutionProvider" not in pytest.importorskip("onnxruntime").get_available_providers():
        assert os.environ.get("VIDKIT_REQUIRE_GPU") != "1", "onnxruntime-gpu is not installed"
        pytest.skip("onnxruntime-gpu is not installed")
    assert_devices_agree(numbered, model=colour_onnx("a.onnx"), onnx_normalizes=False)
