import csv
import errno
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import vidkit
from tests.embed.fakes import colour_onnx, painted
from tests.material import ROOT
from vidkit.cli import main
from vidkit.errors import OptionError, SourceError, VidkitWarning
from vidkit.jobs.embed import index
from vidkit.jobs.embed.hits import best_hits
from vidkit.testing import numbered_video

pytestmark = [
    pytest.mark.usefixtures("in_process"),
    pytest.mark.filterwarnings("error::vidkit.errors.VidkitWarning"),
]

BLUE = np.full((8, 8, 3), (0, 0, 255), np.uint8)


def embed(sources="videos", out="rows", **settings):
    job = {"name": "embed", "model": "colours"} | settings
    summary = vidkit.run_batch(job, sources, out, progress=False)
    assert summary.ok
    return summary


def matches(text, folder="rows"):
    """Where the colour is, in order."""
    found = (hit for hit in vidkit.search(folder, text) if hit.columns["score"] > 0.9)
    return sorted((hit.key, hit.frame_range.start, hit.frame_range.stop) for hit in found)


def command(*words):
    with pytest.raises(SystemExit) as ended:
        main(list(words))
    return ended.value.code


@pytest.fixture
def rows():
    painted("videos/one/a.mp4", "rggbg")
    painted("videos/two/b.mp4", "bbr")
    embed()


GREEN_IN_ROWS = [("one/a.mp4", 5, 15), ("one/a.mp4", 20, 25)]


def test_neighbouring_rows_make_one_hit(rows):
    assert matches("green") == GREEN_IN_ROWS
    hits = vidkit.search("rows", "red and green")
    scores = [hit.columns["score"] for hit in hits]
    assert scores == sorted(scores, reverse=True)
    assert vidkit.search("rows", "red and green", top=2) == hits[:2]
    for hit in hits:
        with vidkit.open(hit) as video:
            colour = video[hit.columns["peak_frame"]].pixels.mean(axis=(0, 1))
            times = video.info.span_seconds(video.stretch)
        cosine = colour[:2].sum() / np.linalg.norm(colour) / 2**0.5
        assert hit.columns["score"] == pytest.approx(cosine, abs=1e-5)
        assert (hit.columns["start_seconds"], hit.columns["end_seconds"]) == pytest.approx(times)
        assert hit.labels == (hit.path.parent.name,)


@given(
    st.lists(st.lists(st.integers(-9, 9), max_size=12), min_size=1, max_size=5).filter(any),
    st.integers(1, 3),
    st.integers(1, 9),
)
def test_hits_are_ranked_peaks_that_never_touch(sources, length, top):
    scores, counts = np.float32(np.concatenate(sources)) / 9, np.array([*map(len, sources)])

    def spans(at):
        return np.arange(counts[at]), np.arange(counts[at]) + length

    every = best_hits(scores, counts, spans, 100)
    assert best_hits(scores, counts, spans, top) == every[:top]
    assert [hit.score for hit in every] == sorted((hit.score for hit in every), reverse=True)
    for at, own in enumerate(sources):
        hits = [hit for hit in every if hit.source == at]
        assert [own[hit.peak] for hit in hits[:1]] == sorted(own)[-1:]
        assert all(own[hit.peak] == max(own[row] for row in hit.rows) for hit in hits)
        for one, other in combinations(sorted(hits, key=lambda hit: hit.peak), 2):
            assert one.rows[-1] + length < other.rows[0]


@pytest.mark.parametrize("length", [1, 4])
@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    "stretches", ["start_frame,frame_count\n@0,7\n@7,6", "start,end\n@0,1.3\n@1.3,2.5"]
)
def test_a_hit_stays_in_its_row_and_keeps_its_cells(stretches, packed, length):
    painted("a.mp4", "ggg")
    first, second = ("a.mp4,walk,Ann,5,", "a.mp4,run,=Bo,6,")
    text = stretches.replace("@", first, 1).replace("@", second)
    Path("shots.csv").write_text(f"path,label,person,score,{text}")
    columns = {"start_seconds": "start", "end_seconds": "end"} if "end" in text else None
    sources = vidkit.read_list("shots.csv", columns=columns)
    if packed:
        vidkit.pack(sources, sources := "set.pack", progress=False)
    embed(sources, model_options={"length": length}, clip_fps=5)
    assert command("search", "rows", "green", "--out", "hits") == 0
    for hits in (vidkit.search("rows", "green"), vidkit.read_list("hits/hits.csv")):
        found = {(vidkit.open(e).stretch, e.labels, e.columns["person"]) for e in hits}
        assert found == {(range(7), ("walk",), "Ann"), (range(7, 13), ("run",), "=Bo")}
        assert [float(hit.columns["score"]) for hit in hits] == pytest.approx([1, 1], abs=0.01)


