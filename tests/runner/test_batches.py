import csv
import json
import os
import shutil
import warnings
from contextlib import chdir

import numpy as np
import pytest

import vidkit
from tests.interpreter import run_script
from tests.jobs import job_class
from tests.runner.moody import arrays, dataset, openings
from tests.workbench.media import few_records, notebook_of, outputs
from vidkit import VidkitError, run_batch
from vidkit.errors import OptionError, SourceError, VidkitWarning
from vidkit.lab import run_notebook
from vidkit.support import usable_cores
from vidkit.testing import numbered_video

pytestmark = pytest.mark.usefixtures("plugin")

RANDOM = {"name": "clips", "sampler": {"name": "tsn", "segments": 4, "train": True}, "seed": 3}


def names(records):
    return [record.name for record in records]


def table(out, name="manifest.csv"):
    with (out / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_outputs_mirror_the_tree_and_equal_single_runs(tmp_path):
    for name in ("cat/a.mp4", "cat/a.avi", "dog/a.mp4"):
        (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        numbered_video(tmp_path / "data" / name, 40)
    summary = run_batch(RANDOM, tmp_path / "data", tmp_path / "out")
    assert list(arrays(tmp_path / "out")) == ["cat/a.avi.npz", "cat/a.mp4.npz", "dog/a.mp4.npz"]
    for record, output in zip(summary.done, summary.outputs, strict=True):
        clips = vidkit.sample_clips(
            record.source, sampler=RANDOM["sampler"], seed=3, key=record.name
        )
        with np.load(output) as stored:
            np.testing.assert_array_equal(stored["data"], clips.data)
    header, *lines = map(json.loads, (tmp_path / "out/manifest.jsonl").read_text().splitlines())
    assert (header["format_version"], header["settings"]["seed"]) == (1, 3)
    assert [line["labels"] for line in lines] == [["cat"], ["cat"], ["dog"]]
    assert lines[0]["facts"]["decoder"] == "pyav"


def test_order_workers_and_moving_the_data_change_nothing(tmp_path):
    data = dataset(tmp_path / "data", a=1, b=2, c=3, d=4)
    (data / "list.txt").write_text("d.moody\nc.moody\nb.moody\na.moody\nd.moody\n")
    run_batch(RANDOM, data, tmp_path / "one", workers=1)
    run_batch(RANDOM, data.rename(tmp_path / "moved") / "list.txt", tmp_path / "three", workers=3)
    assert arrays(tmp_path / "one") == arrays(tmp_path / "three")
    assert len({each["indices"] for each in arrays(tmp_path / "one").values()}) == 4


def test_each_failure_costs_its_own_source_alone(tmp_path, only_hangs_time_out):
    data = dataset(tmp_path / "data", a="crash", b=1, c="hang", d="bug", e="bad", f="slow")
    sources = [data, data / "gone.mp4"]
    summary = run_batch("clips", sources, tmp_path / "out", workers=2, timeout_seconds=1)
    assert list(arrays(tmp_path / "out")) == ["b.moody.npz", "f.moody.npz"]
    assert [(row["status"], row["error"]) for row in table(tmp_path / "out")] == [
        ("crashed", "It crashed its worker (Segmentation fault)."),
        ("done", ""),
        ("hung", "It made no progress for 1 s and was stopped."),
        ("failed", "KeyError: 'oops'"),
        ("failed", "e.moody is not a video."),
        ("done", ""),
        ("missing", f"{data / 'gone.mp4'} does not exist."),
    ]
    shown = summary._repr_mimebundle_()
    assert "2 done, 1 crashed, 1 hung, 2 failed, 1 missing" in shown["text/plain"]
    assert len(summary.picture().getcolors(10_000)) > 5
    with pytest.raises(SourceError, match="is not a video"):
        summary.raise_if_failed()


def test_a_second_run_does_only_what_is_left(tmp_path):
    data = dataset(tmp_path / "data", kept=1, changed=1, deleted=1, cut=1, mended="bad", spoilt=1)
    out = tmp_path / "out"
    run_batch("clips", data, out)
    dataset(data, changed=2, mended=3, spoilt="bad", new=4)
    (out / "deleted.moody.npz").unlink()
    os.truncate(out / "cut.moody.npz", 100)
    summary = run_batch("clips", data, out)
    assert names(summary.already_done) == ["kept.moody"]
    assert names(summary.failed) == ["spoilt.moody"]
    assert len(openings(data, "kept")) == 1
    run_batch("clips", data, tmp_path / "fresh")
    assert arrays(out) == arrays(tmp_path / "fresh")


def test_a_changed_frame_redoes_its_folder(tmp_path):
    from PIL import Image

    (frames := tmp_path / "frames").mkdir()
    for number in range(4):
        Image.new("RGB", (32, 24)).save(frames / f"{number}.png")
    run_batch(RANDOM, frames, tmp_path / "out")
    assert run_batch(RANDOM, frames, tmp_path / "out").already_done
    Image.new("RGB", (32, 24), "white").save(frames / "2.png")
    assert run_batch(RANDOM, frames, tmp_path / "out").done


def test_moved_or_unplugged_sources_keep_their_outputs(tmp_path):
    data, out = dataset(tmp_path / "data", a=1), tmp_path / "out"
    run_batch("clips", data, out)
    moved = data.rename(tmp_path / "moved")
    assert run_batch("clips", data / "a.moody", out).failed[0].status == "missing"
    assert run_batch("clips", moved, out).already_done
    assert run_batch("clips", shutil.copytree(moved, tmp_path / "copy"), out).already_done


def test_another_source_of_the_same_name_size_and_time_is_refused(tmp_path):
    first, second = dataset(tmp_path / "first", a=1), dataset(tmp_path / "second", a=2)
    shutil.copystat(first / "a.moody", second / "a.moody")
    run_batch("clips", first, tmp_path / "out")
    with pytest.raises(OptionError, match=r"was made from .*first.* would replace it"):
        run_batch("clips", second, tmp_path / "out")


def test_other_settings_never_mix_in(tmp_path):
    data, out = dataset(tmp_path / "data", a=1, b=2), tmp_path / "out"
    too_long = {"name": "clips", "sampler": {"name": "uniform", "frames_per_clip": 500}}
    assert len(run_batch(too_long, data, out).failed) == 2
    run_batch("clips", data, out)
    before = arrays(out)
    (out / "notes.txt").write_text("mine")
    with pytest.raises(OptionError, match="seed was 0 and is now 1"):
        run_batch({"name": "clips", "seed": 1}, data, out)
    with pytest.raises(OptionError, match="from clips, not motion"):
        run_batch("motion", data, out)
    assert arrays(out) == before
    run_batch(RANDOM, data / "a.moody", out, overwrite=True)
    assert list(arrays(out)) == ["a.moody.npz"]
    assert (out / "notes.txt").read_text() == "mine"


def test_a_file_that_a_setting_names_counts_by_content(tmp_path):
    shard = few_records(tmp_path / "data/few.pkl")
    job = {"name": "features", "vocabulary": shard.with_name("vocabulary.csv")}
    job["vocabulary"].write_text("Index,Name\n0,Game\n1,Vehicle\n2,Concert\n")
    assert run_batch(job, tmp_path / "data", tmp_path / "out").done
    job["vocabulary"].write_text(job["vocabulary"].read_text() + "\n")
    with pytest.raises(OptionError, match=r"the vocabulary file, .* has changed"):
        run_batch(job, tmp_path / "data", tmp_path / "out")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("manifest.jsonl", '{"format": "vidkit-manifest", "format_version": 2}', "Upgrade vidkit"),
        ("manifest.jsonl", '{"audio": "a.wav"}', "not the manifest of a vidkit batch"),
        ("manifest.csv", "path\na.moody\n", "not the manifest of a vidkit batch"),
    ],
)
def test_a_newer_or_foreign_manifest_is_left_alone(tmp_path, name, text, cause):
    (dataset(tmp_path, a=1) / name).write_text(text)
    with pytest.raises(OptionError, match=cause):
        run_batch("clips", tmp_path, tmp_path, overwrite=True)
    assert (tmp_path / name).read_text() == text


