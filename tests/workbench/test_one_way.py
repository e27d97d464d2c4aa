"""The command, `run_batch`, a panel and papermill give the same sources, files and messages."""

import json
import re
import shutil
import warnings
from pathlib import Path

import pytest
from PIL import Image

import vidkit
from tests.embed.fakes import colour_onnx
from tests.jobs import JOBS
from tests.runner.moody import run_vidkit
from tests.workbench.cells import Notebook
from tests.workbench.media import few_records, outputs
from vidkit.testing import numbered_video


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Videos that are sound, cut off and junk; a camera's photos; feature files; and a note."""
    folder = tmp_path_factory.mktemp("mixed")
    numbered_video(folder / "a.mp4", 24)
    (folder / "class").mkdir()
    cut = numbered_video(folder / "class/cut.mp4", 60, container_options={"movflags": "faststart"})
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size * 9 // 10])
    for number in (1, 2, 3):
        Image.new("RGB", (64, 48), "grey").save(folder / f"IMG_{number:04}.JPG")
    few_records(folder / "few.pkl")
    for name in ("junk.mp4", "junk.pkl", "notes.md"):
        (folder / name).write_text("junk")
    return folder


def by_command(job, settings, source):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    flags = [re.sub(r"--(.*)=False", r"--no-\1", each) for each in flags]
    done = run_vidkit(job, source, "--out", "out", *flags)
    return done.stdout + done.stderr, done.returncode == 0


def by_function(job, settings, source):
    with warnings.catch_warnings(record=True, action="always") as caught:
        batch = vidkit.run_batch({"name": job, **settings}, source, "out", progress=False)
    return "\n".join([batch.summary(), *(str(each.message) for each in caught)]), batch.ok


def by_panel(job, settings, source):
    notebook = Notebook(job, source=str(source), **settings)
    error, saving = notebook.press(), notebook.panel.saving
    text = "\n".join([saving.summary.text, saving.warnings.text, error])
    return text, not (error or "failed: " in text)


def by_papermill(job, settings, source):
    words = [word for pair in settings.items() for word in ("-p", *pair)]
    done = run_vidkit("run", job, source, "--out", "out", "--executed", "ran.ipynb", *words)
    return outputs("ran.ipynb")[0] + done.stderr, done.returncode == 0


def what_is_saved():
    header, *records = map(json.loads, Path("out/manifest.jsonl").read_text().splitlines())
    told = [[each[key] for key in ("source", "status", "error", "warnings")] for each in records]
    return header, told, sorted(each for each in Path("out").rglob("*") if each.is_file())


def four_ways(job, settings, source):
    for way in (by_command, by_function, by_panel, by_papermill):
        shutil.rmtree("out", ignore_errors=True)
        yield way.__name__, *way(job, settings, source), what_is_saved()


@pytest.mark.parametrize("job", JOBS)
def test_every_job_does_the_same_with_a_mixed_folder(job, mixed):
    settings = {
        "audit": {"peers": False},
        "clips": {"sampler": "tsn"},
        "embed": {"model": str(colour_onnx("colour.onnx")), "onnx_normalizes": False},
        "motion": {"sort": "copy", "start_time": "2026-12-25T23:58:00"},
        "pack": {"short_side": 32},
    }.get(job, {})
    names = {
        "features": ["few.pkl", "junk.pkl"],
        "motion": ["IMG_0001.JPG", "a.mp4", "cut.mp4", "junk.mp4"],
    }.get(job, ["a.mp4", "cut.mp4", "junk.mp4"])
    said = {
        "audit": ["3 photos beside its videos", "junk.mp4"],
        "features": ["junk.pkl"],
        "motion": ["start_time=2026-12-25T23:58:00 was not used", "junk.mp4", "cut off"],
    }.get(job, ["3 photos beside its videos", "junk.mp4", "cut off"])

    ways = list(four_ways(job, settings, mixed))
    first = ways[0][-1]
    assert sorted(Path(source).name for source, *_ in first[1]) == names
    for way, text, ok, saved in ways:
        assert saved == first, way
        assert [each for each in said if each not in text] == [], (way, text)
        assert ok == (job == "audit"), (way, text)  # In an audit, a bad file is a row.


@pytest.mark.filterwarnings("ignore::vidkit.errors.VidkitWarning")
def test_one_source_keeps_its_warnings_in_every_way(mixed):
    ways = list(four_ways("clips", {"sampler": "tsn"}, mixed / "class/cut.mp4"))
    [[_, _, _, [warning]]] = ways[0][-1][1]
    for way, text, ok, saved in ways:
        assert saved == ways[0][-1], way
        assert (ok, warning in text) == (True, True), way


def test_a_panel_tells_of_sorting_that_failed(mixed, inline):
    for verdict in ("motion", "doubtful", "empty"):
        Path("out/by-verdict", verdict).mkdir(parents=True)
        Path("out/by-verdict", verdict, "a.mp4").write_text("mine")
    notebook = Notebook("motion", source=str(mixed / "a.mp4"), sort="copy")
    assert "a.mp4 was not sorted" in notebook.press()
    with pytest.raises(vidkit.VidkitError, match=r"a\.mp4 was not sorted"):
        notebook.run_and_save()