def test_a_hit_stays_in_the_stretch_that_the_settings_chose():
    embed(painted("a.mp4", "gggg"), start_seconds=0.4, end_seconds=2.6)
    assert matches("green") == [("a.mp4", 2, 13)]
    assert vidkit.search("rows", like=painted("b.mp4", "gbb"))[0].columns["score"] == pytest.approx(
        5**-0.5, abs=0.02
    )


def test_a_hit_stops_at_a_row_that_did_not_decode():
    Path("frames").mkdir()
    for number in range(5):
        Image.fromarray(BLUE).save(f"frames/{number}.png")
    Path("frames/2.png").write_text("junk")
    embed("frames", fps=100)
    assert matches("blue") == [("frames", 0, 2), ("frames", 3, 5)]


def test_a_long_source_is_judged_against_itself():
    scores = np.float32([0] * 5000 + [0.9] * 1000)
    scores[5500:5503] = 1

    def spans(at):
        return np.arange(1000), np.arange(1, 1001)

    assert best_hits(scores, np.array([1000] * 6), spans, 1)[0].rows == range(500, 503)


def test_labels_and_columns_follow_an_edited_list():
    painted("a.mp4", "g")
    for label, split, done in [("walk", "train", 1), ("run", "val", 0)]:
        Path("list.csv").write_text(f"path,label,split\na.mp4,{label},{split}")
        assert len(embed("list.csv").done) == done
        [hit] = vidkit.search("rows", "green")
        assert (hit.labels, hit.columns["split"]) == ((label,), split)


def test_every_kind_of_example(rows):
    Image.fromarray(BLUE).save("blue.png")
    stretch = vidkit.Entry("videos/one/a.mp4", start_seconds=3, end_seconds=4)
    frame, grey = vidkit.open(stretch)[15], Image.fromarray(BLUE).convert("RGBA")
    for like in (BLUE, grey, frame, "blue.png", Path("blue.png").read_bytes(), stretch):
        hits = vidkit.search("rows", like=like, top=2)
        assert {hit.frame_range for hit in hits} == {range(15, 20), range(10)}
        assert hits[1].columns["score"] > 0.999


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({}, "either a text"),
        ({"text": "red", "like": BLUE}, "either a text"),
        ({"text": " "}, "empty"),
        ({"text": BLUE}, "text="),
        ({"text": "red", "top": 0}, "top=0"),
        ({"like": BLUE / 255}, "float64"),
        ({"like": BLUE[None]}, "one picture"),
        ({"like": "videos"}, "2 sources"),
        ({"like": "nothing.jpg"}, "does not exist"),
        ({"folder": "videos", "text": "red"}, "vidkit embed"),
        ({"folder": "rows/manifest.csv", "text": "red"}, "Give .*rows"),
    ],
)
def test_bad_input_is_explained(rows, arguments, words):
    with pytest.raises(vidkit.VidkitError, match=words):
        vidkit.search(**{"folder": "rows"} | arguments)


def test_a_model_without_a_text_side_and_one_that_is_gone():
    pytest.importorskip("onnxruntime")
    embed(painted("a.mp4", "rb"), model=str(colour_onnx("colour.onnx")), onnx_normalizes=True)
    with pytest.raises(OptionError, match=r"colour\.onnx has no text.*google/siglip-base"):
        vidkit.search("rows", "blue")
    assert vidkit.search("rows", like=BLUE)[0].frame_range == range(5, 10)
    Path("colour.onnx").unlink()
    with pytest.raises(SourceError, match=r"colour\.onnx, which a search needs"):
        vidkit.search("rows", like=BLUE)


def test_rows_of_another_model_are_left_out(rows):
    assert len(matches("blue")) == 2
    Path("revision").write_text("2")
    with pytest.raises(SourceError, match=r"no rows.*not from colours at revision 2"):
        matches("blue")
    embed(vidkit.Entry("videos/one/a.mp4", key="one/a.mp4"))
    with pytest.warns(VidkitWarning, match=r"left out: two/b\.mp4\.npz"):
        assert matches("blue") == [("one/a.mp4", 15, 20)]
    embed()
    assert len(matches("blue")) == 2

    embed(numbered_video("n.mp4", 3), "numbers", model="numbers", model_options={"copies": 3})
    shutil.copy("numbers/n.mp4.npz", "rows/two/b.mp4.npz")
    with pytest.warns(VidkitWarning, match=r"left out: two/b\.mp4\.npz"):
        assert matches("blue") == [("one/a.mp4", 15, 20)]


