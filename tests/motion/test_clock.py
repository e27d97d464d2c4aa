"""Clock times and cameras, from names and metadata."""

import json
import os
import random
from datetime import datetime, timedelta

import av
import pytest

import vidkit
from tests.motion.footage import record, table
from tests.motion.test_bursts import photo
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
        "2026Y12M25D23H/58M00S60.mp4",
        "2026Y12M25D23H/E158M00S07.mp4",
        "2026-12-25T23_58_00-0800.mp4",
        "2026-12-25T22_58_00+00_00.mp4",
        "2026-12-25 23.58.00 GMT+5.30.mp4",
        "GMT20261225-225800_Recording.mp4",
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
        [["DCIM/100APPLE/IMG_0001"], ["DCIM/101CANON/IMG_0002"]],
        [["2026-12-25_1/IMG_0001"], ["2026-12-25_2/IMG_0002"]],
        [["20261225235940_20261226000000_1"], ["20261226000000_20261226000020_2"]],
        [["20261225_235940_cam_101"], ["20261226_000000_cam_102"]],
        [["20261225_235940_10.0.0.101"], ["20261226_000000_10.0.0.102"]],
        [["20261226_000000 [back]"], ["20261225_235940 [front]"]],
        [["20261225_235940_000123B"], ["20261226_000000_000124F"]],
        [["20261225_235940_30s", "20261226_000010_8s", "20261226_000018_30s"]],
        [[f"202612{day}_120{n}00_00{n}" for day in (25, 26) for n in (1, 2, 3)]],
        [[f"20261226_000{n}00_{3053 + n:06}" for n in range(10)]],
        [["2026-12-25_09-00-00-11-00-00", "2026-12-25_11-00-00-13-00-00"]],
        [["2026-12-25_0900-0930", "2026-12-25_0930-1000"]],
        [["20261225_235940_1234ab", "20261226_000000_77be02"]],
        [["M_20261225_235940_235959_6D28808_9F1", "M_20261226_000000_000019_6D28800_ABC"]],
        [["a 2026-11-01T01_59_54-0400", "a 2026-11-01T01_00_00-0500"]],
        [["20261025T015954+0100", "20261025T010000+0000"]],
        [["2026-12-25_10-00-00-0299", "2026-12-25_10-01-00-0300", "2026-12-25_10-02-00-0301"]],
        [[f"a {t} GMT+1 - {t} GMT+1" for t in ("12-25-2026, 9.59.00pm", "12-25-2026, 10.00.00pm")]],
        [
            ["R_20261225_120000_120100_6D28808_1A468F"],
            ["R_20261225_120020_120120_6D28808_20B17C"],
        ],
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


# How recorders name a file from `t` to `end`. `n` counts files, and `x` is any number.
STYLES = [
    "{camera}/RecM02_DST{t:%Y%m%d_%H%M%S}_{end:%H%M%S}_0_800_800_033C8{flag}0000_{x:X}",
    "{camera}/{t:%Y-%m-%d}/RecS07_{t:%Y%m%d_%H%M%S}_{end:%H%M%S}_{flag}_A714C0A000_{x:X}",
    "{camera}/{t:%YY%mM%dD%HH/%MM%SS}{length:02}",
    "{camera}/{t:%YY%mM%dD%HH}/E{flag}{t:%MM%SS}{length:02}",
    "{camera}/{t:%Y%m%d%H/%MM%SS}_{unix}",
    "{camera}/{unix}-{unix_end}",
    "{t:%Y-%m-%d}/{camera}/dav/{t:%H/%H.%M.%S}-{end:%H.%M.%S}[M][0@0][0]",
    "Gate ({camera}) - {t:%Y-%m-%d - %H.%M.%S}-0700",
    "{t:%Y%m%d_%H%M%S}_{camera}",
    "{t:%Y%m%d_%H%M%S}_{end:%H%M%S}_{camera}",
    "{t:%Y%m%d%H%M%S}_{end:%Y%m%d%H%M%S}_{camera}",
    "{t:%Y_%m%d_%H%M%S}_{n:06}{lens}",
    "{camera}_{t:%Y%m%d_%H%M%S}_{n:06}",
    "{camera}_{t:%Y%m%dT%H%M%S}_{x:08x}-abcd-4{n:03x}-8f00-{x:012x}",
]


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("take_turns", [False, True])
def test_two_cameras_are_each_one_recording_and_never_mix(tmp_path, style, take_turns):
    """Cameras that take turns make files which follow on as one camera's would."""
    for seed in range(10):
        rng, cameras = random.Random(seed), [[], []]
        first = datetime(2026, 12, 31, 23, 55) + timedelta(hours=rng.choice([0, 7]))
        starts = [first, first + timedelta(seconds=rng.randrange(30))]
        for n in range(24):
            which, length = n % 2, rng.randrange(20, 61)
            t = max(starts) if take_turns else starts[which]
            end = starts[which] = t + timedelta(seconds=length)
            name = style.format(
                **{"camera": ("1101", "1201")[which], "lens": "BF"[which], "n": 3040 + n},
                **{"t": t, "end": end, "length": length, "flag": rng.choice("017")},
                **{"unix": int(t.timestamp()), "unix_end": int(end.timestamp())},
                x=rng.randrange(0x10000, 0xFFFFFFF),
            )
            cameras[which].append(Entry(tmp_path / f"{name}.mp4"))
        assert list(by_camera(rng.sample(cameras[0] + cameras[1], 24)).values()) == cameras
        assert list(by_camera(cameras[0][:2]).values()) == [cameras[0][:2]]