def test_a_manifest_cannot_have_files_outside_its_folder_deleted(tmp_path):
    data, out = dataset(tmp_path / "data", a=1), tmp_path / "out"
    run_batch("clips", data, out)
    manifest = out / "manifest.jsonl"
    manifest.write_text(manifest.read_text().replace("a.moody.npz", "../data/a.moody"))
    assert run_batch("clips", data, out, overwrite=True).done
    assert (data / "a.moody").exists()


def test_odd_names_stay_text(tmp_path):
    odd = {"=1+1": 1, "-ü 100%": 2, os.fsdecode(b"\xff"): 3, "x" * 248: 4}
    summary = run_batch("clips", dataset(tmp_path / "data", **odd), tmp_path / "out")
    assert "too long" in summary.failed[0].error
    assert [row["name"] for row in table(tmp_path / "out")][:2] == ["'-ü 100%.moody", "'=1+1.moody"]
    assert len(run_batch("clips", tmp_path / "data", tmp_path / "out").already_done) == 3


def test_a_rows_frames_are_honoured(tmp_path):
    data = dataset(tmp_path / "data", a=0, b=0)
    (data / "list.txt").write_text("a.moody 50 40 1\na.moody 0 40 2\nb.moody 0 200 3\n")
    rows = {"sources": data / "list.txt", "layout": "frames_with_offset"}
    job = {"name": "clips", "sampler": {"name": "linspace", "frames_per_clip": 2}}
    outputs = run_batch(job, out=tmp_path / "clips", **rows).outputs
    assert {path.name: np.load(path)["indices"].tolist() for path in outputs} == {
        "a.moody@0-40.npz": [[0, 39]],
        "a.moody@50-90.npz": [[50, 89]],
        "b.moody.npz": [[0, 199]],
    }
    summary = run_batch({"name": "audit", "peers": False}, out=tmp_path / "audit", **rows)
    assert names(summary.done) == ["a.moody@0-40", "a.moody@50-90", "b.moody"]