def test_the_index_follows_the_outputs(rows, monkeypatch):
    read, unit_rows = [], index._unit_rows
    monkeypatch.setattr(index, "_unit_rows", lambda *e: read.append(e[0].name) or unit_rows(*e))
    for name in ("_MAPPED_BYTES", "_COPIED_BYTES"):
        monkeypatch.setattr(index, name, 30)
    assert matches("green") == matches("green") == GREEN_IN_ROWS
    painted("videos/new.mp4", "gr")
    embed()
    assert matches("green") == [("new.mp4", 0, 5), *GREEN_IN_ROWS]
    painted("videos/new.mp4", "rg")
    with pytest.warns(VidkitWarning, match=r"changed or gone.*new\.mp4"):
        matches("green")
    embed()
    assert matches("green") == [("new.mp4", 5, 10), *GREEN_IN_ROWS]
    Path("rows/one/a.mp4.npz").unlink()
    assert matches("green") == [("new.mp4", 5, 10)]
    assert read == ["a.mp4.npz", "b.mp4.npz", "new.mp4.npz", "new.mp4.npz"]


@pytest.mark.parametrize("kept", [0, 0.5, 0.99])
def test_a_damaged_index_or_output_costs_only_itself(rows, kept):
    matches("green")
    for path in ("rows/.vidkit-batch/search-index", "rows/two/b.mp4.npz"):
        os.truncate(path, int(kept * Path(path).stat().st_size))
    for _ in range(2):
        with pytest.warns(VidkitWarning, match=r"damaged.*two/b\.mp4\.npz"):
            assert matches("green") == GREEN_IN_ROWS


def test_a_read_only_folder_is_searched(rows, monkeypatch):
    folder, before = str(Path("rows").absolute()), sorted(Path("rows").rglob("*"))

    def refuse(path, *given, real=os.open, **named):
        if str(path).startswith(folder):  # Permissions would not stop root.
            raise OSError(errno.EROFS, "Read-only file system")
        return real(path, *given, **named)

    monkeypatch.setattr(os, "open", refuse)
    assert matches("green") == matches("green") == GREEN_IN_ROWS
    assert sorted(Path("rows").rglob("*")) == before


def test_first_searches_at_once_agree(rows):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(matches, ["green"] * 4)) == [GREEN_IN_ROWS] * 4


def test_the_folder_of_an_earlier_release():
    shutil.copytree(ROOT / "tests/released/1d894d6/embed", "old")
    manifest, here = Path("old/rows/manifest.jsonl"), Path("old").absolute()
    header, *lines = map(json.loads, manifest.read_text().splitlines())
    for line in lines:
        line["source"] = str(here / Path(line["source"]).name)
    manifest.write_text("\n".join(map(json.dumps, [header, *lines])))
    os.utime("old/a.mp4", (1_700_000_000,) * 2)
    assert matches("green", "old/rows") == [("a.mp4", 5, 13), ("a.mp4", 13, 20)]
    hits = vidkit.search("old/rows", "green", top=2)
    assert {(hit.labels, hit.columns["end_seconds"]) for hit in hits} == {
        (("walk",), 2.6),
        (("run",), 4),
    }
    Path("old/a.mp4").unlink()
    with pytest.warns(VidkitWarning, match="changed or gone"):
        assert matches("green", "old/rows") == [("a.mp4", 5, 11), ("a.mp4", 13, 19)]


def test_the_command_writes_a_list_to_cut(rows, capsys):
    assert command("search", "rows", "green", "--top", "2", "--out", "hits") == 0
    assert "1.000  one/a.mp4  1.00 to 3.00 s" in capsys.readouterr().out
    assert [hit.key for hit in vidkit.read_list("hits/hits.csv")] == ["one/a.mp4"] * 2
    assert vidkit.run_batch("pack", "hits/hits.csv", "set.pack", progress=False).ok
    assert vidkit.run_batch("cut", "hits/hits.csv", "clips", progress=False).ok
    clips = [vidkit.open(clip)[:].pixels for clip in vidkit.read_list("clips/clips.csv")]
    assert sorted(map(len, clips)) == [5, 10]
    assert all((clip.mean(axis=(1, 2)).argmax(axis=1) == 1).all() for clip in clips)


def test_searching_again_replaces_the_list_and_nobodys_work(rows, capsys):
    def first():
        [row, *_] = csv.DictReader(Path("hits/hits.csv").read_text().splitlines())
        return Path(row["path"]).name, row["start_frame"]

    like = ["--like", "videos/two/b.mp4", "--start-seconds", "2"]
    assert command("search", "rows", "green", "--out", "hits") == 0
    Path("hits/notes.txt").write_text("mine")
    assert command("search", "rows", *like, "--out", "hits") == 0
    assert first() in [("a.mp4", "0"), ("b.mp4", "10")]
    assert command("search", "rows", "", "--out", "hits") == 2
    edited = Path("hits/hits.csv").read_text().replace("two", "mine", 1)
    Path("hits/hits.csv").write_text(edited)
    assert command("search", "rows", "green", "--out", "hits") == 0
    assert "kept as hits.edited-1.csv" in capsys.readouterr().err
    assert Path("hits/hits.edited-1.csv").read_text() == edited
    assert first() in [("a.mp4", "5"), ("a.mp4", "20")]
    assert Path("hits/notes.txt").read_text() == "mine"
