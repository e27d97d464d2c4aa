import csv
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest

import vidkit
from tests.audit.footage import resized, take
from vidkit.errors import OptionError, SourceError, VidkitWarning
from vidkit.testing import write_video

pytestmark = pytest.mark.usefixtures("inline", "in_tmp")

EDITS = {
    "encoded": lambda frames: (frames, {"codec": "mpeg4"}),
    "resized": lambda frames: (resized(frames, 80, 48), {}),
    "trimmed": lambda frames: (frames[17:70], {}),
    "letterboxed": lambda frames: (np.pad(frames, ((0, 0), (23, 23), (0, 0), (0, 0))), {}),
    "pillarboxed": lambda frames: (np.pad(frames, ((0, 0), (0, 0), (40, 40), (0, 0))), {}),
    "brightened": lambda frames: ((frames * 1.1 + 25).clip(0, 255).astype(np.uint8), {}),
    "thinned": lambda frames: (frames[::3], {"fps": 10}),
    "faster": lambda frames: (frames, {"fps": 36}),
}


@pytest.fixture
def in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, frames, **how):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return write_video(path, frames, **how)


def audit(sources, out="out"):
    return vidkit.run_batch({"name": "audit", "peers": False}, sources, out, progress=False)


def table(name, out="out"):
    with Path(out, name).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def pairs():
    return {(row["source"], row["other_source"]) for row in table("duplicates.csv")}


def kept():
    return [entry.key for entry in vidkit.read_list("out/keep.csv")]


def test_edited_copies_are_found_and_other_takes_are_not():
    for seed, (name, edit) in enumerate(EDITS.items()):
        write(f"in/{name}-a.mp4", frames := take(seed))
        edited, how = edit(frames)
        write(f"in/{name}-b.mp4", edited, **how)
    report = audit("in").report
    assert pairs() == {(f"{name}-b.mp4", f"{name}-a.mp4") for name in EDITS}
    assert kept() == sorted(f"{name}-a.mp4" for name in EDITS)
    assert {file.problems for file in report} == {("duplicate",)}
    [trimmed] = report[-1:].duplicates
    assert trimmed["offset_seconds"] == pytest.approx(17 / 30, abs=0.05)
    assert len(list(Path("in").iterdir())) == 2 * len(EDITS)
    loaded = vidkit.load_result("out")
    assert (loaded.rows, loaded.duplicates) == (report.rows, report.duplicates)
    with pytest.raises(OptionError, match="whole audit"):
        loaded.save("keep.csv")


@pytest.mark.parametrize("clock", [False, True])
@pytest.mark.parametrize("codec", ["libx264", "mpeg4"])
def test_still_scenes_are_neither_frozen_nor_copies(clock, codec):
    for seed in range(3):
        write(f"in/{seed}.mp4", take(seed, 150, subjects=0, noise=3, clock=clock), codec=codec)
    assert [file.problems for file in audit("in").report] == [()] * 3


