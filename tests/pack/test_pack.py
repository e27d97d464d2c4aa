"""A whole pack: its rows, adding to it, and reading it as a source."""

import pickle
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest

import vidkit
from tests.clips.fakes import WHOLE_FRAME, numbers_in
from tests.manual.pages import run_page
from tests.servers import serving
from tests.sources.finding import entries_of
from vidkit.errors import NoSoundError, OptionError, SourceError, VidkitWarning
from vidkit.host.registry import installed
from vidkit.jobs.pack.table import Table
from vidkit.testing import numbered_video, read_number
from vidkit.widgets import PackPanel

GOOD = [0, 1, 3, 4, 5, 7]
QUIETLY = {"workers": 1, "progress": False}


def described(sources):
    return [(each.key, each.labels, each.stretch, each.repeat) for each in entries_of(sources)]


def first_numbers(sources):
    videos = map(vidkit.open, entries_of(sources))
    return [read_number(video[video.stretch[0]]) for video in videos]


def test_it_keeps_every_row_in_order_and_a_bad_one_says_why(pack, rows):
    assert described(pack) == described(rows)
    with pytest.raises(SourceError, match=r"missing\.mp4 could not be packed: .*does not exist"):
        vidkit.open(entries_of(pack)[6])


@pytest.mark.parametrize("name", installed().names(vidkit.Sampler))
def test_every_sampler_draws_as_from_the_originals(pack, rows, name):
    wanted = {"train": True, "short": "wrap"}
    known = type(vidkit.sampler(name)).model_fields
    sampler = vidkit.sampler(name, **{key: value for key, value in wanted.items() if key in known})
    originals, packed = entries_of(rows), entries_of(pack)
    for epoch, row in enumerate(GOOD):
        settings = {"sampler": sampler, "transform": WHOLE_FRAME, "epoch": epoch}
        expected, found = (vidkit.sample_clips(e[row], **settings) for e in (originals, packed))
        np.testing.assert_array_equal(found.indices, expected.indices)
        np.testing.assert_array_equal(found.seconds, expected.seconds)
        assert numbers_in(found.data) == numbers_in(expected.data)


@pytest.mark.filterwarnings("ignore::vidkit.errors.VidkitWarning")
def test_a_dataset_gives_the_same_items_with_the_same_crops(pack, rows):
    training = pytest.importorskip("vidkit.training")
    transform = vidkit.transform("resize_crop", short_side=49, crop_size=20, crop="random")
    settings = {"sampler": "tsn", "transform": transform, "on_error": "skip", "seed": 3}
    originals, packed = (training.ClipDataset(each, **settings) for each in (rows, pack))
    assert originals.classes == packed.classes == 8
    originals.set_epoch(0)
    packed.set_epoch(0)
    for expected, found in zip(originals, packed, strict=True):
        assert (expected is None) == (found is None)
        if expected:
            assert (found.pop("data") - expected.pop("data")).abs().mean() < 0.1
            assert str(found) == str(expected)


def test_sound_is_kept_to_the_sample(pack, rows):
    loud, silent = (vidkit.open(entries_of(pack)[row]) for row in (7, 1))
    for window in [(1.4, 4.8), (2.4, 3.4), (3.001, 3.002)]:
        expected = vidkit.open(rows[7]).sound(*window, 16_000, 1).samples
        np.testing.assert_allclose(loud.sound(*window).samples, expected, atol=1e-4)
    with pytest.raises(OptionError, match="made with sample_rate=16000"):
        loud.sound(2, 3, 8000)
    with pytest.raises(NoSoundError):
        silent.sound()


def test_other_jobs_take_it_and_name_outputs_as_for_the_originals(pack, rows, tmp_path):
    job = {"name": "clips", "sampler": "tsn", "transform": WHOLE_FRAME, "decoder": "pyav"}
    summary = vidkit.run_batch(job, pack, tmp_path, **QUIETLY)
    assert {"a.mp4", "a.mp4@101-171"} < {each.name for each in summary.done}
    assert [each.name for each in summary.failed] == ["junk.mp4", "missing.mp4"]
    with np.load(tmp_path / "a.mp4@101-171.npz") as saved:
        assert numbers_in(saved["data"]) == saved["indices"].tolist()
    entry = entries_of(pack)[3]
    assert vidkit.detect_motion(entry).facts()["decoder"] == "pack"


def test_it_is_read_from_a_url_and_from_an_archive(pack, tmp_path):
    with tarfile.open(tmp_path / "all.tar", "w") as archive:
        archive.add(pack, "train.pack")
    with serving(pack.parent) as server:
        server.secret = "token=hidden-words"
        url = f"{server.url}/train.pack/?{server.secret}"
        for location in (url, f"tar://train.pack::{tmp_path}/all.tar"):
            entries = pickle.loads(pickle.dumps(Table(location)))
            assert described(location) == described(pack)
            assert first_numbers([entries[row] for row in GOOD[:5]]) == [0, 0, 101, 0, 15]
            assert "hidden" not in f"{entries[0]!r} {entries[0].address}"


