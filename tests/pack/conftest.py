import shutil

import pytest

import vidkit
from tests.decoders import sounding
from vidkit.testing import numbered_video


@pytest.fixture(scope="session")
def rows(tmp_path_factory, numbered):
    """Repeats, stretches, a variable rate, an awkward name, sound, and two bad files."""
    folder = tmp_path_factory.mktemp("originals")
    a = shutil.copy(numbered, folder / "a.mp4")
    slowing = [n / 30 + max(0, n - 40) / 10 for n in range(80)]
    varied = numbered_video(folder / "é #1 100%?.mkv", 80, seconds=slowing, height=98, width=174)
    loud = sounding.write(folder / "loud.mp4", "aac", sounding.tune(6, 44_100), 44_100)
    (folder / "junk.mp4").write_text("not a video")
    return [
        vidkit.Entry(varied, labels=[2]),
        vidkit.Entry(a, labels=[1]),
        vidkit.Entry(folder / "junk.mp4", labels=[7]),
        vidkit.Entry(a, labels=[0], frame_range=(101, 171)),
        vidkit.Entry(a, labels=[3]),
        vidkit.Entry(varied, start_seconds=0.5, end_seconds=4),
        vidkit.Entry(folder / "missing.mp4"),
        vidkit.Entry(loud, start_seconds=1.3, end_seconds=4.9),
    ]


@pytest.fixture(scope="session")
def pack(tmp_path_factory, rows):
    folder = tmp_path_factory.mktemp("packs")
    vidkit.pack(rows, folder / "made", short_side=49, sound=True, workers=1, progress=False)
    return (folder / "made").rename(folder / "train.pack")


@pytest.fixture
def copy(pack, tmp_path):
    return shutil.copytree(pack, tmp_path / "copy")
