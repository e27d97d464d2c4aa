"""Opening long files: in bulk, with progress, without decoding, and from the saved index."""

import dataclasses
import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import numpy as np
import pytest

import vidkit
from tests.decoders.awkward import COUNT, KINDS, SMALL, coded, remux, x264, x265
from tests.decoders.handmade import field_coded
from tests.decoders.test_pyav_sources import Remote
from vidkit.errors import SourceError, VidkitWarning
from vidkit.testing import read_number
from vidkit_builtins.decoders.pyav import cache, mp4_tables, opening, reader, session


@pytest.fixture(autouse=True)
def saved(tmp_path, monkeypatch):
    """Gives the files in a cache of the test's own."""
    monkeypatch.setenv("VIDKIT_CACHE", str(tmp_path / "cache"))
    return lambda: sorted((tmp_path / "cache").glob("*/*"))


@pytest.fixture
def all_are_long(monkeypatch):
    monkeypatch.setattr(session, "_MOST_KEPT_BYTES", 0)
    monkeypatch.setattr(mp4_tables, "_LEAST_PACKETS", 40)
    monkeypatch.setattr(mp4_tables, "_BLOCK_BYTES", 2048)


def calls_of(monkeypatch, module, name):
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *a, **k: calls.append(a) or function(*a, **k))
    return calls


