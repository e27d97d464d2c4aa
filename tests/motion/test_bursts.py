"""A camera's photos as sources: finding bursts, opening them and sorting them."""

import json
import pickle
import shutil
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

import vidkit
from tests.motion.footage import record, table
from tests.runner.moody import run_vidkit
from tests.workbench.cells import Notebook
from vidkit.errors import OverwriteError, VidkitWarning

DAWN = datetime(2026, 5, 1, 7)


def photo(path, seconds=None, *, size=(160, 120), model="A", subject_at=None):
    """A striped scene, taken that long after dawn. A subject is a dark box at that x."""
    pixels = np.full((size[1], size[0], 3), 130, np.uint8)
    pixels[:, ::8] = 160
    if subject_at is not None:
        pixels[50:90, subject_at : subject_at + 30] = 15
    exif = Image.Exif()
    if seconds is not None:
        exif[ExifTags.Base.Model] = model
        time = f"{DAWN + timedelta(seconds=seconds):%Y:%m:%d %H:%M:%S}"
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = time
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, "JPEG", exif=exif, comment=str(path))
    return path


def shoot(folder, times, first=1):
    return [photo(folder / f"IMG_{n:04}.JPG", time) for n, time in enumerate(times, first)]


def visit(folder, seconds, first):
    """A burst of six, in which a subject crosses."""
    for step, left in enumerate([None, 10, 40, 70, 100, None]):
        photo(folder / f"IMG_{first + step:04}.JPG", seconds + step, subject_at=left)


def run(sources, out, overwrite=False, **settings):
    job = {"name": "motion", **settings}
    return vidkit.run_batch(job, sources, out, workers=1, overwrite=overwrite, progress=False)


def entries(source, **settings):
    return Notebook("motion", source=str(source), **settings).panel.settings.entries()


def photos_of(entry):
    with vidkit.open(entry) as video:
        return [path.name for path in video.reader.files]


def numbers(source, **settings):
    """The numbers of each burst's photos."""
    return [[int(name[4:8]) for name in photos_of(each)] for each in entries(source, **settings)]


def files_in(folder):
    files = (each for each in folder.rglob("*") if each.is_file() or each.is_symlink())
    return sorted(path.relative_to(folder).as_posix() for path in files)


def verdicts(out):
    return {row["source"]: row["verdict"] for row in table(out / "sources.csv")}


@pytest.fixture
def card(tmp_path):
    return tmp_path / "card"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "review"


# Finding bursts
# --------------


def test_a_pause_or_a_step_back_in_time_starts_a_burst(card):
    shoot(card, [0, 0, 5, 11, 12, 600, 599, 600])
    assert numbers(card) == [[1, 2, 3], [4, 5], [6], [7, 8]]
    assert numbers(card, burst_gap_seconds=6) == [[1, 2, 3, 4, 5], [6], [7, 8]]
    assert numbers(card, burst_gap_seconds=0) == [[1, 2], [3], [4], [5], [6], [7], [8]]


def test_another_size_or_camera_starts_a_burst_and_is_no_neighbour(card):
    shoot(card, [0, 1])
    photo(card / "IMG_0003.JPG", 2, size=(80, 60))
    photo(card / "IMG_0004.JPG", 3)
    photo(card / "IMG_0005.JPG", 4, model="B")
    assert numbers(card) == [[1, 2], [3], [4], [5]]
    nearby = [[place.name for place in each.place.neighbours()] for each in entries(card)]
    assert nearby == [["IMG_0004.JPG"], [], ["IMG_0001.JPG"], []]


def test_every_timed_photo_is_in_a_burst(card):
    record(card / "100MEDIA/IMG_0003.MP4")
    photo(card / "100MEDIA/IMG_0001.jpeg", 0)
    photo(card / "100MEDIA/IMG_0002.JPG", 1)
    photo(card / "100MEDIA/IMG_0003.jpg", 60)
    photo(card / "101MEDIA/fox.JPEG", 120)
    first, *others = entries(card)
    assert photos_of(first) == ["IMG_0001.jpeg", "IMG_0002.JPG"]
    keys = {"100MEDIA/IMG_0003.MP4", "100MEDIA/IMG_0003.jpg", "101MEDIA/fox.JPEG"}
    assert {each.key for each in others} == keys


