import numpy as np
import pytest

import vidkit
from vidkit.compat import process_video

torch = pytest.importorskip("torch")


def test_values_are_those_recorded_from_torchvision(shared):
    with np.load(shared / "expected/process_video.npz") as expected:
        for name in expected:
            clips = process_video(shared / "real/videos" / name, 3)
            np.testing.assert_allclose(clips[..., ::8, ::8], expected[name], atol=3 / 255)


def test_values_are_those_of_torchvisions_steps(numbered):
    steps = pytest.importorskip("torchvision.transforms.functional")
    with vidkit.open(numbered) as video:
        frames = np.asarray(video[[0, 3, 6, 9, 288, 291, 294, 297]])
    scaled = torch.from_numpy(frames).permute(0, 3, 1, 2) / 255
    cropped = steps.center_crop(steps.resize(scaled, [128, 171], antialias=False), 112)
    expected = cropped.reshape(2, 4, 3, 112, 112).transpose(1, 2)
    torch.testing.assert_close(
        process_video(str(numbered), 2, 4, 10), expected, atol=1 / 255, rtol=0
    )


def test_strategy_device_type_and_normalisation(numbered):
    first = process_video(numbered)
    repeated = process_video(numbered, 3, 16, 4, "first", "cpu", torch.float16)
    torch.testing.assert_close(repeated, first.half().expand(3, -1, -1, -1, -1))
    assert process_video(numbered, device="meta").is_meta
    red = process_video(numbered, normalize=True)[:, 0]
    torch.testing.assert_close(red, (first[:, 0] - 0.43216) / 0.22803)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"clip_strategy": "random"}, "^clip_strategy='random'"),
        ({"batch_size": 0}, "^batch_size=0"),
        ({"output_dtype": torch.uint8}, "^output_dtype=torch.uint8 must be a floating-point"),
        ({"output_dtype": np.float32}, "^output_dtype=.*torch type"),
        ({"device": "gpu"}, "^device='gpu' cannot be used"),
        ({"device": "cuda:99"}, "^device='cuda:99' cannot be used"),
        ({"clip_len": 41}, "gives 40 frames at 4 fps; a clip needs 41. Lower clip_len"),
    ],
)
def test_errors_are_value_errors_in_the_callers_terms(numbered, arguments, words):
    with pytest.raises(ValueError, match=words) as error:
        process_video(numbered, **arguments)
    assert isinstance(error.value, vidkit.VidkitError)
