"""One result over all the sources of a run."""

import shutil
import subprocess
import sys
from pathlib import Path

import av
import pytest
from PIL import Image

import vidkit
from tests.motion import clips
from tests.motion.footage import record, table
from vidkit.errors import VidkitWarning


def run(sources, out, overwrite=False, **settings):
    job = {"name": "motion", **settings}
    return vidkit.run_batch(job, sources, out, workers=1, overwrite=overwrite, progress=False)


def files_in(folder):
    files = filter(Path.is_file, folder.rglob("*"))
    return sorted(path.relative_to(folder).as_posix() for path in files)


def column(path, *names):
    return [tuple(row[name] for name in names) for row in table(path)]


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    """A card with a visit, a quiet file and a broken one, and its review inside it."""
    card = tmp_path_factory.mktemp("scanned") / "card"
    record(card / "=a.mp4", [(1, 3)])
    record(card / "b.mp4")
    (card / "c.mp4").write_text("broken")
    run(card, card / "out")
    return card


@pytest.fixture
def card(scanned, tmp_path):
    return shutil.copytree(scanned, tmp_path / "card")


def test_the_tables_list_every_source_and_keep_text_as_text(scanned):
    out = scanned / "out"
    verdicts = [("'=a.mp4", "motion"), ("b.mp4", "empty"), ("c.mp4", "failed")]
    assert sorted(column(out / "sources.csv", "source", "verdict")) == verdicts
    [event] = table(out / "events.csv")
    assert [event[name] for name in ("source", "start_time", "time_from")] == ["'=a.mp4", "", ""]
    assert [float(event[f"{end}_seconds"]) for end in ("start", "end")] == [1, 3]
    assert (out / "=a.mp4.motion/events.csv").is_file()
    assert not list(out.rglob("*.mp4"))


def test_a_joined_night_has_clock_times_and_one_clip_an_event(tmp_path):
    night, out = tmp_path / "night", tmp_path / "out"
    for first, name in [(0, "20261225_235956"), (4, "20261226_000000")]:
        record(night / f"ch1_{name}.mp4", [(2.5, 5.5)], first=first)
    record(night / "ch2_20261225_235950.mp4", [(1, 3)])
    run(night, out, join=True, event_clips=True)
    first_night = [
        ("ch2", "2026-12-25T23:59:51.000", "2026-12-25T23:59:53.000", "name"),
        ("ch1", "2026-12-25T23:59:58.500", "2026-12-26T00:00:01.500", "name"),
    ]
    assert (
        column(out / "events.csv", "camera", "start_time", "end_time", "time_from") == first_night
    )
    reason = "An event runs on into it from ch1_20261225_235956.mp4."
    assert column(out / "sources.csv", "verdict", "events", "reason")[1] == ("motion", "0", reason)
    cut = [out / row["clip"] for row in table(out / "events.csv")]
    assert sorted(cut) == sorted(out.rglob("*.mp4"))
    assert vidkit.open(cut[1]).info.duration_seconds == pytest.approx(3, abs=0.31)

    record(night / "ch1_20261226_230000.mp4", [(1, 3)])
    cut_at = cut[1].stat().st_mtime_ns
    summary = run(night, out, join=True, event_clips=True, reel=True)
    assert [each.name for each in summary.done] == ["ch1_20261226_230000.mp4"]
    starts = [start for (start,) in column(out / "events.csv", "start_time")]
    assert starts == [first_night[0][1], first_night[1][1], "2026-12-26T23:00:01.000"]
    assert cut[1].stat().st_mtime_ns == cut_at
    assert vidkit.open(out / "all-events.mp4").info.duration_seconds == pytest.approx(7, abs=0.01)

    # The option moves the first recording of each camera, and not what follows a gap.
    assert not run(night, out, join=True, event_clips=True, start_time="2020-01-01 12:00").done
    assert column(out / "sources.csv", "start_time", "time_from")[:3] == [
        ("2020-01-01T12:00:00.000", "option"),
        ("2020-01-01T12:00:04.000", "previous file"),
        ("2026-12-26T23:00:00.000", "name"),
    ]


def test_metadata_is_converted_to_the_zone_that_is_named(tmp_path):
    unsure = record(tmp_path / "04-03-2001 10.00.00.mp4", [(1, 3)])
    source = tmp_path / "03-04-2026 10.00.00.mp4"
    with av.open(unsure) as given, av.open(source, "w") as made:
        made.metadata["creation_time"] = "2026-07-01T22:30:00Z"
        stream = made.add_stream_from_template(given.streams.video[0])
        for packet in filter(lambda each: each.size, given.demux()):
            packet.stream = stream
            made.mux(packet)
    report = run([source, unsure], tmp_path / "out", time_zone="Asia/Tokyo").report
    times = column(tmp_path / "out/events.csv", "start_time", "time_from")
    assert times == [("2026-07-02T07:30:01.000", "metadata"), ("", "")]
    assert "No clock time for 04-03-2001 10.00.00.mp4" in report.summary()


def test_the_command_prints_events_and_refuses_one_start_for_many_sources(card):
    (card / "c.mp4").unlink()
    command = [sys.executable, "-m", "vidkit", "motion", card, "--out", card / "out"]
    printed = subprocess.run(command, capture_output=True, text=True)
    assert (printed.returncode, "2.0 s  =a.mp4 at 0:01.00" in printed.stdout) == (0, True)
    command += ["--start-time", "2026-12-25T23:58"]
    printed = subprocess.run(command, capture_output=True, text=True)
    assert (printed.returncode, "was not used" in printed.stdout) == (1, True)
    assert column(card / "out/events.csv", "start_time") == [("",)]