@pytest.mark.parametrize("pattern", ["*/*.JPG", "*/*", "*", "**"])
def test_a_glob_gives_the_bursts_of_its_folder(card, pattern):
    shoot(card / "100MEDIA", [0, 1, 60])
    assert numbers(card / pattern) == [[1, 2], [3]]


def test_named_photos_are_split_in_any_order(card, out):
    files = shoot(card, [0, 1, 60, 61])
    summary = run([files[2], files[1], files[0], files[1], card / "IMG_0009.JPG"], out)
    assert [each.name for each in summary.done] == ["IMG_0001.JPG", "IMG_0003.JPG"]
    assert [(each.name, each.status) for each in summary.failed] == [("IMG_0009.JPG", "missing")]
    assert [vidkit.load_result(each).info.frame_count for each in summary.outputs] == [2, 1]


def test_a_damaged_photo_stays_in_its_burst_as_a_lost_frame(card):
    shoot(card, [0, 1, 2, 60])[1].write_bytes(b"\0" * 100)
    assert numbers(card) == [[1, 2, 3], [4]]
    with vidkit.open(entries(card)[0]) as video, pytest.warns(VidkitWarning, match="Frame 1"):
        assert [int(frame.indices) for frame in video.stream(min_size=(40, 30))] == [0, 2]


def test_photos_without_times_are_one_source_for_each_folder(card):
    shoot(card / "frames", [None] * 3)
    shoot(card / "mixed", [0, None, 1, None])
    for folder, picture in (("lone", "IMG_0001.JPG"), ("covered", "a.jpg")):
        record(card / folder / "a.mp4")
        photo(card / folder / picture)
    photo(card / "cover.jpg")
    found = {each.key: each for each in entries(card)}
    assert set(found) == {
        *("covered/a.mp4", "frames", "lone/IMG_0001.JPG", "lone/a.mp4"),
        *("mixed/IMG_0001.JPG", "mixed/IMG_0002.JPG"),
    }
    assert photos_of(found["mixed/IMG_0001.JPG"]) == ["IMG_0001.JPG", "IMG_0003.JPG"]
    assert photos_of(found["mixed/IMG_0002.JPG"]) == ["IMG_0002.JPG", "IMG_0004.JPG"]
    assert [each.key for each in entries(card / "frames/**")] == ["IMG_0001.JPG"]


def test_one_photo_among_frames_does_not_make_them_a_camera_s(card):
    photo(card / "0.jpg", 0)
    for number in range(1, 4):
        Image.new("RGB", (160, 120)).save(card / f"{number}.png")
    assert [each.key for each in entries(card)] == ["card"]


def test_only_the_motion_job_splits_a_folder(card, out):
    shoot(card, [0, 1, 60])
    assert vidkit.detect_motion(card).info.frame_count == 3
    assert [each.key for each in entries(card, decoder="images")] == ["card"]
    summary = vidkit.run_batch("clips", card, out, workers=1, progress=False)
    assert [each.name for each in summary.done] == ["card"]


def test_the_command_and_a_notebook_split_alike(card, out):
    shoot(card, [0, 1, 60, 70])
    done = run_vidkit("motion", card, "--out", out, "--burst-gap-seconds", "10")
    assert done.returncode == 0, done.stderr
    assert list(verdicts(out)) == ["IMG_0001.JPG", "IMG_0003.JPG"]
    parameters = {"source": str(card), "output_dir": f"{out}-2", "burst_gap_seconds": 10}
    summary = Notebook("motion", **parameters).panel.run()
    assert [each.name for each in summary.done] == ["IMG_0001.JPG", "IMG_0003.JPG"]


