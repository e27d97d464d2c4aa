"""One source, wherever its bytes are."""

import base64
import io
import multiprocessing
import os
import pickle
import random
import tarfile
import traceback
import zipfile
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pytest

import vidkit
from vidkit.errors import OptionError, SourceError, UnavailableError
from vidkit.sources.places import remote
from vidkit.sources.places.urls import without_secrets
from vidkit.testing import write_video

SOURCES = {
    "bytes": lambda folder, url: (folder / "a.mp4").read_bytes(),
    "BytesIO": lambda folder, url: io.BytesIO((folder / "a.mp4").read_bytes()),
    "file": lambda folder, url: (folder / "a.mp4").open("rb"),
    "other file": lambda folder, url: zipfile.ZipFile(folder / "packed.zip").open("run/a.mp4"),  # noqa: SIM115
    "tar's file": lambda folder, url: tarfile.open(folder / "plain.tar").extractfile("./run/a.mp4"),  # noqa: SIM115
    "escaped URL": lambda folder, url: f"file://{folder}/a%2Emp4",
    "file URL": lambda folder, url: f"file://{folder}/a.mp4",
    "http": lambda folder, url: f"{url}/a.mp4",
    "tar": lambda folder, url: f"tar://run/a.mp4::{folder}/plain.tar",
    "tar.gz": lambda folder, url: f"tar://run/a.mp4::{folder}/packed.tar.gz",
    "zip": lambda folder, url: f"zip://run/a.mp4::{folder}/plain.zip",
    "deflated zip": lambda folder, url: f"zip://run/a.mp4::{url}/packed.zip",
    "remote tar": lambda folder, url: f"tar://run/a.mp4::{url}/plain.tar",
}


def pixels(source, decoder=None):
    with vidkit.open(source, decoder) as video:
        return video[[50, 3, 20]].pixels


def read_all(entry):
    with entry.open_bytes() as file:
        return file.read()


def in_fork(call):
    child = multiprocessing.get_context("fork").Process(target=lambda: os._exit(not call()))
    child.start()
    child.join()
    return child.exitcode == 0


@pytest.mark.parametrize("kind", SOURCES)
def test_every_kind_gives_the_files_frames_and_travels(kind, folder, server, video):
    entry = vidkit.Entry(SOURCES[kind](folder, server.url), labels=(3,))
    assert np.array_equal(pixels(entry), pixels(video))
    assert entry.state().size_bytes == video.stat().st_size
    assert entry.local_path().read_bytes() == video.read_bytes()
    assert read_all(pickle.loads(pickle.dumps(replace(entry, key="other")))) == video.read_bytes()
    if kind not in ("other file", "tar's file") and hasattr(os, "fork"):
        assert in_fork(lambda: read_all(entry) == video.read_bytes())


def test_s3_works_before_and_after_a_fork(s3, video):
    s3.pipe("videos/one.mp4", video.read_bytes())
    entry = vidkit.Entry("s3://videos/one.mp4")
    assert np.array_equal(pixels(entry), pixels(video))
    before = entry.state()
    s3.pipe("videos/one.mp4", video.read_bytes()[::-1])
    assert entry.state() != before
    assert in_fork(lambda: read_all(entry) == video.read_bytes()[::-1])
    assert read_all(entry) == video.read_bytes()[::-1]
    assert vidkit.Entry("s3://videos/none.mp4").state().stamp is None


def test_a_local_entry_keeps_its_path(video):
    entry = vidkit.Entry(str(video))
    assert isinstance(entry.path, Path)
    assert entry.path == video
    assert replace(entry, path=video.parent).path == video.parent
    assert len({entry, vidkit.Entry(video)}) == 1


@pytest.mark.parametrize("kind", ["bytes", "other file", "http", "tar"])
def test_any_other_entry_has_no_path_and_downloads_nothing(kind, folder, server, scratch):
    entry = vidkit.Entry(SOURCES[kind](folder, server.url))
    for use in (lambda: entry.path, lambda: os.fspath(entry), lambda: Path(entry)):
        with pytest.raises(SourceError, match=r"has no path.*open_bytes\(\).*local_path\(\)"):
            use()
    assert entry.address in repr(entry)
    assert len({entry, replace(entry), replace(entry, labels=(1,))}) == 2
    assert (server.sent_bytes, list(scratch.iterdir())) == (0, [])


def test_a_decoder_that_takes_a_path_gets_a_copy_until_the_video_closes(server, video, scratch):
    class ByPath(vidkit.Decoder):
        name = "by_path"

        def open(self, source):
            assert source.name == "a.mp4"
            return vidkit.decoder("pyav").open(source)

    with vidkit.open(f"{server.url}/a.mp4", ByPath()) as opened:
        assert np.array_equal(opened[[50, 3, 20]].pixels, pixels(video))
        assert list(scratch.iterdir())
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("ranges", [True, False])
def test_any_reads_give_the_files_bytes_though_connections_drop(server, ranges):
    rng = random.Random(0)
    (server.folder / "noise").write_bytes(data := rng.randbytes(1_000_000))
    server.ranges, server.drops, server.drop_at = ranges, 3, 500_000
    with vidkit.Entry(f"{server.url}/noise").open_bytes() as file:
        for _ in range(200):
            start, count = rng.randrange(1_100_000), rng.choice([0, 1, 5000, 200_000])
            file.seek(start)
            assert file.read(count) == data[start : start + count]
    assert not server.drops


