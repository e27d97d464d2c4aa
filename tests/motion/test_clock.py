"""Clock times and cameras, from names and metadata."""

import os
from datetime import datetime

import pytest

from vidkit import Entry
from vidkit.jobs.motion.clock import Clock, by_camera, clock_of, stated_clock
from vidkit.jobs.motion.recording import follows_on

VIDEO = {"duration_seconds": 20}
TWO_TO_MIDNIGHT = datetime(2026, 12, 25, 23, 58)


def start_of(path, video=VIDEO, given=None):
    clock = clock_of(Entry(path), video, given)
    return clock and (clock.at(0, "Europe/Oslo"), clock.origin)


@pytest.mark.parametrize(
    "name",
    [
        "ch01_20261225_235800.mp4",
        "192.168.1.64_01_20261225235800000.mp4",
        "NVR_ch1_main_20261225235800_20261226000000.dav",
        "RecM01_20261225_235800_235859_6732830_1A2B3C.mp4",
        "2026-12-25 23-58-00.mkv",
        "2026-12-25T23:58:00.264",
        "2026-12-25T23-58-00+01-00.mp4",
        "2026_1225_235800_001.MP4",
        "2026_12_25_23_58_00.mp4",
        "2026-12-25_23h58m00s.mp4",
        "2026-12-25_2358.mp4",
        "2026-12-25 23.58.mp4",
        "2026年12月25日23时58分00秒.mp4",
        "NO20261225-235800-000123F.MP4",
        "WhatsApp Video 2026-12-25 at 23.58.00.mp4",
        "Screen Recording 2026-12-25 at 11.58.00\u202fPM.mov",
        "Front 12-25-2026, 11.58.00pm GMT+1.mp4",
        "25.12.2026 23.58.00.avi",
        "25122026_235800.avi",
        "25 Dec 2026 23-58-00.avi",
        "December 25, 2026 11.58 PM.mp4",
        "23-58-00_2026-12-25.mp4",
        "Cam1.20261225_225800Z.mp4",
        "PXL_20261225_225800000.mp4",
        "2026-12-25/23-58-00.mp4",
        "2026/12/25/235800.mp4",
        "2026-12/2026-12-25_23-58-00.mp4",
        "2026-12-25/front/cam_235800.mp4",
        "2026-12-25/01/235800.mp4",
        "2026-12-25/001/dav/23/23.58.00-23.59.00[M][0@0][0].dav",
        "20261225/23/58.mp4",
        "2026Y12M25D23H/58M00S.mp4",
        "2026122523/58M00S_1798239480.mp4",
        "2026-12-25/22/front/58.00.mp4",
        "2027-01-03_10-00-00/2026-12-25_23-58-00-front.mp4",
    ],
)
def test_the_time_in_a_name(tmp_path, name):
    assert start_of(tmp_path / name) == (TWO_TO_MIDNIGHT, "name")


@pytest.mark.parametrize(
    "name",
    [
        "IMG_0012.MP4",
        "VID-20261225-WA0012.mp4",
        "20261225_0001.mp4",
        "2026-12-25_1920x1080.mp4",
        "2026-12-25_1440p.mp4",
        "20261225-20261226.mp4",
        "20261225_cam_123456.mp4",
        "20261225_01_0005.mp4",
        "20261225_256100.mp4",
        "20260231_120000.mp4",
        "19700101_000512.mp4",
        "03-04-2026 10.00.00.mp4",
        "FILE261211-235800.MP4",
        "1543210987.mp4",
        "2026-12-25/IMG_0012.MP4",
        "2026-12-25_10-00-00/clip.mp4",
        "S001C001P001R001A001_rgb.avi",
    ],
)
def test_a_name_that_may_mean_something_else_gives_no_time(tmp_path, name):
    (path := tmp_path / name).parent.mkdir(exist_ok=True)
    path.touch()
    os.utime(path, (1e9, 1e9))
    assert start_of(path) is None


@pytest.mark.parametrize("name", ["03-04-2026 10.00.00.mp4", "260403_100000.mp4", "{unix}.mp4"])
def test_the_date_of_the_file_settles_how_its_name_is_read(tmp_path, name):
    unix = int(datetime(2026, 4, 3, 10).timestamp())
    (path := tmp_path / name.format(unix=unix)).touch()
    os.utime(path, (unix + 21, unix + 21))
    assert clock_of(Entry(path), VIDEO).at(0, None) == datetime(2026, 4, 3, 10)


@pytest.mark.parametrize("names", [("1233", "1234"), ("000012", "000013")])
def test_numbers_in_a_row_count_files(tmp_path, names):
    paths = [tmp_path / f"20261225_{name}.mp4" for name in names]
    for path in paths:
        path.touch()
        os.utime(path, (1e9, 1e9))
    assert [start_of(path) for path in paths] == [None, None]
    assert bool(start_of(paths[0], {"duration_seconds": 60})) == (len(names[0]) == 4)


