"""A remote MP4 opens by its tables. It gives what a scan of a local copy gives, or it raises."""

import pickle
import warnings
import zlib
from functools import partial

import av
import numpy as np
import pytest

import vidkit
from tests.decoders.awkward import (
    COUNT,
    KINDS,
    REGULAR,
    SMALL,
    coded,
    encode,
    remux,
    with_empty_packets,
    x264,
)
from tests.decoders.test_pyav_opening import BULK, OTHERS, repeated
from tests.servers import serving
from vidkit.errors import DamagedFrameError, SourceError, VidkitWarning
from vidkit.jobs.audit.job import AuditJob
from vidkit.jobs.motion.job import MotionJob
from vidkit.jobs.pack.job import PackJob
from vidkit.testing import read_number, write_video
from vidkit_builtins.decoders.pyav import mp4_tables, session


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("VIDKIT_CACHE", str(tmp_path / "cache"))
    with serving(tmp_path) as server:
        yield server


@pytest.fixture
def url(server, monkeypatch):
    """Gives a file's URL. Even a small file counts as long."""
    monkeypatch.setattr(session, "_MOST_KEPT_BYTES", 0)
    monkeypatch.setattr(mp4_tables, "_LEAST_PACKETS", 40)
    return lambda path: f"{server.url}/{path.name}"


def is_lazy(video):
    return video.reader._index.packets.has_unchecked


def digests(video, indices):
    def digest(index):
        try:
            return zlib.crc32(video[index].pixels)
        except DamagedFrameError:
            return None

    return [digest(index) for index in indices]


def test_two_frames_transfer_under_a_twentieth(server, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (30, 64, 96, 3), np.uint8)
    clip = write_video(tmp_path / "clip.mp4", noise, options=REGULAR)
    path = repeated(clip, tmp_path / "a.mp4", 150)
    with vidkit.open(f"{server.url}/a.mp4") as video, vidkit.open(clip) as short:
        assert len(video) == 4500
        assert np.array_equal(video[[1007, 3029]].pixels, short[[17, 29]].pixels)
    assert server.sent_bytes < 0.05 * path.stat().st_size
    vidkit.sample_clips(f"{server.url}/a.mp4", start_seconds=70, end_seconds=75)
    assert server.sent_bytes < 0.1 * path.stat().st_size


MAKERS = KINDS | BULK | {"vp9.mp4": coded("libvpx-vp9", **{"cpu-used": "8"})}
SCANNED = {*OTHERS, "stamped_in_file_order.mp4"} - {"av1.mp4"}


@pytest.mark.parametrize("name", [*BULK, *OTHERS, "vp9.mp4"])
def test_it_gives_what_a_scan_gives(url, tmp_path, name):
    MAKERS[name](path := tmp_path / name, SMALL)
    with vidkit.open(path) as local:
        order = np.random.default_rng(0).permutation(len(local))[:25].tolist()
        expected, every = digests(local, order), local[:].pixels
    # The second time it comes from the saved index.
    for threads in (1, 3):
        with vidkit.open(url(path), vidkit.decoder("pyav", threads=threads)) as video:
            assert is_lazy(video) or name in SCANNED
            np.testing.assert_equal(vars(video.info), vars(local.info))
            assert digests(pickle.loads(pickle.dumps(video)), order) == expected
            assert np.array_equal([frame.pixels for frame in video], every)
            assert not video.reader._is_scanned or name in SCANNED


