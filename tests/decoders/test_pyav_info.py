from fractions import Fraction

import numpy as np
import pytest

import vidkit
from tests.decoders.awkward import SMALL, UNEVEN_SECONDS, encode, remux, shifted
from vidkit.testing import numbered_video, read_number


def info_of(path):
    with vidkit.open(path) as video:
        return video.info


@pytest.mark.parametrize(
    "name",
    [
        *("b_frames.mp4", "no_pts.avi", "raw.h264", "raw.hevc", "program_stream.mpg", "raw.m2v"),
        *("late_start.mkv", "clock_wraps.ts", "clock_restarts.ts", "edit_list.mp4"),
        *("stamped_in_file_order.mp4", "two_stamps_swapped.mkv", "mpeg4_b_frames.avi"),
    ],
)
def test_steady_video_has_steady_times_whatever_its_clock_does(awkward, name):
    info = info_of(awkward(name, SMALL)[0])
    np.testing.assert_allclose(info.seconds, np.arange(info.frame_count) / 30, atol=0.001)
    assert info.fps == pytest.approx(30, abs=0.01)
    assert not info.variable_rate


@pytest.mark.parametrize("fps", [24, 25, 30, Fraction(30000, 1001)])
def test_the_rate_has_no_rounding_noise(tmp_path, fps):
    assert info_of(
        numbered_video(tmp_path / "a.mp4", 47, height=48, width=64, fps=fps)
    ).fps == float(fps)


def test_variable_rate_keeps_real_times(awkward):
    with vidkit.open(awkward("variable_rate.mp4")[0]) as video:
        np.testing.assert_allclose(video.info.seconds, UNEVEN_SECONDS, atol=1e-4)
        assert video.info.variable_rate
        assert [read_number(frame) for frame in video.at([0.5, 2.05, 4.5])] == [15, 40, 70]


def test_xvids_filler_packets_take_no_time(shared):
    info = info_of(shared / "real/videos/RATRACE_wave_f_nm_np1_fr_goo_37.avi")
    assert (info.frame_count, info.fps, info.variable_rate) == (72, 30, False)


def test_header_and_real_counts_are_both_reported(awkward):
    info = info_of(awkward("overstated_count.avi")[0])
    assert (info.header_frame_count, info.frame_count, info.damage) == (900, 90, ())


@pytest.mark.parametrize("degrees", [90, 270])
def test_rotation_is_reported_and_the_size_is_upright(awkward, degrees):
    info = info_of(awkward(f"turned_{degrees}.mp4")[0])
    assert (info.rotation_degrees, info.height, info.width) == (degrees, 96, 128)


def test_pixel_aspect_hdr_and_keyframes(tmp_path, numbered):
    options = {"x264-params": "sar=4/3:transfer=smpte2084:colorprim=bt2020:colormatrix=bt2020nc"}
    info = info_of(numbered_video(tmp_path / "a.h264", 5, options=options))
    assert (info.pixel_aspect, info.hdr) == (pytest.approx(4 / 3), True)
    plain = info_of(numbered)
    assert (plain.pixel_aspect, plain.hdr, plain.codec) == (1, False, "h264")
    assert plain.keyframes.tolist() == list(range(0, 300, 30))


@pytest.mark.parametrize("suffix", [".ts", ".mpg"])
def test_a_recorders_pause_is_closed_up_and_reported(tmp_path, suffix):
    """In the program stream, only one frame in many has a timestamp to place it by."""
    whole = encode(tmp_path / "a.mkv", range(300), codec="mpeg2video", options={"g": "15"})
    path = remux(whole, tmp_path / f"a{suffix}", lambda p: p[:150] + shifted(60)(p[150:]))
    info = info_of(path)
    assert info.pauses == (pytest.approx((5, 60), abs=0.5),)
    assert info.duration_seconds == pytest.approx(10, abs=0.15)


def test_a_new_clock_is_no_pause(awkward):
    assert info_of(awkward("clock_restarts.ts")[0]).pauses == ()


def test_the_shared_recorders_pause(shared):
    assert info_of(shared / "faults/frames/recorder_pauses.mp4").pauses == ((3, 60),)


def test_slots_left_empty_for_an_encoders_delay_take_no_time(awkward, tmp_path):
    def delayed(packets):
        for number, packet in enumerate(packets):
            packet.pts = packet.dts = number + 2 * (number > 0)
        return packets

    info = info_of(remux(awkward("mpeg4_b_frames.avi")[0], tmp_path / "a.avi", delayed))
    assert (info.fps, info.variable_rate) == (30, False)