@pytest.mark.parametrize("overwrite", [False, True])
def test_the_user_s_own_page_and_tables_are_kept(card, overwrite):
    paths = [card / "out" / name for name in ("index.html", "events.csv", "sources.csv")]
    for path in paths:
        path.write_text("mine")
    with pytest.warns(VidkitWarning, match="is kept"):
        report = run(card / "b.mp4", card / "out", overwrite).report
    assert [path.read_text() for path in paths] == ["mine"] * 3
    assert "index.html" not in report.summary()


def test_clips_are_added_without_a_scan_and_go_with_their_event(card):
    (card / "c.mp4").unlink()
    (card / "out/all-events.mp4").write_text("mine")
    summary = run(card, card / "out", review_clips=True, reel=True)
    assert not summary.done
    assert "all-events.mp4 is not as vidkit wrote it" in summary.report.summary()
    assert (card / "out/all-events.mp4").read_text() == "mine"
    [(clip,)] = column(card / "out/events.csv", "clip")
    assert len(vidkit.open(card / "out" / clip)) >= 20
    run(card, card / "out", overwrite=True, min_object_percent=90)
    assert not (card / "out/event-clips").exists()


def test_a_reel_of_other_events_is_kept_and_told_of(card):
    (card / "c.mp4").unlink()
    out = card / "out"
    run(card, out, reel=True)
    assert "an earlier run, not these" not in run(card, out).report.summary()
    assert "all-events.mp4" in (out / "index.html").read_text()
    (card / "=a.mp4").unlink()
    assert "all-events.mp4 shows the events of an earlier run" in run(card, out).report.summary()
    assert "all-events.mp4" not in (out / "index.html").read_text()
    assert (out / "all-events.mp4").is_file()


@pytest.mark.parametrize("how", ["copy", "link"])
def test_sorted_copies_follow_their_verdict(card, how):
    folder = card / "by-verdict"
    shutil.copytree(card / "out", card, dirs_exist_ok=True)
    shutil.rmtree(card / "out")
    run(card, card, sort=how)
    assert files_in(folder) == ["empty/b.mp4", "failed/c.mp4", "motion/=a.mp4"]
    assert (folder / "empty/b.mp4").read_bytes() == (card / "b.mp4").read_bytes()
    assert (folder / "empty/b.mp4").samefile(card / "b.mp4") == (how == "link")

    (folder / "motion/notes.txt").write_text("mine")
    summary = run(card, card, overwrite=True, min_object_percent=90)
    assert [each.name for each in summary.done] == ["=a.mp4", "b.mp4"]
    verdict = summary.done[0].facts["verdict"]
    expected = [f"{verdict}/=a.mp4", "empty/b.mp4", "failed/c.mp4", "motion/notes.txt"]
    assert files_in(folder) == sorted(expected)
    assert all((card / name).is_file() for name in ("=a.mp4", "b.mp4", "c.mp4"))


def test_the_only_copy_of_a_source_is_never_removed(card):
    folder = card / "out/by-verdict"
    (card / "c.mp4").unlink()
    run(card, card / "out", sort="copy")
    quiet = (card / "b.mp4").read_bytes()
    (card / "=a.mp4").replace(card / "b.mp4")  # The card was wiped, and used again.
    run(card, card / "out", sort="copy")
    assert files_in(folder) == ["motion/=a.mp4", "motion/b.mp4", "replaced/1/b.mp4"]
    assert (folder / "replaced/1/b.mp4").read_bytes() == quiet

    run(folder / "motion", card / "out", sort="copy", overwrite=True, min_object_percent=90)
    assert files_in(folder) == ["motion/=a.mp4", "motion/b.mp4", "replaced/1/b.mp4"]


def test_a_file_in_the_way_of_a_copy_is_kept_and_told_of(card):
    (card / "c.mp4").unlink()
    (mine := card / "out/by-verdict/empty/b.mp4").parent.mkdir(parents=True)
    mine.write_text("mine")
    report = run(card, card / "out", sort="copy").report
    assert (mine.read_text(), bool(report.errors())) == ("mine", True)
    assert "b.mp4 was not sorted into empty" in report.summary()


def test_date_order_gives_times_without_a_scan(tmp_path):
    night, out = tmp_path / "night", tmp_path / "out"
    for first, name in [(0, "010203_235956"), (4, "010204_000000"), (4, "010204_050000")]:
        record(night / f"{name}.mp4", [(2.5, 5.5)], first=first)
    settings = {"join": True, "review_clips": False}
    assert "date_order" in run(night, out, **settings).report.summary()
    assert column(out / "sources.csv", "follows") == [("",), ("010203_235956.mp4",), ("",)]
    assert not run(night, out, date_order="ymd", **settings).done
    times = ("2001-02-03T23:59:58.500", "2001-02-04T00:00:01.500")
    assert column(out / "events.csv", "start_time", "end_time")[0] == times


def test_bursts_of_photos_are_separate_visits(tmp_path):
    clip = clips.Clip(2)
    for index in range(18):
        (hour, second), frame, exif = divmod(index, 3), clip.scene.copy(), Image.Exif()
        if hour in (3, 4):
            clip.animal(90, -50)(frame, 60 * hour + 30 * second - 100, 150)
        exif.get_ifd(0x8769)[0x9003] = f"2026:05:01 {hour:02}:00:{second:02}"
        Image.fromarray(frame.astype("uint8")).save(tmp_path / f"IMG_{index:04}.JPG", exif=exif)
    motion = vidkit.detect_motion(tmp_path)
    times = [(f"{e.start_time:%X}", f"{e.end_time:%X}") for e in motion.events]
    assert times == [("03:00:00", "03:00:03"), ("04:00:00", "04:00:03")]
    assert vidkit.load_result(motion.save(tmp_path / "saved.motion")).events == motion.events
