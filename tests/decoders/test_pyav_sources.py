"""Sources that are no local file: reads that are counted, and reads that fail."""

import io
import subprocess
import sys
from types import SimpleNamespace

import pytest

import vidkit
from tests.decoders.awkward import REGULAR, encode
from vidkit.errors import SourceError
from vidkit.testing import read_number


class Remote:
    """All that the decoder may ask of an entry. The call numbered `fails_at` raises."""

    place = SimpleNamespace(change_time=lambda: 0, is_remote=True)

    def __init__(self, path, fails_at=None, error=ConnectionResetError):
        self.name, self.address = path.name, f"remote://{path}"
        self.data, self.fails_at, self.error = path.read_bytes(), fails_at, error
        self.calls = self.bytes_read = 0

    def state(self):
        return "stamp", len(self.data)

    def count(self):
        self.calls += 1
        if self.calls == self.fails_at:
            raise self.error("connection dropped")

    def open_bytes(self):
        remote = self

        class File(io.BytesIO):
            def read(self, size):
                remote.count()
                data = super().read(size)
                remote.bytes_read += len(data)
                return data

            def seek(self, *place):
                remote.count()
                return super().seek(*place)

        return File(self.data)


def numbers_of(remote, indices):
    with vidkit.decoder("pyav").open_entry(remote) as reader:
        assert (reader.info.frame_count, reader.info.damage) == (200, ())
        return [read_number(pixels) for _, pixels in reader.stream(indices)]


# A clip whose packets are kept in memory never has its index saved.
@pytest.mark.parametrize(
    ("either_packet_source", "is_saved"),
    [("kept", False), ("reread", False), ("reread", True)],
    indirect=["either_packet_source"],
)
@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_a_read_that_fails_anywhere_is_an_error_and_not_damage(
    either_packet_source, name, is_saved, tmp_path, capfd, monkeypatch
):
    monkeypatch.setenv("VIDKIT_CACHE", str(tmp_path) if is_saved else "")
    path = encode(tmp_path / name, range(200), options=REGULAR | {"g": "20"})
    sound = Remote(path)
    assert numbers_of(sound, [3, 190]) == [3, 190]
    failures = []
    for call in range(1, sound.calls + 1):
        try:
            assert numbers_of(Remote(path, call), [3, 190]) == [3, 190]
        except SourceError as error:
            failures.append(str(error))
    assert set(failures) == {f"{name} cannot be read: connection dropped."}
    assert capfd.readouterr().err == ""


@pytest.mark.usefixtures("either_packet_source")
def test_ctrl_c_during_a_read_is_not_swallowed(numbered, monkeypatch):
    monkeypatch.setenv("VIDKIT_CACHE", "")
    vidkit.decoder("pyav").open_entry(sound := Remote(numbered)).close()
    with pytest.raises(KeyboardInterrupt):
        vidkit.decoder("pyav").open_entry(Remote(numbered, sound.calls // 2, KeyboardInterrupt))


LEAVING = """
import sys, vidkit
from vidkit_builtins.decoders.pyav import session

session._MOST_KEPT_BYTES = 0
unused, used = vidkit.open(sys.argv[1]), vidkit.open(sys.argv[1])
frames = used.stream()
next(frames)
# As in a large program, these outlive the modules' globals.
vidkit.errors.kept, sys.kept = (unused, frames), list(sys.modules.values())
"""


def test_leaving_python_with_videos_open_prints_nothing(awkward):
    done = subprocess.run(
        [sys.executable, "-c", LEAVING, awkward("no_pts.avi")[0]], capture_output=True, check=True
    )
    assert done.stderr == b""