# Through the job
# ---------------


def review(sources, out, *columns, name="sources.csv", **settings):
    job = {"name": "motion", **settings}
    assert vidkit.run_batch(job, sources, out, workers=1, progress=False).ok
    return [tuple(row[each] for each in columns) for row in table(out / name)]


def tagged(plain, path, tags):
    with (
        av.open(plain) as given,
        av.open(path, "w", options={"movflags": "use_metadata_tags"}) as made,
    ):
        made.metadata.update({"creation_time": "2026-05-28T01:22:26Z", **tags})
        stream = made.add_stream_from_template(given.streams.video[0])
        for packet in filter(lambda each: each.size, given.demux()):
            packet.stream = stream
            made.mux(packet)
    return path


def test_a_phone_s_tags_give_its_local_start(tmp_path, inline):
    apple, samsung = "com.apple.quicktime.creationdate", "com.samsung.android.utc_offset"
    phones = [
        ({apple: "2026-05-27T19:22:26-0600"}, "2026-05-27T19:22:26"),
        ({apple: "2026-01-02T03:04:05+0000"}, "2026-01-02T03:04:05"),
        ({apple: "never"}, "2026-05-28T10:22:26"),
        ({"com.android.version": "14"}, "2026-05-28T10:22:22"),
        ({"com.android.capture.fps": "10.0"}, "2026-05-28T10:22:22"),
        ({"com.android.version": "14", samsung: "-0330"}, "2026-05-27T21:52:22"),
    ]
    plain = record(tmp_path / "plain.mp4")
    files = [tagged(plain, tmp_path / f"{n}.mov", tags) for n, (tags, _) in enumerate(phones)]
    found = review(files, tmp_path / "out", "start_time", time_zone="Asia/Tokyo")
    assert found == [(f"{start}.000",) for _, start in phones]


def test_a_recording_runs_on_through_the_hour_that_comes_twice(tmp_path, inline):
    names = ["2026-11-01 01.59.56-0400.mp4", "2026-11-01 01.00.00-0500.mp4"]
    record(tmp_path / "night" / names[0], [(2.5, 5.5)])
    record(tmp_path / "night" / names[1], [(2.5, 5.5), (10, 12)], seconds=9, first=4)
    wanted = ("source", "start_time", "end_time")
    assert review(tmp_path / "night", tmp_path / "out", *wanted, name="events.csv", join=True) == [
        (names[0], "2026-11-01T01:59:58.500", "2026-11-01T01:00:01.500"),
        (names[1], "2026-11-01T01:00:06.000", "2026-11-01T01:00:08.000"),
    ]


def test_a_card_s_camera_is_named_after_its_first_folder(tmp_path, inline):
    for name in (
        "a/DCIM/100MEDIA/IMG_9999",
        "a/DCIM/101MEDIA/IMG_0001",
        "b/DCIM/103MEDIA/IMG_0001",
    ):
        record(tmp_path / f"cards/{name}.mp4", seconds=1)
    found = review(tmp_path / "cards", tmp_path / "out", "camera")
    assert found == [("a/DCIM/100MEDIA/IMG",)] * 2 + [("b/DCIM/103MEDIA/IMG",)]


@pytest.mark.parametrize("settings", [{}, {"burst_gap_seconds": 9000}, {"decoder": "images"}])
def test_photos_end_with_the_last_one(tmp_path, inline, settings):
    for name, minutes in (("IMG_0001.JPG", 14 * 60), ("IMG_0002.JPG", 16 * 60 + 10)):
        photo(tmp_path / "card" / name, minutes * 60)
    rows = review(tmp_path / "card", tmp_path / "out", "start_time", "end_time", **settings)
    assert (rows[0][0], rows[-1][1]) == ("2026-05-01T21:00:00.000", "2026-05-01T23:10:01.000")


@pytest.mark.parametrize("name", ["iphone_local_time", "android_end_time"])
def test_reported_phones(shared, name):
    [path] = (shared / "faults/reports" / name).glob("card/*")
    with vidkit.open(path) as video:
        start, _ = start_of(path, video.info.to_dict())
    expected = datetime.fromisoformat((path.parents[1] / "expected.txt").read_text())
    assert start == expected + timedelta(hours=2 * (name == "android_end_time"))  # UTC in Oslo


@pytest.mark.parametrize("name", ["clock_change_night", "reolink_hub_names", "yi_names"])
def test_reported_recorders(shared, tmp_path, inline, name):
    folder = shared / "faults/reports" / name
    rows = review(folder / "card", tmp_path, "source", "start_time", "camera", "follows", join=True)
    expected = json.loads((folder / "expected.json").read_text())
    assert [[row[0].split("/")[-1], row[1][:19]] for row in rows] == expected
    assert rows[1][2:] == (rows[0][2], rows[0][0])


def test_a_reported_card_is_sorted_whole(shared, tmp_path, inline):
    card = shared / "faults/reports/lone_photo/card"
    review(card, tmp_path, sort="copy")
    copies, files = (tmp_path / "by-verdict").rglob("DSCF*"), card.rglob("DSCF*")
    assert sorted(each.name for each in copies) == sorted(each.name for each in files)
