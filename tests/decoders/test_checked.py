"""The `opencv` and `decord` decoders: the right frames, or an error that says to use `pyav`."""

import os
import pickle
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from fractions import Fraction
from importlib.util import find_spec

import numpy as np
import psutil
import pytest

import vidkit
from tests.decoders.awkward import KINDS, SMALL, remux
from tests.hanging import hang
from vidkit.errors import SourceError
from vidkit.support import Cursor
from vidkit.testing import numbered_video, paint_number, read_number, write_video

pytestmark = pytest.mark.filterwarnings("ignore::vidkit.errors.VidkitWarning")

ORDINARY = {
    "b_frames.mp4", "no_b_frames.mp4", "ntsc_rate.mov", "variable_rate.mp4", "edit_list.mp4",
    "hevc_open_gop.mp4", "vp8.webm", "vp9.webm", "mpeg4_b_frames.avi", "motion_jpeg.avi",
    "no_pts.avi", "turned_90.mp4", "overstated_count.avi", "tcp:12 50%d 雪 é.mp4",
}  # fmt: skip


@pytest.fixture(params=["opencv", "decord"])
def decoder(request):
    if request.param == "decord" and not find_spec("decord"):
        pytest.skip("decord is not installed")
    return vidkit.decoder(request.param, timeout_seconds=120)


@contextmanager
def right_or_refused(*, may_refuse=True):
    try:
        yield
    except SourceError as error:
        if not may_refuse or "pyav" not in str(error):
            raise


def in_the_worker(video, function):
    name = f"{video.decoder.name} decoder"
    return vidkit.call_isolated(name, lambda progress: function(), timeout_seconds=120)


def sabotage(video, misbehave):
    """Makes the library misbehave on its next frame, for as long as its worker lives."""

    def patch():
        for kind in Cursor.__subclasses__():
            kind.next = lambda cursor: misbehave()

    in_the_worker(video, patch)


@pytest.mark.parametrize("name", KINDS)
def test_awkward_kinds(decoder, awkward, name):
    path, numbers = awkward(name, SMALL)
    with right_or_refused(may_refuse=name not in ORDINARY), vidkit.open(path, decoder) as video:
        assert len(video) == len(numbers)
        for index in [len(numbers) - 1, 44, 3, 45, 60, 14, 0]:
            assert read_number(video[index]) == numbers[index]
        assert [read_number(frame) for frame in video] == numbers


@pytest.mark.parametrize(
    "name",
    [
        "SOX5yA1l24A.mp4",
        "RATRACE_wave_f_nm_np1_fr_goo_37.avi",
        "video_90.mov",
        "test_non_zero_start.mp4",
    ],
)
def test_real_footage(decoder, shared, name):
    path = shared / "real/videos" / name
    with vidkit.open(path, decoder) as video, vidkit.open(path) as exact:
        for indices in [[-1], np.linspace(0, len(exact) - 1, 5, dtype=int)]:
            assert np.abs(video[indices].pixels.astype(int) - exact[indices].pixels).mean() < 1


def test_the_pixels_are_the_librarys_own(tmp_path):
    cv2 = pytest.importorskip("cv2")
    # Scaling a changed size is where OpenCV and PyAV round differently.
    ramp = np.broadcast_to(np.linspace(0, 255, 256, dtype=np.uint8)[:, None], (192, 256, 3))
    parts = [write_video(tmp_path / f"{n}.h264", [ramp[::n, ::n]] * 2) for n in (1, 2)]
    path = tmp_path / "both.h264"
    path.write_bytes(b"".join(part.read_bytes() for part in parts))
    capture = cv2.VideoCapture(str(path))
    theirs = np.stack([capture.read()[1][..., ::-1] for _ in range(4)])
    assert np.array_equal(vidkit.open(path, "opencv")[:], theirs)
    assert not np.array_equal(vidkit.open(path, "pyav")[:], theirs)


def test_a_seek_to_a_frame_that_only_looks_right_is_not_taken(decoder, tmp_path):
    rng = np.random.default_rng(0)
    still = (paint_number(7) + rng.integers(0, 4, (96, 128, 1), np.uint8) for _ in range(90))
    seconds = np.cumsum(np.repeat([1 / 30, 1 / 10], 45))
    options = {"crf": "4", "g": "15"}
    path = write_video(tmp_path / "still.mp4", still, seconds=seconds, options=options)
    in_order = vidkit.open(path, decoder).stream()
    expected = [frame.pixels for frame in in_order]
    video = vidkit.open(path, decoder)
    for index in [70, 20, 55]:
        assert np.array_equal(video[index], expected[index])


@pytest.mark.parametrize("name", ["b_frames.mp4", "open_gop.ts", "vp8.webm", "mpeg4_b_frames.avi"])
@pytest.mark.parametrize("harm", ["cut", "zeros", "noise"])
def test_damage_never_passes_one_frame_off_as_another(decoder, awkward, tmp_path, name, harm):
    data = bytearray(awkward(name)[0].read_bytes())
    middle = len(data) // 2
    if harm == "cut":
        del data[middle:]
    else:
        data[middle : middle + 600] = (
            bytes(600) if harm == "zeros" else np.random.default_rng(0).bytes(600)
        )
    (path := tmp_path / name).write_bytes(data)
    with right_or_refused(), vidkit.open(path, decoder) as video, vidkit.open(path) as exact:
        assert len(video) == len(exact)
        for index in [len(video) - 1, *range(0, len(video), 9)]:
            with right_or_refused():
                assert np.abs(video[index].pixels.astype(int) - exact[index].pixels).mean() < 2