def test_the_option_goes_before_the_name_and_the_name_before_metadata():
    video = VIDEO | {"header": {"creation_time": "2026-07-01T22:30:00.000000Z"}}
    named = "20261225_235800.mp4"
    assert start_of(named, video, "2020-01-02T03:04") == (datetime(2020, 1, 2, 3, 4), "option")
    assert start_of(named, video) == (TWO_TO_MIDNIGHT, "name")
    assert start_of("a.mp4", video) == (datetime(2026, 7, 2, 0, 30), "metadata")
    assert start_of("a.mp4", {"header": {"creation_time": "1970-01-01T00:00:00Z"}}) is None


def test_pauses_midnight_and_summer_time():
    clock = Clock(TWO_TO_MIDNIGHT, "name", [(100, 60)])
    assert clock.at(100, None, is_end=True) == datetime(2026, 12, 25, 23, 59, 40)
    assert clock.at(100, None) == datetime(2026, 12, 26, 0, 0, 40)
    spring = Clock(datetime.fromisoformat("2026-03-29T00:59:00Z"), "metadata")
    assert spring.at(120, "Europe/Oslo") == datetime(2026, 3, 29, 3, 1)
    stated = Clock(datetime.fromisoformat("2026-12-25T23:58:00+09:00"), "option")
    assert stated.at(0, None) == TWO_TO_MIDNIGHT


@pytest.mark.parametrize(
    "cameras",
    [
        [["ch1_20261225_235940", "ch1_20261226_000000"], ["ch2_20261225_235950"]],
        [["20261225_235940_back", "20261226_000000_back"], ["20261225_235940_front"]],
        [["20261225_235940_001", "20261226_000000_001"], ["20261225_235940_002"]],
        [["20261225_235940_001F", "20261226_000000_002F"], ["20261225_235940_001R"]],
        [["a/2026-12-25/235940", "a/2026-12-26/000000"], ["b/2026-12-25/235940"]],
        [["2026/12/25/a/235940", "2026/12/26/a/000000"], ["2026/12/25/b/235940"]],
        [["2026-12-25/23/a/59.40", "2026-12-26/00/a/00.00"], ["2026-12-25/23/b/59.40"]],
        [["2026-12-25/1/23/23.59.40-00.00.00[M]", "2026-12-26/1/00/00.00.00-00.00.20[R]"]],
        [["M1_20261225_235940_235959_1A2B3C", "M1_20261226_000000_000019_9F00D1"]],
        [["c_20261225235940_20261226000000", "c_20261226000000_20261226000020"]],
        [["31-12-2026 23.59.40", "13-01-2027 00.00.00"]],
        [["31-03-2026 23.59.40", "01-04-2026 00.00.00", "13-04-2026 00.00.00"]],
        [["12-31-2026 23.59.40", "01-01-2027 00.00.00", "01-02-2027 00.00.00"]],
        [["A261225_235940", "A261226_000000", "A261227_000000"]],
        [["20261225_235940_tp00001", "20261226_000000_tp00002"]],
        [["9-20261225235940", "10-20261226000000", "11-20261226000020"]],
        [["20261225_235940_1"], ["20261225_235940_2"], ["20261225_235940_3"]],
        [["1/20261225_235940"], ["2/20261226_000000"], ["3/20261226_000020"]],
        [["20261225_235940_1"], ["20261225_235941_2"], ["20261225_235943_3"]],
        [["a 2026-10-25 01.00.00 GMT+2", "a 2026-10-25 04.00.00 GMT+1"]],
        [
            ["20261225_235940_101", "20261226_000000_101"],
            ["20261225_235941_201", "20261226_000001_201"],
        ],
        [["0007_20261225_235940", "0008_20261226_000000"]],
        [["cam1"], ["cam2"], ["door_9", "door_10"]],
        [["cam1_0009", "cam1_0010"], ["cam2_0009"]],
        [["DCIM/100MEDIA/IMG_9999", "DCIM/101MEDIA/IMG_0001"]],
    ],
)
def test_cameras_are_told_apart_by_folder_or_name(tmp_path, cameras):
    entries = [Entry(tmp_path / f"{name}.mp4", key=name) for names in cameras for name in names]
    found = by_camera(entries[::-1]).values()
    assert [[entry.key for entry in files] for files in found] == cameras


@pytest.mark.parametrize(
    ("earlier", "later", "follows"),
    [
        ("03-04-2026 10.00.00", "03-04-2026 10.00.20", True),
        ("03-04-2026 10.00.00", "03-04-2026 15.00.00", False),
        ("04-12-2026 23.59.40", "04-13-2026 00.00.00", True),
        ("04-12-2026 23.00.00", "04-13-2026 00.00.00", False),
        ("A261231_235940", "A270101_000001", True),
        ("1798239540", "1798239560", True),
        ("1798239540", "1798243140", False),
        ("20261225_cam_123456", "20261225_cam_223457", True),
    ],
)
def test_a_gap_shows_though_the_date_is_unsure(tmp_path, earlier, later, follows):
    first, second = (stated_clock(Entry(tmp_path / f"{e}.mp4"), VIDEO) for e in (earlier, later))
    assert follows_on(first, 20, second) == follows