# Opening bursts
# --------------


@pytest.mark.parametrize(
    ("times", "seconds", "duration"),
    [([9], [0], 1), ([9, 9], [0, 0.5], 1), ([9, 10, 11], [0, 1, 2], 3)],
)
def test_a_burst_is_timed_from_its_first_photo(card, times, seconds, duration):
    shoot(card, [0, *times])
    info = vidkit.open(entries(card)[1]).info
    assert (info.seconds.tolist(), info.duration_seconds) == (seconds, duration)
    assert info.header["start_time"] == "2026-05-01T07:00:09"


def test_neighbours_are_three_bursts_each_way_and_the_nearest_comes_first(card):
    shoot(card / "DCIM/100MEDIA", [0, 100, 200, 201, 390, 400])
    shoot(card / "DCIM/101MEDIA", [420, 900, 1000, 1100], first=7)
    shoot(card / "another", [401])
    [burst] = [each for each in entries(card) if each.name == "IMG_0006.JPG"]
    nearby = pickle.loads(pickle.dumps(burst)).place.neighbours()
    names = [photos_of(vidkit.Entry(place)) for place in nearby]
    assert [[int(name[4:8]) for name in each] for each in names] == [
        *([5], [7], [3, 4], [2], [8], [9])
    ]
    assert not any(place.neighbours() for place in nearby)


def test_a_time_lapse_gives_small_bursts_of_one_photo(card):
    shoot(card, range(0, 300 * 60, 60))
    bursts = entries(card)
    assert len(bursts) == 300
    assert len(pickle.dumps(bursts[150])) < 1000


def test_a_gap_in_the_numbers_is_damage_only_without_times(card):
    for number in (1, 2, 3, 4, 5, 10006):
        photo(card / f"timed/{number:08}.JPG", number % 10)
        photo(card / f"untimed/{number:08}.JPG")
    assert vidkit.open(card / "timed").info.damage == ()
    with pytest.warns(VidkitWarning, match="missing between 00000005.JPG and 00010006.JPG"):
        vidkit.open(card / "untimed")


@pytest.mark.parametrize("orientation", [1, 6])
def test_photos_are_decoded_reduced_and_upright(card, orientation):
    ramp = np.linspace(0, 255, 1001 * 603).reshape(603, 1001).astype(np.uint8)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    card.mkdir()
    Image.fromarray(np.rot90(ramp, int(orientation == 6))).save(card / "1.jpg", exif=exif)
    Image.fromarray(ramp[::3, ::3]).save(card / "2.jpg")
    with vidkit.open(card) as video:
        assert (video.info.width, video.info.height) == (1001, 603)
        frames = [frame.pixels for frame in video.stream(min_size=(200, 100))]
        assert next(video.stream(min_size=(600, 100))).shape == (603, 1001, 3)
    expected = np.asarray(Image.fromarray(ramp).resize((251, 151)), float)
    assert [np.abs(each[..., 0] - expected).max() < 4 for each in frames] == [True, True]


# Verdicts
# --------


def test_an_animal_that_keeps_still_through_a_burst_is_found_from_the_others(card, out):
    for number in range(15):
        burst, step = divmod(number, 3)
        photo(
            card / f"IMG_{number:04}.JPG", 600 * burst + step, subject_at=60 if burst == 2 else None
        )
    run(card, out)
    assert [name for name, each in verdicts(out).items() if each != "empty"] == ["IMG_0006.JPG"]
    assert len(verdicts(out)) == 5


def test_a_single_photo_is_doubtful_alone_and_empty_among_like_ones(card, out):
    shoot(card, [0])
    run(card, out)
    [row] = table(out / "sources.csv")
    assert (row["verdict"], "no photo like it" in row["reason"]) == ("doubtful", True)
    shoot(card, [600, 1200, 1800], first=2)
    photo(card / "IMG_0005.JPG", 2400, subject_at=60)
    run(card, out)
    assert [each == "empty" for each in verdicts(out).values()] == [True] * 4 + [False]


