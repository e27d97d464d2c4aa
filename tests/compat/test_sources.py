"""The drop-in readers take what the originals do: bytes, tensors and file objects."""

import io
import zipfile

import pytest

from vidkit.compat.decord import VideoReader
from vidkit.compat.torchcodec import VideoDecoder
from vidkit.testing import read_number


class ReadAndSeek:
    """All that TorchCodec asks of a file object."""

    def __init__(self, data):
        file = io.BytesIO(data)
        self.read, self.seek = file.read, file.seek


def test_decords_file_object_may_be_closed_afterwards(numbered, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(numbered, "a.mp4")
    with zipfile.ZipFile(tmp_path / "a.zip") as archive, archive.open("a.mp4") as file:
        reader = VideoReader(file)
    assert [read_number(reader[index].asnumpy()) for index in (250, 3)] == [250, 3]
    assert read_number(VideoReader(io.BytesIO(numbered.read_bytes()))[9].asnumpy()) == 9


@pytest.mark.parametrize("kind", ["bytes", "tensor", "file", "least"])
def test_torchcodecs_sources(numbered, kind):
    torch = pytest.importorskip("torch")
    source = {
        "bytes": bytes,
        "tensor": lambda data: torch.frombuffer(bytearray(data), dtype=torch.uint8),
        "file": io.BytesIO,
        "least": ReadAndSeek,
    }[kind](numbered.read_bytes())
    frames = VideoDecoder(source, dimension_order="NHWC").get_frames_at([250, 3]).data
    assert [read_number(frame.numpy()) for frame in frames] == [250, 3]