def test_other_colours_are_refused(decoder, numbered):
    video = vidkit.open(numbered, decoder)
    sabotage(video, lambda: paint_number(0) + np.uint8([0, 0, 9]))
    with pytest.raises(SourceError, match="other colours, for frame 0"):
        video[0]
    with pytest.raises(vidkit.VidkitError, match="crashed"):
        in_the_worker(video, lambda: os._exit(0))


def test_the_wrong_stream_is_refused(awkward):
    with pytest.raises(SourceError, match=r"64x48 in place of 128x96\. Use the pyav decoder"):
        vidkit.open(awkward("two_streams.mkv")[0], "opencv")


def test_what_is_no_video_names_the_cause(decoder, tmp_path):
    (tmp_path / "a.mp4").touch()
    with pytest.raises(SourceError, match="empty"):
        vidkit.open(tmp_path / "a.mp4", decoder)


def test_a_playlist_opens_no_address(decoder, tmp_path):
    def read_unchecked(progress):
        cursor = Cursor.open(decoder.name, playlist)
        for index in (0, 15):
            with suppress(SourceError):
                cursor.seek(index)
                cursor.next()

    numbered_video(tmp_path / "a.ts", 10)
    with socket.create_server(("127.0.0.1", 0)) as server:
        parts = ["a.ts", f"http://127.0.0.1:{server.getsockname()[1]}/b.ts"]
        rows = "".join(f"#EXTINF:1,\n{part}\n" for part in parts)
        playlist = tmp_path / "list.m3u8"
        playlist.write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n{rows}#EXT-X-ENDLIST\n")
        with right_or_refused():
            vidkit.open(playlist, decoder)[:]
        # The audit hands files to the library itself, without asking pyav first.
        with suppress(vidkit.VidkitError):
            vidkit.call_isolated(f"{decoder.name} decoder", read_unchecked, timeout_seconds=3)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_rewritten_file_is_read_afresh(decoder, tmp_path):
    for first in (0, 100):
        write_video(tmp_path / "a.mp4", map(paint_number, range(first, first + 5)))
        with vidkit.open(tmp_path / "a.mp4", decoder) as video:
            assert read_number(video[1]) == first + 1


def test_a_crash_is_survived(decoder, numbered):
    video = vidkit.open(numbered, decoder)
    sabotage(video, lambda: os._exit(3))
    assert read_number(video[35]) == 35


def test_a_hang_is_an_error_and_reading_goes_on(decoder, numbered, only_hangs_time_out):
    video = vidkit.open(numbered, decoder.model_copy(update={"timeout_seconds": 0.5}))
    sabotage(video, hang)
    with pytest.raises(SourceError, match=r"no progress.*Use the pyav decoder"):
        video[0]
    assert read_number(video[35]) == 35


def test_decord_does_not_read_ahead_without_bound(tmp_path):
    if not find_spec("decord"):
        pytest.skip("decord is not installed")
    frames = [paint_number(n, 12, 16).repeat(60, 0).repeat(80, 1) for n in range(10)]
    part = write_video(tmp_path / "a.h264", frames, options={"preset": "ultrafast"})
    part.write_bytes(part.read_bytes() * 100)  # 2.8 GB as RGB
    video = vidkit.open(remux(part, tmp_path / "a.mp4", stamped), "decord")
    worker, most = psutil.Process(in_the_worker(video, os.getpid)), 0
    for index in range(1, 240, 3):
        assert read_number(video[index]) == index % 10
        most = max(most, worker.memory_info().rss)
        time.sleep(0.03)
    assert most < 1.2e9


def stamped(packets):
    for number, packet in enumerate(packets):
        packet.time_base, packet.pts, packet.dts = Fraction(1, 30), number, number
        packet.duration = 1
    return packets


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_readers_survive_fork_pickling_and_threads(decoder, numbered):
    video = vidkit.open(numbered, decoder)
    copy = pickle.loads(pickle.dumps(video))
    if (child := os.fork()) == 0:
        try:
            os._exit(read_number(video[77]))
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 77
    with ThreadPoolExecutor(4) as threads:
        wanted = [200, 5, 120, 6]
        shown = threads.map(lambda each, index: read_number(each[index]), [video, copy] * 2, wanted)
        assert list(shown) == wanted


def test_a_daemon_reads_without_loading_decord(numbered):
    if not find_spec("decord"):
        pytest.skip("decord is not installed")
    script = (
        "import multiprocessing, sys, vidkit; from vidkit.testing import read_number;"
        "multiprocessing.current_process().daemon = True;"
        "print(read_number(vidkit.open(sys.argv[1], 'decord')[9]), 'decord' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, numbered]).split() == [
        b"9",
        b"False",
    ]