@pytest.mark.parametrize("padding", [2, 30, 900])
def test_padding_never_reaches_another_burst(card, padding):
    shoot(card, [0, 1, 2])
    visit(card, 20, first=4)
    shoot(card, [600, 601], first=10)
    [event] = vidkit.detect_motion(card, padding_seconds=padding).events
    assert (event.start_frame, event.end_frame) == (3, 8)
    assert (event.start_seconds, event.end_seconds) == (20, 26)


def test_results_name_photos(card, out):
    visit(card, 0, first=1)
    names = tuple(f"IMG_{number:04}.JPG" for number in range(2, 6))
    motion = vidkit.load_result(run(card, out).outputs[0])
    assert [event.photos for event in motion.events] == [names]
    assert motion.reason == "1 event, in IMG_0002.JPG."
    assert "IMG_0002.JPG to IMG_0005.JPG" in motion.summary()
    assert [row["photos"] for row in table(out / "events.csv")] == [";".join(names)]


# Runs
# ----


def test_a_card_that_gains_photos_costs_only_those_and_their_neighbours(card, out):
    shoot(card, range(0, 360, 60))
    first = run(card, out).outputs[0]
    assert vidkit.load_result(first).source.address == str(card / "IMG_0001.JPG")
    moved = card.rename(card.with_name("moved"))
    assert not run(moved, out).done
    shoot(moved, [400, 401], first=7)
    assert [int(each.name[4:8]) for each in run(moved, out).done] == [4, 5, 6, 7]


def test_two_cards_with_the_same_names_are_kept_apart(tmp_path, out):
    cards = [tmp_path / "north", tmp_path / "south"]
    for each in cards:
        shoot(each / "DCIM/100MEDIA", [0])
    run(cards, out, sort="copy")
    names = [each.partition("/")[2] for each in files_in(out / "by-verdict")]
    assert names == [f"{each.name}/DCIM/100MEDIA/IMG_0001.JPG" for each in cards]
    run(cards[0], tmp_path / "one")
    with pytest.raises(OverwriteError, match="would replace it"):
        run(cards[1], tmp_path / "one")


def test_bursts_are_one_camera_on_their_own_clock_and_never_joined(card, out):
    photo(card / "cam_20200101_000000.jpg", 2)
    photo(card / "fox.jpg", 0)
    photo(card / "hare.jpg", 4)
    for name in ("IMG_1.mp4", "IMG_2.mp4"):
        record(card / name)
    run(card, out, join=True, burst_gap_seconds=1, start_time="2026-12-25T23:58:00")
    wanted = ("source", "camera", "follows", "start_time", "time_from")
    assert [[row[name] for name in wanted] for row in table(out / "sources.csv")] == [
        ["IMG_1.mp4", "IMG", "", "2026-12-25T23:58:00.000", "option"],
        ["IMG_2.mp4", "IMG", "IMG_1.mp4", "2026-12-25T23:58:04.000", "previous file"],
        ["fox.jpg", "photos", "", "2026-05-01T07:00:00.000", "exif"],
        ["cam_20200101_000000.jpg", "photos", "", "2026-05-01T07:00:02.000", "exif"],
        ["hare.jpg", "photos", "", "2026-05-01T07:00:04.000", "exif"],
    ]


@pytest.mark.parametrize("setting", ["event_clips", "review_clips"])
def test_a_burst_s_event_has_a_clip_and_is_in_the_reel(card, out, setting):
    visit(card, 0, first=1)
    visit(card, 600, first=7)
    assert run(card, out, reel=True, **{setting: True}).ok
    events = table(out / "events.csv")
    assert [each["source"] for each in events] == ["IMG_0001.JPG", "IMG_0007.JPG"]
    lengths = [vidkit.open(out / each["clip"]).info.duration_seconds for each in events]
    assert all(2 <= each <= 3 for each in lengths)
    assert vidkit.open(out / "all-events.mp4").info.duration_seconds == pytest.approx(sum(lengths))


