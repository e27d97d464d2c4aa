"""Columns in a pack, and lists that point into one."""

import shutil
from datetime import date

import numpy as np
import pytest

import vidkit
from tests.clips.fakes import WHOLE_FRAME, numbers_in
from tests.sources.finding import entries_of
from vidkit.errors import SourceError, VidkitWarning
from vidkit.testing import numbered_video

QUIETLY = {"workers": 1, "progress": False}
HEADER = "path,start_seconds,end_seconds,label,caption\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Originals in `videos`, and a pack of a whole video and of two stretches of another."""
    folder = tmp_path_factory.mktemp("pointed")
    (folder / "videos/x").mkdir(parents=True)
    shutil.copy(numbered_video(folder / "videos/x/a.mp4", 120), folder / "videos/talk.mp4")
    rows = "x/a.mp4,,,0.5,one\ntalk.mp4,0,1,1,two\ntalk.mp4,1.5,3,2,three\nx/a.mp4,,,3,four\n"
    (folder / "all.csv").write_text(HEADER + rows)
    vidkit.pack(folder / "all.csv", folder / "all.pack", root=folder / "videos", **QUIETLY)
    return folder


def read(folder, root, text, **options):
    (folder / "val.csv").write_text(text)
    return vidkit.read_list(folder / "val.csv", root=folder / root, **options)


def test_each_row_keeps_its_columns_and_float_labels(folder):
    def described(entries):
        return repr([(each.labels, dict(each.columns)) for each in entries])

    originals = vidkit.read_list(folder / "all.csv", root=folder / "videos")
    assert described(entries_of(folder / "all.pack")) == described(originals)


def test_a_pack_stores_no_secrets_or_bytes(folder, tmp_path):
    columns = {
        "url": "https://me:hunter2@example.org/my clip.mp4?sig=hunter2",
        "caption": "See https://example.org/a?token=hunter2 for more. Why?",
        "nested": [{"link": "s3://key:hunter2@bucket/a", "bytes": b"hunter2"}],
        "signed": "a.mp4?sig=hunter2",
        "question": "Which is it?A=cat",
        "box": np.array([1, 2]),
        "day": date(2020, 1, 2),
    }
    vidkit.pack([vidkit.Entry(folder / "videos/talk.mp4", columns=columns)], tmp_path, **QUIETLY)
    assert not any(b"hunter2" in e.read_bytes() for e in tmp_path.rglob("*") if e.is_file())
    assert entries_of(tmp_path)[0].columns == {
        "url": "https://example.org/my clip.mp4",
        "caption": "See https://example.org/a for more. Why?",
        "nested": [{"link": "s3://bucket/a", "bytes": None}],
        "signed": "a.mp4",
        "question": "Which is it?A=cat",
        "box": [1, 2],
        "day": "2020-01-02",
    }


def test_a_list_gives_from_the_pack_what_it_gives_from_the_originals(folder):
    rows = "talk.mp4,1.5,3,b,new\nx/a,1,2,a,\ntalk.mp4,2,2.9,a,\n.\\x\\a.mp4,,,b,\n"
    rows += f"{folder}/videos/talk.mp4,0,1,b,\n"
    originals, packed = (read(folder, root, HEADER + rows) for root in ("videos", "all.pack"))
    settings = {"sampler": vidkit.sampler("tsn", train=True), "transform": WHOLE_FRAME}
    for original, entry in zip(originals, packed, strict=True):
        assert not entry.is_local
        assert (entry.labels, entry.columns) == (original.labels, original.columns)
        expected, found = (vidkit.sample_clips(each, **settings) for each in (original, entry))
        np.testing.assert_array_equal(found.indices, expected.indices)
        assert numbers_in(found.data) == numbers_in(expected.data)


