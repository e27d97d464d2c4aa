"""`vidkit cut`, checked with OpenCV and with PyAV told to ignore edit lists."""

import csv
import shutil

import av
import numpy as np
import pytest

import vidkit
from tests.cut.test_cutter import frames_of
from tests.decoders import sounding
from vidkit import Entry
from vidkit.lists.write import write_list
from vidkit.testing import numbered_video, read_number

pytestmark = pytest.mark.usefixtures("inline")


def cut(sources, out, **how):
    return vidkit.run_batch("cut", sources, out, progress=False, **how)


def every_stored_number(path):
    with av.open(path, options={"ignore_editlist": "1"}) as file:
        return [read_number(frame.to_ndarray(format="rgb24")) for frame in file.decode(video=0)]


@pytest.mark.parametrize(
    ("name", "encoding", "copied"),
    [
        ("a.mp4", {}, [(30, 60), (90, 120)]),
        ("a.mkv", {"options": {"bf": "0"}}, [(30, 60), (90, 120), (0, 1)]),
        ("a.ts", {"options": {"x264-params": "open-gop=1"}}, []),
        ("a.avi", {"codec": "mpeg4"}, []),
    ],
)
def test_a_clip_holds_its_frames_and_no_other(tmp_path, name, encoding, copied):
    source = numbered_video(tmp_path / name, **encoding)
    drawn = np.sort(np.random.default_rng(0).choice(121, (3, 2), replace=False)).tolist()
    stretches = [(30, 60), (90, 120), (0, 1), (31, 60), (30, 58), (119, 120), *map(tuple, drawn)]
    summary = cut([Entry(source, frame_range=each) for each in stretches], tmp_path / "out")
    clips = vidkit.read_list(tmp_path / "out/clips.csv")
    for clip, stretch in zip(clips, stretches, strict=True):
        assert every_stored_number(clip.path) == list(range(*stretch))
        assert len(frames_of(clip.path)) == len(range(*stretch))
    for record in summary.records:
        if (stretch := tuple(record.facts["frames"])) in copied:
            found = vidkit.open(tmp_path / "out" / record.output)[:].pixels
            np.testing.assert_array_equal(found, vidkit.open(source)[slice(*stretch)].pixels)


def test_uneven_times_are_kept(tmp_path):
    times = [0, 0.1, 0.2, 1, 1.5, 1.6, 4, 4.1]
    source = numbered_video(tmp_path / "a.mp4", 8, seconds=times)
    cut(Entry(source, start_seconds=0.2, end_seconds=4), tmp_path / "out")
    info = vidkit.open(vidkit.read_list(tmp_path / "out/clips.csv")[0]).info
    assert [*info.seconds, info.duration_seconds] == pytest.approx(
        [0, 0.8, 1.3, 1.4, 3.8], abs=1e-3
    )


@pytest.mark.parametrize("first", [10, 13])
def test_the_sound_is_that_of_the_frames(tmp_path, first):
    tune = sounding.tune(6, 16_000, 1)
    source = sounding.write(tmp_path / "a.mkv", "pcm_f32le", tune, 16_000)
    cut(Entry(source, frame_range=(first, 20)), tmp_path / "out")
    heard = sounding.from_the_start(vidkit.read_list(tmp_path / "out/clips.csv")[0].path)[0]
    wanted = tune[0, first * 3200 : 20 * 3200]
    assert 0 <= len(heard) - len(wanted) < 1024  # AAC ends on a whole block.
    assert np.corrcoef(heard[: len(wanted)], wanted)[0, 1] > 0.98


def test_the_list_has_labels_and_columns_moves_and_leaves_out_what_failed(tmp_path, numbered):
    shutil.copy(numbered, tmp_path / "a.mp4")
    (tmp_path / "junk.mp4").write_text("junk")
    rows = [
        "a.mp4,run,1,1.5,=ann",
        "junk.mp4,run,0,1,bo",
        "a.mp4,sit,99,100,cy",
        "a.mp4,sit,2,3,di",
    ]
    header = "path,label,start_seconds,end_seconds,person"
    (tmp_path / "list.csv").write_text("\n".join([header, *rows]))
    summary = cut(tmp_path / "list.csv", tmp_path / "out")
    assert [record.status for record in summary.records].count("failed") == 2
    clips = vidkit.read_list((tmp_path / "out").rename(tmp_path / "moved") / "clips.csv")
    assert [(e.labels, e.columns["person"], len(vidkit.open(e).stretch)) for e in clips] == [
        (("run",), "=ann", 15),
        (("sit",), "di", 30),
    ]
    with (tmp_path / "moved/clips.csv").open() as file:
        first = next(csv.DictReader(file))
    assert (first["original"], first["original_start_frame"]) == ("a.mp4", "30")


def test_a_stretch_that_is_listed_twice_is_cut_once_and_keeps_both_labels(tmp_path, numbered):
    rows = [Entry(numbered, labels=each, frame_range=(0, 5)) for each in ("sit", "talk")]
    assert "lists 1 clip." in cut(rows, tmp_path).summary()
    clips = vidkit.read_list(tmp_path / "clips.csv")
    assert [each.labels for each in clips] == [("sit",), ("talk",)]
    assert [each.path for each in clips] == [*tmp_path.glob("*.mp4")] * 2


def test_clips_beside_their_sources_are_not_cut_again(tmp_path):
    numbered_video(tmp_path / "a.mp4", 5)
    numbered_video(tmp_path / "b.mkv", 5)
    assert len(cut(tmp_path, tmp_path).done) == 2
    numbered_video(tmp_path / "c.mp4", 5)
    again = cut(tmp_path, tmp_path)
    assert ([each.name for each in again.done], len(again.already_done)) == (["c.mp4"], 2)


def test_a_source_that_has_the_name_of_a_clip_is_not_written_over(tmp_path):
    numbered_video(tmp_path / "a.mkv", 5)
    mine = numbered_video(tmp_path / "a.mkv.mp4", 9).read_bytes()
    with pytest.raises(vidkit.errors.OptionError, match="destroy its own input"):
        cut(tmp_path, tmp_path)
    assert (tmp_path / "a.mkv.mp4").read_bytes() == mine


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_list_that_was_edited_or_is_the_users_own_is_not_lost(tmp_path, overwrite):
    source, listed = numbered_video(tmp_path / "a.mp4", 5), tmp_path / "out/clips.csv"
    cut(source, listed.parent)
    listed.write_text(edited := listed.read_text().replace("a.mp4.mp4,,", "a.mp4.mp4,fox,"))
    with pytest.warns(vidkit.errors.VidkitWarning, match="kept as clips.edited-1.csv"):
        cut(source, listed.parent, overwrite=overwrite)
    cut(source, listed.parent)
    assert [each.read_text() for each in listed.parent.glob("clips.edited*")] == [edited]
    listed.write_text("mine")
    with pytest.warns(vidkit.errors.VidkitWarning, match="is kept"):
        cut(source, listed.parent)
    assert listed.read_text() == "mine"


def test_a_shots_clip_has_one_name_whatever_else_is_in_the_list(tmp_path):
    (tmp_path / "raw/run").mkdir(parents=True)
    source = numbered_video(tmp_path / "raw/run/a.mp4", 9)
    for stop in (5, 3):
        shot = Entry(source, key=f"run/a.mp4@0-{stop}", frame_range=(0, stop))
        write_list(tmp_path / "shots.csv", [shot])
        cut(tmp_path / "shots.csv", tmp_path / "out")
    clips = sorted(each.name for each in (tmp_path / "out/run").iterdir())
    assert clips == ["a.mp4@0-3.mp4", "a.mp4@0-5.mp4"]