def spoilt(source, path, harm, number):
    """Harm that packet, in a way that the tables do not show."""
    if harm == "dropped":
        return remux(source, path, lambda each: each[:number] + each[number + 1 :])

    def call_it_a_keyframe(packets):
        packets[number].is_keyframe = True
        return packets

    if harm == "false keyframe":
        return remux(source, path, call_it_a_keyframe)
    with av.open(str(source)) as file:
        packet = [each for each in file.demux(video=0) if each.size][number]
    data = bytearray(source.read_bytes())
    start = packet.pos + (packet.size // 2 if harm == "blank end" else 0)
    data[start : start + 60] = bytes(60) if "blank" in harm else b"\x5a" * 60
    path.write_bytes(data)
    return path


@pytest.mark.filterwarnings("ignore::vidkit.errors.VidkitWarning")
@pytest.mark.parametrize("harm", ["dropped", "false keyframe", "blank", "blank end", "garbage"])
@pytest.mark.parametrize(
    "name", ["b_frames.mp4", "no_b_frames.mp4", "open_gop.mp4", "hevc_open_gop.mp4", "av1.mp4"]
)
def test_harm_in_the_middle_never_gives_a_wrong_frame(url, awkward, tmp_path, name, harm):
    rng = np.random.default_rng([*name.encode(), *harm.encode()])
    path = spoilt(awkward(name)[0], tmp_path / name, harm, int(rng.integers(28, 50)))
    with vidkit.open(path) as local, vidkit.open(url(path)) as video:
        if not np.array_equal(video.info.seconds, local.info.seconds):
            with pytest.raises(SourceError, match="other frames than its tables list"):
                list(video)
            return
        order = rng.permutation(np.arange(20, 70))[:25].tolist()
        assert digests(video, order) == digests(local, order)
        assert [int(frame.indices) for frame in video] == [int(frame.indices) for frame in local]
        assert video.info.damage == local.info.damage


@pytest.fixture
def damaged(awkward, tmp_path):
    return spoilt(awkward("b_frames.mp4")[0], tmp_path / "a.mp4", "blank", 46)


def test_damage_is_reported_when_it_is_read_and_from_then_on(url, damaged):
    with warnings.catch_warnings(action="error"):
        video = vidkit.open(url(damaged))
        assert (read_number(video[20]), video.info.damage) == (20, ())
    with video, pytest.warns(VidkitWarning, match="garbled"), pytest.raises(DamagedFrameError):
        video[50]
    with pytest.warns(VidkitWarning, match="garbled"), vidkit.open(url(damaged)) as later:
        assert later.info.damage == video.info.damage


@pytest.mark.filterwarnings("ignore::vidkit.errors.VidkitWarning")
@pytest.mark.parametrize("job", [AuditJob, MotionJob, PackJob])
def test_jobs_that_read_everything_check_it_on_opening(url, damaged, job):
    with vidkit.open(url(damaged)) as video:
        assert video.info.damage == ()
    with job().open(url(damaged)) as video:
        assert video.info.damage


@pytest.mark.filterwarnings("ignore::vidkit.errors.VidkitWarning")
def test_clips_state_the_damage_that_they_met(url, damaged):
    sampler = vidkit.sampler("uniform", frames_per_clip=4, fps=10)
    assert vidkit.sample_clips(url(damaged), sampler=sampler, frame_range=(16, 28)).damage == ()
    assert vidkit.sample_clips(url(damaged), sampler=sampler, frame_range=(40, 70)).damage


def test_settings_that_change_midway_are_followed(url, tmp_path):
    with av.open(str(path := tmp_path / "a.mp4"), "w") as joined:
        for part, settings in enumerate(["", "cabac=0:ref=1", ""]):
            numbers, options = range(30 * part, 30 * part + 30), {"x264-params": settings}
            with av.open(encode(tmp_path / "a.ts", numbers, options=REGULAR | options)) as piece:
                if not part:
                    stream = joined.add_stream_from_template(piece.streams.video[0], opaque=True)
                for packet in [each for each in piece.demux() if each.size]:
                    packet.pts += 90_000 * part
                    packet.dts += 90_000 * part
                    packet.stream = stream
                    joined.mux(packet)
    with vidkit.open(url(path)) as video:
        assert is_lazy(video)
        for index in (29, 50, 3, 70, 31):
            assert read_number(video[index]) == index


def with_a_filler(packets, number=50, size=500, ticks=None):
    """One packet holds no picture. By default it has a frame's size and duration."""
    filler = av.Packet((size + 2).to_bytes(4) + b"\x0c" + b"\xff" * size + b"\x80")
    filler.pts = filler.dts = packets[number].pts
    filler.time_base = packets[0].time_base
    for packet in packets[number:]:
        packet.pts = packet.dts = packet.pts + (ticks or packet.duration)
    return [*packets[:number], filler, *packets[number:]]


@pytest.mark.parametrize("cache", ["cache", ""])
def test_frames_are_never_renumbered_in_silence(url, awkward, tmp_path, monkeypatch, cache):
    monkeypatch.setenv("VIDKIT_CACHE", cache and str(tmp_path / cache))
    path = remux(awkward("no_b_frames.mp4")[0], tmp_path / "a.mp4", with_a_filler)
    with vidkit.open(url(path)) as video:
        assert len(video) == COUNT + 1
        for index in (46, 70):
            with pytest.raises(SourceError, match=r"other frames than its tables list.*scan=True"):
                video[index]
    with vidkit.open(url(path), vidkit.decoder("pyav", scan=not cache)) as video:
        assert (len(video), read_number(video[70])) == (COUNT, 70)


@pytest.mark.parametrize("sign", [{"size": 1}, {"ticks": 1}], ids=str)
def test_a_tiny_or_brief_packet_without_a_picture_is_never_counted(url, awkward, tmp_path, sign):
    with vidkit.open(source := awkward("no_b_frames.mp4")[0]) as video:
        keyframe = int(video.info.keyframes[3])
    path = remux(source, tmp_path / "a.mp4", partial(with_a_filler, number=keyframe, **sign))
    with vidkit.open(url(path)) as video:
        assert (len(video), read_number(video[70])) == (COUNT, 70)


def test_what_the_tables_make_suspect_is_checked_on_opening(url, awkward, tmp_path):
    def one_filler(packets):
        return [*packets[:40], *with_empty_packets(packets[40:50]), *packets[50:]]

    path = remux(awkward("no_b_frames.mp4")[0], tmp_path / "filler.mp4", one_filler)
    assert len(vidkit.open(url(path))) == COUNT
    x264("keyint=17:bframes=0")(source := tmp_path / "whole.mp4", SMALL)
    whole = remux(source, tmp_path / "fast.mp4", movflags="faststart").read_bytes()
    (cut := tmp_path / "cut.mp4").write_bytes(whole[:-20])
    (unfinished := tmp_path / "unfinished.mp4").write_bytes(whole[:-200] + bytes(200))
    for path in (cut, unfinished, spoilt(source, tmp_path / "lost.mp4", "dropped", 34)):
        with pytest.warns(VidkitWarning, match="is damaged"):
            vidkit.open(url(path)).close()