def repeated(source, path, times):
    with av.open(str(source)) as old, av.open(str(path), "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0], opaque=True)
        packets = [each for each in old.demux(video=0) if each.size]
        length = len(packets) * packets[0].duration
        for turn in range(times):
            for packet in packets:
                copy = av.Packet(bytes(packet))
                copy.pts, copy.dts = packet.pts + turn * length, packet.dts + turn * length
                copy.time_base, copy.duration = packet.time_base, packet.duration
                copy.is_keyframe, copy.stream = packet.is_keyframe, stream
                new.mux(copy)
    return path


@pytest.fixture(scope="module")
def long(numbered, tmp_path_factory):
    """9,000 frames; frame `i` shows `i % 300`."""
    return repeated(numbered, tmp_path_factory.mktemp("long") / "long.mp4", 30)


def found_in(path):
    with vidkit.open(path) as video:
        index = dataclasses.asdict(video.reader._index)
        # Only the order of the keys has a meaning, and the tables state durations otherwise.
        packets = index["packets"]
        if packets["order"] is not None:
            packets["order"] = np.argsort(packets["order"], kind="stable")
        del packets["duration"], packets["settings"]["_latest"], packets["settings"]["needed_by"]
        return index, dataclasses.asdict(video.info), video[[len(video) - 1, 20, 3]].pixels


BULK = {
    **{name: KINDS[name] for name in ("b_frames.mp4", "no_b_frames.mp4", "open_gop.mp4")},
    **{name: KINDS[name] for name in ("hevc_open_gop.mp4", "variable_rate.mp4", "turned_90.mp4")},
    **{name: KINDS[name] for name in ("cover_and_sound.mp4", "mirrored.mp4")},
    **{name: KINDS[name] for name in ("ntsc_rate.mov", "stamped_in_file_order.mp4")},
    "slices.mp4": x264("slices=3:aud=1:pic-struct=1:repeat-headers=1:interlaced=1"),
    "negative_delays.mp4": x264(container_options={"movflags": "negative_cts_offsets"}),
    "hevc_closed.mp4": x265("open-gop=0:radl=2:min-keyint=12:temporal-layers=3"),
}
OTHERS = ["edit_list.mp4", "empty_packets.mp4", "fragmented.mp4", "gradual_refresh.mp4", "av1.mp4"]
OTHERS += ["false_keyframes.mp4"]


@pytest.mark.parametrize("name", [*BULK, *OTHERS])
def test_the_tables_give_what_a_scan_gives(name, tmp_path, monkeypatch, request):
    monkeypatch.setenv("VIDKIT_CACHE", "")
    (KINDS | BULK)[name](tmp_path / name, SMALL)
    scanned = found_in(tmp_path / name)
    request.getfixturevalue("all_are_long")
    scans = calls_of(monkeypatch, opening, "scan_for_losses")
    np.testing.assert_equal(found_in(tmp_path / name), scanned)
    assert not scans or name in OTHERS


@pytest.mark.parametrize("damage", ["keyframe", "zeros", "cut"])
def test_damage_in_a_long_file_is_found_on_every_opening(long, tmp_path, damage):
    path, data = tmp_path / "a.mp4", long.read_bytes()
    if damage == "keyframe":
        remux(long, path, lambda packets: packets[:6000] + packets[6001:])
    elif damage == "zeros":
        path.write_bytes(data[:300_000] + bytes(24) + data[300_024:])
    else:
        path.write_bytes(remux(long, path, movflags="faststart").read_bytes()[:-5000])
    for _ in range(2):
        with pytest.warns(VidkitWarning, match="is damaged"):
            vidkit.open(path).close()


@pytest.mark.usefixtures("all_are_long")
@pytest.mark.parametrize(
    "name",
    [
        *("turned_90.mp4", "av1.mp4", "vp8.webm", "settings_change_once.h264", "animation.gif"),
        *("program_stream.mpg", "edit_list.mp4", "mpeg2_size_changes.ts"),
    ],
)
def test_a_saved_index_gives_the_same_video(awkward, name, monkeypatch):
    opens = calls_of(monkeypatch, reader, "open_video")
    first, second = (found_in(awkward(name)[0]) for _ in range(2))
    np.testing.assert_equal(second, first)
    assert len(opens) == 1


def test_with_a_saved_index_a_clip_reads_little_of_a_remote_file(long):
    decoder = vidkit.decoder("pyav")
    decoder.open_entry(Remote(long)).close()
    with decoder.open_entry(remote := Remote(long)) as video:
        assert [read_number(frame) for frame in video.read(range(7000, 7016))] == [*range(100, 116)]
    assert remote.bytes_read < 0.02 * len(remote.data)


def test_a_failed_read_saves_nothing(long, saved):
    decoder = vidkit.decoder("pyav")
    decoder.open_entry(sound := Remote(long)).close()
    saved()[0].unlink()
    for call in range(1, sound.calls, 7):
        with pytest.raises(SourceError, match="connection dropped"):
            decoder.open_entry(Remote(long, call))
    assert saved() == []


def test_a_video_from_a_saved_index_can_be_pickled(long):
    vidkit.open(long).close()
    with vidkit.open(long) as video, pickle.loads(pickle.dumps(video)) as copy:
        assert read_number(copy[8999]) == 299


def test_a_change_that_keeps_size_and_time_is_noticed(long, tmp_path):
    path = shutil.copy(long, tmp_path / "a.mp4")
    vidkit.open(path).close()
    before = path.stat()
    with path.open("r+b") as file:
        file.seek(300_000)
        file.write(bytes(24))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.warns(VidkitWarning, match="is damaged"):
        vidkit.open(path).close()


def test_a_stale_index_raises_once_and_is_dropped(long):
    decoder, remote = vidkit.decoder("pyav", scan=True), Remote(long)
    with decoder.open_entry(remote) as video:
        packets = video._index.packets
    end = packets.position[3000] + packets.size[3000]
    remote.data = remote.data[: end - 1] + b"\x55" + remote.data[end:]
    with decoder.open_entry(remote) as video, pytest.raises(SourceError, match="has changed"):
        video.read([3000])
    with decoder.open_entry(remote) as video:
        assert video._index.packets.mark[3000] % 256 == 0x55


def test_a_growing_recording_is_indexed_anew(long, tmp_path):
    data = remux(long, tmp_path / "whole.ts").read_bytes()
    (path := tmp_path / "a.ts").write_bytes(data[: len(data) // 376 * 188])
    with vidkit.open(path) as early:
        path.write_bytes(data)
        with vidkit.open(path) as late:
            assert (len(early) < 5000, len(late)) == (True, 9000)
        assert read_number(early[3001]) == 1


@pytest.mark.parametrize("spoil", [lambda d: d[:100], lambda d: d[:999] + b"?!" + d[1001:]])
def test_a_damaged_entry_is_replaced(long, saved, spoil):
    expected = found_in(long)
    [entry] = saved()
    entry.write_bytes(spoilt := spoil(entry.read_bytes()))
    np.testing.assert_equal(found_in(long), expected)
    assert entry.read_bytes() != spoilt


@pytest.mark.parametrize("folder", ["", "file/cache"])
def test_a_cache_that_is_off_or_unusable_is_skipped(long, tmp_path, monkeypatch, folder):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VIDKIT_CACHE", folder)
    (tmp_path / "file").touch()
    with vidkit.open(long) as video:
        assert read_number(video[8000]) == 200
    assert [path.name for path in (*tmp_path.iterdir(), *long.parent.iterdir())] == [
        "file",
        long.name,
    ]


def test_short_clips_are_not_saved(numbered, saved):
    vidkit.open(numbered).close()
    assert saved() == []


def test_workers_may_save_one_index_at_once(long, saved):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda path: len(vidkit.open(path)), [long] * 8)) == {9000}
    assert len(saved()) == 1


def test_the_cache_is_bounded_and_keeps_what_is_used(saved, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_BYTES", 16 * 3500)
    cache._write_file(used := cache._path_for("used"), b"used")
    for key in range(200):
        cache._write_file(place := cache._path_for(key), bytes(1000))
        os.utime(place, (key, key))
        assert cache._read_file(used) == b"used"
    assert 16 * 1000 < sum(path.stat().st_size for path in saved()) <= 16 * 3500


UNDECODED = {
    "ffv1.mkv": coded("ffv1"),
    "ffv1_checked.avi": coded("ffv1", level="3", g="1"),
    "wmv1.wmv": coded("wmv1"),
    "wmv2.wmv": coded("wmv2"),
    "utvideo.avi": coded("utvideo"),
    "h263.3gp": coded("h263"),
    "h263_plus.avi": coded("h263p"),
    "fields.h264": lambda path: field_coded(path, COUNT),
    "fields.ts": lambda path: in_transport_stream(
        field_coded(path.with_suffix(".h264"), COUNT), path
    ),
}


def in_transport_stream(source, path):
    def stamped(packets):
        for number, packet in enumerate(packets):
            packet.pts = packet.dts = number
            packet.time_base, packet.duration = Fraction(1, 60), 1
        return packets

    remux(source, path, stamped)


@pytest.mark.parametrize("name", UNDECODED)
def test_opening_does_not_decode_the_whole_stream(name, tmp_path, monkeypatch):
    UNDECODED[name](tmp_path / name)
    decoded = calls_of(monkeypatch, session.DecodeSession, "decode")
    with vidkit.open(tmp_path / name, vidkit.decoder("pyav", threads=2)) as video:
        assert (len(video), video.info.damage) == (COUNT, ())
        assert len(decoded) < 12
        for indices in ([85], [3, 41, 42], [9, 19], range(COUNT)):
            assert [read_number(frame) for frame in video[list(indices)]] == list(indices)


@pytest.mark.parametrize("name", ["camcorder_fields.MTS", "lab_ffv1.mkv", "webcam.wmv"])
def test_shared_files_open_without_decoding(shared, name, monkeypatch):
    decoded = calls_of(monkeypatch, session.DecodeSession, "decode")
    vidkit.open(shared / "faults/frames" / name, vidkit.decoder("pyav", threads=1)).close()
    assert len(decoded) < 8


@pytest.mark.parametrize("name", ["long.mp4", "long.ts", "animation.gif"])
@pytest.mark.usefixtures("all_are_long")
def test_opening_reports_progress_and_can_be_stopped(long, awkward, tmp_path, saved, name):
    path = awkward(name)[0] if name in KINDS else remux(long, tmp_path / name)

    def stop(done, total):
        if done > total / 4:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        vidkit.decoder("pyav").open_entry(vidkit.Entry(path), stop)
    assert saved() == []
    shares = []
    vidkit.decoder("pyav").open_entry(vidkit.Entry(path), lambda a, b: shares.append(a / b)).close()
    assert (shares, shares[-1]) == (sorted(shares), 1)
    assert len(set(shares)) > 20