def test_datasets_and_batches_take_a_pack_as_root(folder, tmp_path):
    (tmp_path / "val.txt").write_text("x/a.mp4 4 5\n")
    [entry] = entries_of(tmp_path / "val.txt", root=folder / "all.pack")
    assert (entry.key, entry.labels, entry.is_local) == ("x/a.mp4", (4, 5), False)
    done = vidkit.run_batch(
        "clips", tmp_path / "val.txt", tmp_path / "out", root=folder / "all.pack", **QUIETLY
    ).done
    assert [each.labels for each in done] == [(4, 5)]


def test_what_the_pack_lacks_is_named(folder):
    with pytest.warns(VidkitWarning, match=r"1 of 2 sources are missing: b\.mp4"):
        assert len(read(folder, "all.pack", "b.mp4\nx/a.mp4\n", missing="skip")) == 1
    for row in ("talk.mp4,0.5,2", "talk.mp4,,"):
        with pytest.raises(SourceError, match=r"line 2: .* holds only 0s-1s, 1\.5s-3s"):
            read(folder, "all.pack", HEADER + row)


def test_a_stretch_may_be_in_the_other_unit(folder, tmp_path):
    frames = "path,start_frame,frame_count\ntalk.mp4,"
    [entry] = read(folder, "all.pack", frames + "45,45")
    assert vidkit.open(entry)[[45, 89]].indices.tolist() == [45, 89]
    for outside in ("44,2", "89,2", "200,1"):
        with pytest.raises(SourceError, match="holds only 0s-1s"):
            read(folder, "all.pack", frames + outside)

    source = vidkit.Entry(folder / "videos/talk.mp4", frame_range=(30, 60))
    vidkit.pack([source], pack := tmp_path / "frames.pack", **QUIETLY)
    [entry] = read(folder, pack, HEADER + "talk.mp4,1,2")
    assert vidkit.open(entry).stretch == range(30, 60)
    [part] = pack.glob("talk.mp4@*")
    part.write_text("junk")
    [entry] = read(folder, pack, HEADER + "talk.mp4,1,2")
    with pytest.raises(SourceError, match="damaged"):
        vidkit.open(entry)


def test_a_time_that_a_list_has_rounded_finds_its_row(folder, tmp_path):
    source = vidkit.Entry(folder / "videos/talk.mp4", start_seconds=1 / 3, end_seconds=2 / 3)
    vidkit.pack([source], tmp_path, **QUIETLY)
    [entry] = read(folder, tmp_path, HEADER + f"talk.mp4,{1 / 3},{2 / 3}")
    assert vidkit.open(entry).stretch == range(10, 20)


def test_an_absolute_path_is_not_taken_for_another_that_ends_alike(folder):
    rows = f"{folder}/val/x/a.mp4,,,1,\n{folder}/videos/x/a.mp4,,,2,\n"
    with pytest.warns(VidkitWarning, match="1 of 2 sources are missing"):
        [entry] = read(folder, "all.pack", HEADER + rows, missing="skip")
    assert (entry.labels, entry.is_local) == ((2,), False)


def test_a_key_of_two_sources_is_refused(folder, tmp_path):
    for split in ("train", "val"):
        shutil.copytree(folder / "videos/x", tmp_path / split)
    vidkit.pack([tmp_path / "train", tmp_path / "val"], tmp_path / "p", **QUIETLY)
    with pytest.raises(SourceError, match=r"may be train/a\.mp4 or val/a\.mp4"):
        read(tmp_path, "p", "a.mp4\n")
    assert read(tmp_path, "p", "val/a.mp4\n")[0].address == str(tmp_path / "p/val/a.mp4")


def test_appending_keeps_a_sources_earlier_label(folder, tmp_path, inline):
    video = folder / "videos/talk.mp4"
    for label in (3.0, 2.5, 2.5):
        row = vidkit.Entry(video, labels=label, frame_range=(0, 3))
        vidkit.pack([row], tmp_path, append=True, **QUIETLY)
    assert [each.labels for each in entries_of(tmp_path)] == [(3.0,), (2.5,)]
    training = pytest.importorskip("vidkit.training")
    assert training.ClipDataset(tmp_path).classes == 0