def test_an_audit_leaves_one_report_on_every_source(tmp_path):
    data = dataset(tmp_path / "data", a=1, b="bad", c="crash")
    job, out = {"name": "audit", "peers": False}, tmp_path / "out"
    run_batch(job, data, out)
    summary = run_batch(job, data, out)
    assert [row["status"] for row in table(out, "audit.csv")] == ["ok", "error", "error"]
    assert len(json.loads((out / "audit.json").read_text())["files"]) == len(summary.report) == 3


def test_outputs_among_the_sources_do_not_become_sources(tmp_path):
    numbered_video(tmp_path / "a.mp4", 30)
    job = {"name": "motion", "overlay_video": True}
    assert names(run_batch(job, tmp_path, tmp_path).done) == ["a.mp4"]
    assert run_batch(job, tmp_path, tmp_path).counts() == {"done": 0, "already done": 1}


def test_workers_share_the_cores_and_a_lone_source_gets_them_all(tmp_path, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    many = dataset(tmp_path / "many", **{f"v{n}": n for n in range(usable_cores() + 1)})
    run_batch("clips", many, tmp_path / "a", workers=2)
    run_batch("clips", many / "v0.moody", tmp_path / "b")
    run_batch("clips", many / "v0.moody", tmp_path / "c", threads=5)
    assert [int(each["threads"]) for each in openings(many, "v0")] == [1, usable_cores(), 5]


CELL = '''
import numpy as np
import vidkit

FRAMES = [[5, 3, 1]]

@vidkit.register
class Backwards(vidkit.Sampler):
    name = "backwards"
    shift: int = 0
    """Added to each index."""

    def indices(self, info, rng):
        return np.array(FRAMES) + self.shift

@vidkit.register
class Odd(vidkit.Decoder):
    name = "odd"

    @classmethod
    def claims(cls, source):
        return source.suffix == ".odd"

    def open(self, source):
        return vidkit.decoder("pyav").open(source)

job = {"name": "clips", "sampler": {"name": "backwards", "shift": 2}}
summary = vidkit.run_batch(job, "data", "out", workers=2)
summary.raise_if_failed()
print([each.facts["decoder"] for each in summary.done], np.load(summary.outputs[0])["indices"])
'''


@pytest.mark.parametrize("place", ["script", "kernel"])
def test_components_from_a_cell_or_an_unguarded_script_reach_workers(tmp_path, numbered, place):
    (tmp_path / "data").mkdir()
    for name in ("a.odd", "b.mp4"):
        shutil.copy(numbered, tmp_path / "data" / name)
    if place == "script":
        printed = run_script(CELL, tmp_path)
    else:
        with chdir(tmp_path):
            printed, _ = outputs(*run_notebook(notebook_of(CELL)))
    assert "['odd', 'pyav'] [[7 5 3]]" in printed


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"workers": 0}, "workers=0 is not allowed"),
        ({"timeout_seconds": float("nan")}, "timeout_seconds=nan is not allowed"),
        ({"job": "clip"}, "Did you mean 'clips'"),
        ({"out": ""}, "is not a path"),
        ({"out": __file__}, "is a file"),
        ({"sources": []}, "No source"),
    ],
)
def test_bad_arguments_write_nothing(tmp_path, numbered, options, cause):
    with pytest.raises(VidkitError, match=cause):
        run_batch(**{"job": "clips", "sources": numbered, "out": tmp_path / "out"} | options)
    assert not (tmp_path / "out").exists()