def test_later_runs_add_rows_and_leave_earlier_parts_alone(tmp_path, capsys):
    for name in ("one", "two"):
        (tmp_path / name).mkdir()
    a, b = (numbered_video(tmp_path / name / "a.mp4", n) for name, n in [("one", 12), ("two", 30)])
    out, late = tmp_path / "out", vidkit.Entry(b, frame_range=(20, 30))
    vidkit.pack(a, out, workers=1)
    assert "Packing 1 source will take about" in capsys.readouterr().err
    made = (out / "a.mp4.packed.mp4").stat().st_mtime_ns
    vidkit.pack([b, late], out, append=True, **QUIETLY)
    assert described(out) == described([a, b, late])
    assert [len(vidkit.open(each)) for each in entries_of(out)] == [12, 30, 30]
    a.unlink()
    assert not vidkit.pack([late, b, a, b], out, **QUIETLY).failed
    assert first_numbers(out) == [20, 0, 0, 0]
    assert [len(vidkit.open(each)) for each in entries_of(out)] == [30, 30, 12, 30]
    assert (out / "a.mp4.packed.mp4").stat().st_mtime_ns == made
    assert len(list(out.rglob("*.mp4"))) == 3


def test_a_damaged_pack_says_what_is_wrong_and_packing_again_mends_it(copy, rows):
    shutil.copy(copy / "a.mp4@101-171.packed.mp4", copy / "a.mp4.packed.mp4")
    with pytest.raises(SourceError, match=r"a\.mp4\.packed\.mp4.*not the part"):
        vidkit.open(entries_of(copy)[1])
    table = copy / "pack.jsonl"
    text = table.read_text()
    for content, words in [
        (text.replace('"labels": [3]', '"labels": [4]'), "cut off or altered"),
        (text[: len(text) // 2], "cut off or altered"),
        ("", "no pack's header"),
        (text.replace('"format_version": 1', '"format_version": 2'), "Upgrade vidkit"),
    ]:
        table.write_text(content)
        with pytest.raises(SourceError, match=rf"pack\.jsonl.*{words}"):
            entries_of(copy)
    table.unlink()
    with pytest.raises(SourceError, match="unfinished"):
        entries_of(copy)
    vidkit.pack(rows, copy, short_side=49, sound=True, **QUIETLY)
    assert table.read_text() == text


def test_a_stored_pack_of_version_1_opens():
    [entry] = entries_of(Path(__file__).with_name("version-1"))
    assert [read_number(vidkit.open(entry)[n]) for n in (3, 0, 4, 1)] == [3, 0, 4, 1]


def test_a_copy_without_its_manifest_is_read_and_replaced_but_not_added_to(copy, numbered):
    for path in copy.glob("manifest.*"):
        path.unlink()
    with pytest.raises(OptionError, match="without its manifest"):
        vidkit.pack(numbered, copy, short_side=16, **QUIETLY)
    loaded = vidkit.load_result(copy)
    assert (len(loaded), loaded.settings["short_side"]) == (8, 49)
    assert len(vidkit.pack(numbered, copy, short_side=16, overwrite=True, **QUIETLY)) == 1


def test_parts_that_a_search_finds_are_not_taken_for_videos_in_silence(pack, tmp_path):
    archive = shutil.make_archive(tmp_path / "all", "tar", pack.parent, pack.name)
    for source in (archive, f"{pack}/*.mp4"):
        with pytest.warns(VidkitWarning, match="part of a pack.*tar://FOLDER"):
            entries_of(source)


def test_a_worker_gets_the_tables_place_and_not_its_rows(copy):
    sent = pickle.dumps(table := Table(str(copy)))
    assert b"a.mp4" not in sent
    assert list(pickle.loads(sent)) == list(table)


def test_the_panel_shows_both_frames_with_size_and_psnr(numbered, tmp_path):
    with PackPanel(numbered, output_dir=tmp_path, short_side=48, max_fps=3) as panel:
        panel.wait()
        panel.scrubber.go(52)
        panel.redraw()
        panel.wait()
        assert not panel.status.text
        assert "frame 50, at 64x48" in panel.original.caption.text
        assert "PSNR" in panel.packed.caption.text
        assert "kB" in panel.size.text


def test_the_examples_run(numbered, tmp_path, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    Path("kinetics").mkdir()
    shutil.copy(numbered, "kinetics/a.mp4")
    Path("train.csv").write_text("path,label\na.mp4,swim\n")
    Path("val.csv").write_text("path,label\na.mp4,dive\n")
    names = run_page("packs.md")
    assert (names["item"]["key"], names["val"].classes) == ("a.mp4", ["dive"])
