import av
import pytest

from vidkit.testing import numbered_video


@pytest.fixture(scope="session")
def damaged(tmp_path_factory):
    """60 frames, of which frame 20 is garbled."""
    path = numbered_video(tmp_path_factory.mktemp("compat") / "damaged.mp4", 60)
    with av.open(path) as file:
        packet = sorted((p for p in file.demux() if p.size), key=lambda p: p.pts)[20]
    data = bytearray(path.read_bytes())
    data[packet.pos : packet.pos + packet.size] = bytes(packet.size)
    path.write_bytes(data)
    return path