def test_a_source_that_cannot_be_looked_at_keeps_its_output(tmp_path):
    data, out = dataset(tmp_path / "data", a=1), tmp_path / "out"
    run_batch("clips", data / "a.moody", out)
    before = arrays(out)
    away = data.rename(tmp_path / "away")
    data.symlink_to(data)  # Looking fails with an error other than "not found", even for root.
    assert names(run_batch("clips", data / "a.moody", out).failed) == ["a.moody"]
    assert arrays(out) == before
    data.unlink()
    away.rename(data)
    assert run_batch("clips", data / "a.moody", out).already_done


def test_overwrite_deletes_nothing_for_a_run_that_cannot_start(tmp_path):
    data, out = dataset(tmp_path / "data", a=1), tmp_path / "out"
    run_batch("clips", data, out)
    (listed := tmp_path / "list.txt").write_text("a.moody\n")
    with pytest.raises(SourceError, match="set root"):
        run_batch("clips", listed, out, overwrite=True)
    with pytest.raises(VidkitError, match="scheduler"):
        run_batch("clips", data, out, overwrite=True, scheduler="")
    assert list(arrays(out)) == ["a.moody.npz"]


def test_a_record_comes_back_from_the_manifest(tmp_path):
    data, out = dataset(tmp_path / "data", **{'é"\udce9\n': 1}), tmp_path / "out"
    source = vidkit.Entry(next(data.iterdir()), labels=(1, '"}\n'))
    assert (
        run_batch("clips", source, out).done == run_batch("clips", source, out).already_done != []
    )


def test_a_run_says_what_to_mend(tmp_path, capsys):
    data = dataset(tmp_path / "data", a="bad", b="bad")
    run_batch("clips", data, tmp_path / "out", workers=1)
    assert capsys.readouterr().err.count("moody is not a video") == 1
    (listed := tmp_path / "list.txt").write_text("a.moody\nb.moody\n")
    assert "set root" in run_batch("clips", listed, tmp_path / "out").summary()
    (tmp_path / "blocked/audit.csv").mkdir(parents=True)
    with pytest.raises(VidkitError, match=r"blocked/audit\.csv"):
        run_batch("audit", listed, tmp_path / "blocked")


def test_a_line_that_was_cut_off_costs_one_source(tmp_path):
    data, out = dataset(tmp_path / "data", a=1, b=2), tmp_path / "out"
    run_batch("clips", data, out)
    os.truncate(out / "manifest.jsonl", (out / "manifest.jsonl").stat().st_size - 20)
    assert run_batch("clips", data, out).counts() == {"done": 1, "already done": 1}
    assert run_batch("clips", data, out).counts() == {"done": 0, "already done": 2}


def test_a_full_disk_stops_the_run_and_keeps_what_is_done(tmp_path):
    data, out = dataset(tmp_path / "data", a=1, b="full", c="wait"), tmp_path / "out"
    with pytest.raises(VidkitError, match="the disk is full"):
        run_batch("clips", data, out, workers=1)
    assert list(arrays(out)) == ["a.moody.npz"]
    for name in "bc":
        (data / f"{name}.go").touch()
    assert run_batch("clips", data, out).counts() == {"done": 2, "already done": 1}


def test_a_warning_that_every_source_has_hides_no_other(tmp_path, inline):
    class Wary(job_class("clips")):
        def run(self, source, *, progress=None):
            warnings.warn("untrained", VidkitWarning, stacklevel=1)
            if source.name == "z.moody":
                warnings.warn("z.moody is damaged", VidkitWarning, stacklevel=1)
            return super().run(source, progress=progress)

    data = dataset(tmp_path / "data", **dict.fromkeys("abcdefghijklmnopqrstz", 1))
    text = run_batch(Wary(sampler="tsn"), data, tmp_path / "out").summary()
    assert "warning for 21 sources: untrained\n  warning: z.moody is damaged" in text