@pytest.mark.parametrize("ranges", [True, False])
def test_a_connection_that_keeps_dropping_is_an_error_not_damage(server, video, ranges):
    server.ranges, server.drops, server.drop_at = ranges, 1000, video.stat().st_size * 3 // 4
    with pytest.raises(SourceError, match="cannot be read in 4 tries"):
        pixels(f"{server.url}/a.mp4")


def test_a_file_replaced_while_it_is_read_is_an_error(server):
    (server.folder / "noise").write_bytes(bytes(300_000))
    with vidkit.Entry(f"{server.url}/noise").open_bytes() as file:
        file.read(10)
        (server.folder / "noise").write_bytes(b"1" * 300_000)
        os.utime(server.folder / "noise", (1, 1))
        with pytest.raises(SourceError, match="has changed"):
            file.read()


def test_secrets_are_sent_but_never_shown(server, video):
    login = server.url.replace("//", "//ann:hunter2@")
    for url, secret in (
        (f"{login}/a.mp4", base64.b64encode(b"ann:hunter2").decode()),
        (f"{server.url}/a.mp4?X-Amz-Signature=hunter2", "hunter2"),
    ):
        entry, server.secret = vidkit.Entry(url), secret
        assert np.array_equal(pixels(entry), pixels(video))
        assert (entry.address, entry.key) == (f"{server.url}/a.mp4", "a.mp4")
        assert "hunter2" not in repr(entry)
        server.secret = "another"
        with pytest.raises(SourceError, match="403") as caught:
            vidkit.open(entry)
        assert "hunter2" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://token@host/a.mp4", "https://host/a.mp4"),
        ("https://ann:p@ss@host/a.mp4", "https://host/a.mp4"),
        ("https://ann:p/ss@host:81/a.mp4?x=1", "https://host:81/a.mp4"),
        ("http://host:81/a@2x.mp4", "http://host:81/a@2x.mp4"),
        ("tar://a.mp4::ftp://ann:pass@host/b.tar", "tar://a.mp4::ftp://host/b.tar"),
        ("zip://a?.mp4::https://host/b.zip?sig=1", "zip://a?.mp4::https://host/b.zip"),
        ("abfs://box@account/a?.mp4", "abfs://box@account/a?.mp4"),
        ("az://box/a.mp4?sv=1&sig=2", "az://box/a.mp4"),
    ],
)
def test_urls_lose_their_secrets_and_nothing_else(url, shown):
    assert without_secrets(url) == shown


def test_a_query_tells_files_apart_without_being_shown():
    one, again, two = (
        vidkit.Entry(f"http://127.0.0.1/get?{query}").address
        for query in ("id=first&token=a", "token=b&id=first", "id=second&token=a")
    )
    assert one == again != two
    assert "first" not in one


def test_what_cannot_be_read_says_why(folder, server, monkeypatch):
    for source, cause in {
        f"{server.url}/none.mp4": "does not exist",
        f"tar://b.mp4::{folder}/plain.tar": "has no member b.mp4",
        f"tar://b.mp4::{folder}/a.mp4": "cannot be read as a tar or zip",
        f"{folder}/plain.tar": "is an archive. Name a member, as in tar://NAME::plain.tar",
        "nonsense://a.mp4": "Protocol not known",
        b"": "is empty",
    }.items():
        with pytest.raises(SourceError, match=cause):
            vidkit.open(source)
    with pytest.raises(OptionError, match='"rb"'):
        vidkit.open(io.StringIO("text"))
    known = pytest.importorskip("fsspec.registry").known_implementations
    monkeypatch.setitem(known, "absent", {"class": "absentfs.System", "err": "Install absentfs"})
    with pytest.raises(UnavailableError, match="Install absentfs"):
        vidkit.open("absent://a.mp4")


def test_rows_that_share_a_key_are_numbered(folder):
    (folder / "list.txt").write_text("a.mp4 1\nplain.tar 1\na.mp4 2\na.mp4 1\n")
    assert [entry.repeat for entry in vidkit.read_list(folder / "list.txt")] == [0, 0, 1, 2]


def looped(source, times, path):
    """A video that plays another so many times, made without encoding."""
    with av.open(source) as short, av.open(path, "w") as long:
        template = short.streams.video[0]
        stream = long.add_stream_from_template(template)
        packets = [each for each in short.demux(template) if each.size]
        for turn in range(times):
            for packet in packets:
                copy = av.Packet(bytes(packet))
                copy.pts = copy.dts = packet.pts + turn * template.duration
                copy.stream, copy.time_base = stream, packet.time_base
                copy.duration, copy.is_keyframe = packet.duration, packet.is_keyframe
                long.mux(copy)
    return path


def test_a_clip_of_a_long_remote_video_takes_a_small_part_of_it(server):
    noise = np.random.default_rng(0).integers(0, 256, (50, 96, 128, 3), np.uint8)
    quick = {"preset": "ultrafast", "g": "30", "qp": "30"}
    short = write_video(server.folder / "short.mp4", noise, options=quick)
    path = looped(short, 60, server.folder / "long.mp4")
    url, stretch = f"{server.url}/long.mp4", {"start_seconds": 60, "end_seconds": 61}
    vidkit.open(f"{url}?sig=first").close()
    remote._blocks.clear()  # As in another process.
    server.sent_bytes = 0
    clips = vidkit.sample_clips(f"{url}?sig=second", sampler="tsn", **stretch)
    assert 0 < server.sent_bytes < 0.05 * path.stat().st_size
    assert np.array_equal(clips.data, vidkit.sample_clips(path, sampler="tsn", **stretch).data)
