"""Files of several images."""

import pickle
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import vidkit
from vidkit.errors import SourceError, VidkitWarning
from vidkit.testing import paint_number, read_number

DURATIONS = [40, 100, 20, 500, 40, 60]
DEEP = np.random.default_rng(0).integers(0, 4096, (4, 16, 24), np.uint16)


def save(path, frames=None, **options):
    frames = [paint_number(n) for n in range(6)] if frames is None else frames
    first, *rest = map(Image.fromarray, frames)
    first.save(path, save_all=True, append_images=rest, **options)
    return path


@pytest.mark.parametrize("decoder", [None, "pyav"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.tif", {}),
        ("a.TIFF", {"compression": "tiff_lzw"}),
        ("a.webp", {"duration": DURATIONS}),
        ("a.png", {"duration": DURATIONS}),
        ("a.apng", {"duration": DURATIONS}),
        ("a.avif", {"duration": DURATIONS, "speed": 10}),
    ],
)
def test_every_frame_comes_in_any_order_at_its_time(tmp_path, name, options, decoder):
    edges = np.cumsum([0, *options.get("duration", [1000 / 30] * 6)]) / 1000
    with vidkit.open(save(tmp_path / name, **options), decoder) as video:
        assert [read_number(video[n]) for n in (4, 0, 5, 2, 2, 1, 3)] == [4, 0, 5, 2, 2, 1, 3]
        np.testing.assert_allclose(
            [*video.info.seconds, video.info.duration_seconds], edges, atol=1e-6
        )
        assert read_number(pickle.loads(pickle.dumps(video))[3]) == 3


@pytest.mark.parametrize("order", ["<u2", ">u2"])
def test_a_deep_stack_keeps_its_values(tmp_path, order):
    path = save(tmp_path / "a.tif", DEEP.astype(order))
    with vidkit.open(path, vidkit.decoder("images", window=(0, 4095))) as video:
        assert video.info.bit_depth == 16
        assert np.array_equal(video.stored([3, 1])[..., 0], DEEP[[3, 1]])
        assert np.abs(video[:].pixels - DEEP[..., None] / 4095 * 255).max() <= 0.501


def test_a_stack_of_floats_needs_a_window(tmp_path):
    path = save(tmp_path / "a.tif", np.float32(DEEP / 4095))
    with pytest.raises(SourceError, match="window="):
        vidkit.open(path)
    assert vidkit.open(path, vidkit.decoder("images", window=(0, 1)))[:].pixels.max() == 255


def test_thumbnails_are_no_frames(tmp_path):
    first, small, second = map(Image.fromarray, (paint_number(0), DEEP[0], paint_number(1)))
    small.encoderinfo = {"tiffinfo": {254: 1}}
    first.save(tmp_path / "a.tif", save_all=True, append_images=[small, second])
    assert [read_number(frame) for frame in vidkit.open(tmp_path / "a.tif")] == [0, 1]


def test_a_cut_off_stack_says_so_and_gives_the_rest(tmp_path):
    data = save(tmp_path / "a.tif").read_bytes()
    (tmp_path / "a.tif").write_bytes(data[: len(data) * 3 // 5])
    with pytest.warns(VidkitWarning, match="damaged"):
        assert [read_number(frame) for frame in vidkit.open(tmp_path / "a.tif")] == [0, 1, 2]


def test_imagejs_unlisted_pages_are_reported(tmp_path):
    Image.fromarray(DEEP[0]).save(tmp_path / "a.tif", description="ImageJ=1.54\nimages=900\n")
    with pytest.warns(VidkitWarning, match="900 images"):
        vidkit.open(tmp_path / "a.tif")


def test_a_folder_of_stacks_is_not_cut_short_in_silence(tmp_path):
    save(tmp_path / "1.tif"), save(tmp_path / "2.tif")
    with pytest.warns(VidkitWarning, match="several frames"):
        vidkit.open(tmp_path)


def test_threads_share_a_stack(tmp_path):
    video, asked = vidkit.open(save(tmp_path / "a.tif")), [5, 0, 3, 1, 4, 2] * 10
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda n: read_number(video[n]), asked)) == asked


def test_the_shared_faults(shared):
    for name in ("stack.tif", "animation.webp"):
        video = vidkit.open(shared / "faults/frames" / name)
        assert [read_number(frame) for frame in video] == list(range(30))


@pytest.mark.parametrize("name", ["a.tif", "a.webp"])
@pytest.mark.parametrize("decoder", [None, "images"])
def test_a_stack_need_not_be_a_local_file(tmp_path, name, decoder):
    path = save(tmp_path / name)
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.write(path, name)
    for source in (path.read_bytes(), f"zip://{name}::{tmp_path / 'all.zip'}"):
        assert [read_number(frame) for frame in vidkit.open(source, decoder)] == list(range(6))