# Sorting
# -------


def test_every_photo_is_sorted_under_its_own_name(card, out):
    folder = card / "DCIM/100MEDIA"
    shoot(folder, [0, 1, 2])
    visit(folder, 600, first=4)
    record(folder / "IMG_0004.AVI")
    for name in ("IMG_0005.CR2", "IMG_0005.JPG.xmp"):
        (folder / name).write_text("goes with the photo")
    record(card / "DCIM/101MEDIA/IMG_0002.AVI")
    photo(card / "DCIM/101MEDIA/IMG_0001.JPG")
    assert run(card, out, sort="copy").ok
    copies = files_in(out / "by-verdict")
    assert sorted(each.partition("/")[2] for each in copies) == files_in(card)
    assert [Path(each).name for each in copies if each.startswith("motion/")] == [
        *("IMG_0004.JPG", "IMG_0005.CR2", "IMG_0005.JPG", "IMG_0005.JPG.xmp"),
        *("IMG_0006.JPG", "IMG_0007.JPG", "IMG_0008.JPG", "IMG_0009.JPG"),
    ]


def test_a_photo_follows_the_burst_that_it_joins(card, out):
    shoot(card, [0, 1, 2])
    visit(card, 10, first=5)
    names = files_in(card)
    run(card, out, sort="copy")
    assert files_in(out / "by-verdict/motion") == names[3:]
    run(card, out, overwrite=True, burst_gap_seconds=60)
    assert files_in(out / "by-verdict") == [f"motion/{name}" for name in names]
    run(card, out, overwrite=True)
    assert files_in(out / "by-verdict/motion") == names[3:]
    shoot(card, [6], first=4)
    run(card, out, sort="copy")
    assert files_in(out / "by-verdict") == [f"motion/{name}" for name in files_in(card)]


@pytest.mark.parametrize("how", ["copy", "link"])
@pytest.mark.parametrize("has_moved", [False, True])
@pytest.mark.parametrize("source_name", ["loose-photos", "card"])
def test_copies_under_an_earlier_name_follow_their_burst(card, out, how, has_moved, source_name):
    visit(card, 0, first=1)
    names, gone = files_in(card), photo(card / "IMG_0099.JPG", 900)
    (out / ".vidkit-batch").mkdir(parents=True)
    (out / "by-verdict/empty" / source_name).mkdir(parents=True)
    with (out / ".vidkit-batch/review.jsonl").open("w") as notes:
        for file in card.iterdir():
            source, status = f"{source_name}/{file.name}", file.stat()
            copy = out / "by-verdict/empty" / source
            copy.symlink_to(file) if how == "link" else shutil.copy(file, copy)
            note = {"format_version": 1, "name": f"by-verdict/empty/{source}", "source": source}
            note["made_from"] = f"{how} {status.st_size}:{status.st_mtime_ns} {file}"
            print(json.dumps(note | {"size_bytes": copy.lstat().st_size}), file=notes)
    gone.unlink()
    card = card.rename(card.with_name("moved")) if has_moved else card

    assert run(card, out).ok
    kept = f"empty/{source_name}/IMG_0099.JPG"
    assert files_in(out / "by-verdict") == [kept, *(f"motion/{name}" for name in names)]
    for name in names:
        copy = out / "by-verdict/motion" / name
        assert (copy.read_bytes(), copy.is_symlink()) == ((card / name).read_bytes(), how == "link")


def test_an_event_ends_with_its_last_photo_and_not_at_the_next(card):
    for number, (seconds, left) in enumerate([(0, None), (1, 10), (2, 60), (40, None), (41, None)]):
        photo(card / f"IMG_{number:04}.JPG", seconds, subject_at=left)
    [event] = vidkit.detect_motion(card, burst_gap_seconds=60).events
    assert (event.start_seconds, event.end_seconds) == (1, 3)
