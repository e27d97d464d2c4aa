"""Archives with links, missing parts, replaced members and Windows' compression."""

import io
import os
import random
import struct
import tarfile
import warnings
import zipfile
import zlib

import av
import inflate64
import numpy as np
import pytest

import vidkit
from tests.sources.finding import entries_of
from tests.sources.test_collections import contents, found, write_archive
from tests.sources.test_places import pixels
from vidkit.errors import SourceError, VidkitWarning


def write_deflate64(path, files):
    """zipfile stores the packed bytes, and each member's record is then corrected."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in files.items():
            deflater = inflate64.Deflater()
            archive.writestr(name, deflater.deflate(data) + deflater.flush())
            info = archive.getinfo(name)
            info.compress_type, info.file_size, info.CRC = 9, len(data), zlib.crc32(data)
    return path


def test_a_zip_in_deflate64_is_read_and_checked(tmp_path, video):
    noise = bytes(1_000_000) + random.Random(0).randbytes(300_000)
    files = {"a.mp4": video.read_bytes(), "a.cls": b"3", "b.mp4": noise}
    archive = write_deflate64(tmp_path / "a.zip", files)
    assert archive.stat().st_size < 500_000
    assert found(archive) == [("a.mp4", (3,)), ("b.mp4", ())]
    assert np.array_equal(pixels(f"zip://a.mp4::{archive}"), pixels(video))
    assert contents(entries_of(archive))[1] == noise
    data = bytearray(archive.read_bytes())
    data[-100_000] ^= 1
    (tmp_path / "b.zip").write_bytes(data)
    with pytest.raises(SourceError, match="cannot be read as a tar or zip"):
        contents(entries_of(tmp_path / "b.zip"))


def test_a_zip_from_windows(shared):
    folder = shared / "faults/reports/windows_zip"
    [entry] = entries_of(folder / "videos.zip")
    assert np.array_equal(vidkit.open(entry)[:].pixels, vidkit.open(folder / "plain.mp4")[:].pixels)


def write_links(path, members):
    """Bytes make a file, and text a symbolic link."""
    with tarfile.open(path, "w") as archive:
        for name, value in members:
            info = tarfile.TarInfo(name)
            if isinstance(value, str):
                info.type, info.linkname, value = tarfile.SYMTYPE, value, b""
            info.size = len(value)
            archive.addfile(info, io.BytesIO(value))
    return path


@pytest.mark.parametrize("step", [1, -1])
def test_a_link_is_a_member_in_any_order(tmp_path, step):
    members = [("a.mp4", "run/b.mp4"), ("run/b.mp4", "../z/c.mp4"), ("z/c.mp4", b"video")]
    entries = entries_of(write_links(tmp_path / "a.tar", members[::step]))
    assert [each.key for each in entries] == ["a.mp4", "run/b.mp4", "z/c.mp4"]
    assert contents(entries) == [b"video"] * 3


def test_links_that_lead_to_no_file_are_named(tmp_path):
    members = [("a.mp4", b"old"), ("a.mp4", "gone.mp4"), ("b.mp4", "b.mp4"), ("c.mp4", b"1")]
    with pytest.warns(VidkitWarning, match=r"2 links or sparse files.*such as a\.mp4"):
        assert found(write_links(tmp_path / "a.tar", members)) == [("c.mp4", ())]


@pytest.mark.parametrize("kept_bytes", [10_000, 30_720, 45_000, 80_000])
def test_a_tar_that_ends_in_zeros_warns(tmp_path, kept_bytes):
    files = {f"{name}.mp4": random.Random(0).randbytes(30_000) for name in "abc"}
    data = (archive := write_archive(tmp_path / "a.tar", files)).read_bytes()
    archive.write_bytes(data[:kept_bytes].ljust(len(data), b"\0"))
    with pytest.warns(VidkitWarning, match="cut off or damaged"):
        assert found(archive)[0] == ("a.mp4", ())


@pytest.mark.parametrize("record_bytes", [512, 10_240, 2**16, 2**20])
def test_a_tars_padding_is_no_damage(tmp_path, monkeypatch, record_bytes):
    monkeypatch.setattr(tarfile, "RECORDSIZE", record_bytes)
    archive = write_archive(tmp_path / "a.tar", {"a.mp4": b"1" * 9000, "a.npy": bytes(5000)})
    monkeypatch.setattr(tarfile, "RECORDSIZE", 10_240)
    with warnings.catch_warnings(action="error"):
        assert found(archive) == [("a.mp4", ())]


@pytest.mark.skipif(os.name == "nt", reason="Windows gives no time of change")
def test_a_member_replaced_under_the_same_size_and_time_is_read_anew(tmp_path, video):
    upright = video.read_bytes()
    # The last such matrix is the track's, and this turns it by 180 degrees.
    before, _, after = upright.rpartition(struct.pack(">5i", 2**16, 0, 0, 0, 2**16))
    turned = before + struct.pack(">5i", -(2**16), 0, 0, 0, -(2**16)) + after
    with av.open(io.BytesIO(turned)) as container:
        assert abs(next(container.decode(video=0)).rotation) == 180
    source, seen = f"tar://a.mp4::{tmp_path}/a.tar", []
    versions = [{"a.mp4": upright, "b.mp4": b"1"}, {"a.mp4": turned, "b.mp4": b"1"}]
    for files in (*versions, {"b.mp4": b"1", "a.mp4": upright}):
        os.utime(write_archive(tmp_path / "a.tar", files), (1, 1))
        seen.append(pixels(source))
        assert contents([vidkit.Entry(source)]) == [files["a.mp4"]]
    assert np.array_equal(seen[1], seen[0][:, ::-1, ::-1])
    assert np.array_equal(seen[2], seen[0])