def test_black_and_frozen_sources_are_left_out_and_dark_ones_are_not():
    frames = take(0, 45)
    write("in/black.mp4", frames * 0)
    write("in/capped.mp4", np.random.default_rng(0).normal(14, 1.5, frames.shape).astype(np.uint8))
    write("in/dark.mp4", frames // 6)
    write("in/fades-in.mp4", [*frames[:30] * 0, *take(1, 15)])
    write("in/frozen.mp4", frames[[0] * 45], options={"g": "30"})
    write("in/one-frame.mp4", frames[:1])
    write("in/pauses.mp4", take(2, 45)[[*range(10), *[10] * 35]])
    found = {file.name: file.problems for file in audit("in").report.problems()}
    assert found == {"black.mp4": ("black",), "capped.mp4": ("black",), "frozen.mp4": ("frozen",)}
    assert kept() == ["dark.mp4", "fades-in.mp4", "one-frame.mp4", "pauses.mp4"]


def test_the_longest_is_kept_then_the_largest_then_the_first_that_is_usable():
    frames = take(0)
    write("a-short.mp4", resized(frames[:60], 256, 192))
    write("b-small.mp4", resized(frames, 64, 48))
    write("c.mp4", frames)
    shutil.copy("c.mp4", "d.mp4")
    data = bytearray(write("e-damaged.mp4", resized(frames, 256, 192)).read_bytes())
    data[len(data) * 4 // 5 : len(data) * 4 // 5 + 600] = bytes(600)
    Path("e-damaged.mp4").write_bytes(data)
    names = sorted(path.name for path in Path().glob("*.mp4"))
    for sources, best in [(names, "c"), (names[::-1], "d"), (names[:2], "b-small")]:
        batch = audit(sources)
        assert kept() == [f"{best}.mp4"]
        assert {name for pair in pairs() for name in pair} == set(sources)
    assert not batch.done
    audit(names[:1])
    assert (kept(), pairs()) == (names[:1], set())


def test_videos_that_share_only_a_part_are_all_kept():
    frames = take(0, 240)
    write("in/opening.mp4", frames[:40])
    write("in/one.mp4", frames[:120])
    write("in/other.mp4", [*frames[:40], *take(1, 80)])
    write("in/overlapping.mp4", frames[80:200])
    audit("in")
    assert pairs() == {("opening.mp4", "one.mp4"), ("opening.mp4", "other.mp4")}
    assert kept() == ["one.mp4", "other.mp4", "overlapping.mp4"]


def test_a_second_of_fast_movement_is_found_wherever_it_starts():
    frames = take(0, 120)[::3]
    write("in/whole.mp4", frames)
    for start in range(4):
        write(f"part-{start}.mp4", frames[start : start + 30])
        audit(["in", f"part-{start}.mp4"])
        assert kept() == ["whole.mp4"]


def test_many_copies_are_one_set():
    frames = take(0, 40)
    for kind in range(3):
        first = write(f"in/{kind}-0.mp4", frames, options={"crf": str(20 + 4 * kind)})
        for number in range(1, 14):
            shutil.copy(first, f"in/{kind}-{number}.mp4")
    assert len(audit("in").report.problems("duplicate")) == 42
    assert kept() == ["0-0.mp4"]
    assert sum(other == "0-0.mp4" for _, other in pairs()) == 41


def test_copies_across_top_folders_and_labels_are_told():
    write("data/train/cat/a.mp4", take(0))
    write("data/train/cat/b.mp4", take(0)[10:])
    write("data/val/dog/c.mp4", resized(take(0), 64, 48))
    report = audit("data").report
    told = {
        (row["source"], row["other_source"]): (row["groups_differ"], row["labels_differ"])
        for row in table("duplicates.csv")
    }
    assert told["train/cat/b.mp4", "train/cat/a.mp4"] == ("False", "False")
    assert told["val/dog/c.mp4", "train/cat/a.mp4"] == ("True", "True")
    [finding] = report["val/dog/c.mp4"].findings
    assert "Copies lie in train and val. Their labels differ: cat and dog." in finding.message
    assert "2 pairs of copies in different folders or lists" in report.headline()
    assert finding.picture().width > 400
    [entry] = vidkit.read_list("out/keep.csv")
    assert (entry.path, entry.labels) == (Path("data/train/cat/a.mp4").absolute(), ("cat",))


def test_copies_across_lists_are_told_and_rows_keep_their_cells():
    for name, seed in zip("abc", (0, 1, 0), strict=True):
        write(f"{name}.mp4", take(seed, 40))
    Path("train.csv").write_text("path,label,caption\na.mp4,1,one\na.mp4,1,two\nb.mp4,2,three\n")
    Path("val.txt").write_text("b.mp4 2\nc.mp4 1\ngone.mp4 1\n")
    audit(["train.csv", "val.txt"])
    told = [[row[e] for e in ("source", "group", "other_group")] for row in table("duplicates.csv")]
    assert told == [[name, "val.txt", "train.csv"] for name in ("b.mp4", "c.mp4")]
    rows = [(e.key, *e.labels, e.columns["caption"]) for e in vidkit.read_list("out/keep.csv")]
    assert rows == [("a.mp4", 1, "one"), ("a.mp4", 1, "two"), ("b.mp4", 2, "three")]


def test_each_shot_is_judged_on_its_own_frames(monkeypatch):
    shots = [take(0, 40), take(0, 40) * 0, take(1, 40), take(2, 1)[[0] * 40], take(0, 40)]
    film = write("film.mp4", np.concatenate(shots), options={"g": "40"})
    rows = [vidkit.Entry(film, frame_range=(start, start + 40)) for start in range(0, 200, 40)]
    decoded, stream = [], vidkit.Video.stream

    def counted(video, indices):
        decoded.extend(indices)
        return stream(video, indices)

    monkeypatch.setattr(vidkit.Video, "stream", counted)
    report = vidkit.audit([*rows, write("clip.mp4", shots[2][5:])], peers=False, progress=False)
    assert len(decoded) == 200 + 35
    assert [" ".join(file.problems) for file in report] == [
        "", "black", "duplicate", "frozen", "", "duplicate",
    ]  # fmt: skip
    assert [row["frames"] for row in report.rows] == [40] * 5 + [35]
    saved = vidkit.read_list(report.save("keep.csv"))
    assert [entry.frame_range for entry in saved] == [row.frame_range for row in rows[::2]]


def test_damage_costs_only_the_shots_that_it_is_in():
    film = write(
        "film.mp4", take(0), options={"g": "30"}, container_options={"movflags": "faststart"}
    )
    film.write_bytes(film.read_bytes()[: film.stat().st_size * 3 // 4])
    rows = [vidkit.Entry(film, frame_range=(0, 30)), vidkit.Entry(film, start_seconds=1)]
    assert ["damaged" in file.problems for file in audit(rows).report] == [False, True]


def test_a_short_clip_is_found_in_a_long_video():
    long = np.concatenate([resized(take(seed, 100, noise=0), 64, 48) for seed in range(8)])
    write("in/long.mp4", long, fps=5)
    write("in/part.mp4", long[630:680], fps=5)
    [pair] = audit("in").report.duplicates
    assert pair["offset_seconds"] == pytest.approx(126, abs=0.1)


def test_sources_in_memory_are_kept_without_a_warning():
    data = write("a.mp4", take(0, 3)).read_bytes()
    report = vidkit.audit([vidkit.Entry(data, key="b.mp4"), "a.mp4"], peers=False, progress=False)
    assert [entry.open_bytes().read() for entry in report.keep] == [data]


def test_a_users_own_list_is_not_replaced():
    Path("out").mkdir()
    Path("out/keep.csv").write_text("path\nmine.mp4\n")
    with pytest.warns(VidkitWarning, match=r"keep\.csv is not as vidkit wrote it"):
        audit(write("a.mp4", take(0, 10)))
    assert table("keep.csv") == [{"path": "mine.mp4"}]


def test_a_garbled_fingerprint_has_a_remedy():
    audit(source := write("a.mp4", take(0, 10)))
    path = Path("out/a.mp4.audit/fingerprint.npz")
    path.write_bytes(bytes(path.stat().st_size))
    with pytest.raises(SourceError, match="Delete it"):
        audit(source)
    path.unlink()
    assert audit(source).done


def test_weizmanns_clips_share_a_wall_and_are_no_copies(shared):
    with tarfile.open(shared / "real/weizmann.tar.gz") as archive:
        runs = [each for each in archive if each.name.endswith(("run.avi", "skip.avi", "side.avi"))]
        archive.extractall("in", runs, filter="data")
    report = audit("in").report
    assert (len(report.keep), report.duplicates) == (len(runs), [])
