"""A job from someone else's package gets everything that the built-in ones have."""

import enum
import json
import subprocess
import sys
from pathlib import Path

import pytest

import vidkit
from tests.embed.fakes import colour_onnx
from tests.jobs import JOBS
from tests.material import ROOT
from tests.runner.moody import install, run_vidkit
from vidkit.cli import main
from vidkit.errors import PluginError, VidkitWarning
from vidkit.testing import ContractError, check_job, numbered_video
from vidkit.widgets import JobPanel


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch, own_registry):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def example(tmp_path):
    environment = install(tmp_path / "site", "vidkit-example", "vidkit_example")
    (tmp_path / "site/vidkit_example").symlink_to(ROOT / "plugins/example/vidkit_example")
    return environment


def test_it_has_a_command_a_notebook_and_a_reference(example):
    numbered_video("a.mp4", 30)
    Path("list.csv").write_text("path,start_frame,frame_count\na.mp4,5,15\n")
    for words in (
        ["brightness", "list.csv", "--out", "out", "--step", "10"],
        ["run", "brightness", "a.mp4", "-p", "step", "20"],
    ):
        done = run_vidkit(*words, env=example)
        assert done.returncode == 0, done.stderr
    assert list(json.loads(Path("out/a.mp4@5-20.json").read_text())["levels"]) == ["5", "15"]
    assert list(json.loads(Path("out/brightness/a.mp4.json").read_text())["levels"]) == ["0", "20"]
    assert '"darkest"' in Path("out/manifest.jsonl").read_text()
    words = [sys.executable, ROOT / "docs/make_reference.py", "vidkit-example"]
    assert "| `step` | `--step` |" in subprocess.check_output(words, env=example, text=True)


class Count(vidkit.Result):
    def __init__(self, count):
        self.count = count

    def save(self, path, *, progress=None):
        path.write_text(str(self.count))

    def facts(self):
        return {"count": self.count}


class Sampled(vidkit.Job):
    """Counts the frames that a sampler takes."""

    name = "sampled"
    output_suffix = ".count"
    report_files = ("total.txt",)

    sampler: vidkit.Sampler = "tsn"
    """What chooses the frames."""

    def run(self, source, *, progress=None):
        return Count(vidkit.sample_clips(source, sampler=self.sampler).indices.size)

    def combine(self, folder, records):
        return Count(sum(each.facts["count"] for each in records))


def test_its_settings_may_name_components_and_it_may_combine_its_results():
    vidkit.register(Sampled)
    sources = [numbered_video(name, 12) for name in ("a.mp4", "b.mp4")]
    vidkit.run_batch({"name": "sampled", "sampler": {"name": "tsn", "segments": 3}}, sources, "out")
    assert Path("out/total.txt").read_text() == "6"


class Listing(Sampled, vidkit.ListJob):
    def combine(self, folder, records):
        return Count([[record.name for _, record in records.rows], list(records.saved)])

    def forecast(self, sources, *, progress):
        return f"{len(sources)} to do."


def test_it_may_keep_a_lists_rows_and_say_beforehand_what_it_will_take(capsys):
    a, b = (numbered_video(name, 12) for name in ("a.mp4", "b.mp4"))
    report = vidkit.run_batch(Listing(), [b, a, b], "out", workers=1).report
    assert report.count == [["b.mp4", "a.mp4", "b.mp4"], ["a.mp4", "b.mp4"]]
    assert "2 to do." in capsys.readouterr().err
    more = [vidkit.Entry(a, frame_range=(0, 9)), b]
    report = vidkit.run_batch(Listing(append=True), more, "out").report
    assert report.count == [["a.mp4@0-9", "b.mp4"], ["a.mp4", "a.mp4@0-9", "b.mp4"]]
    assert "1 to do." in capsys.readouterr().err


def test_its_panel_is_made_from_its_settings(numbered):
    vidkit.register(Sampled)
    with JobPanel.of("sampled")(numbered, output_dir="out") as panel:
        panel.controls["sampler.segments"].set(5)
        panel.wait()
        assert panel.summary.text == "Count\ncount: 5"
        assert "vidkit sampled" in panel.settings.command()
        assert panel.settings.save(panel.run())[0].read_text() == "5"


@pytest.mark.parametrize("name", JOBS)
def test_the_built_in_jobs_keep_the_contract(name):
    settings = {}
    if name == "embed":
        settings = {"model": colour_onnx("colour.onnx"), "onnx_normalizes": False}
    check_job({"name": name, **settings})


def test_the_contract_finds_a_result_that_saves_elsewhere():
    class Elsewhere(Count):
        def save(self, path, *, progress=None):
            pass

    class Careless(Sampled):
        """Saves nothing."""

        report_files = ()

        def run(self, source, *, progress=None):
            return Elsewhere(0)

        def combine(self, folder, records):
            return None

    with pytest.raises(ContractError, match="must save itself at the path given"):
        check_job(Careless())


def test_a_job_without_a_suffix_is_refused():
    class Bare(vidkit.Job):
        name = "bare"

    with pytest.raises(PluginError, match="output_suffix"):
        vidkit.register(Bare)


def test_a_decoder_whose_claims_raises_costs_only_itself():
    @vidkit.register
    class Broken(vidkit.Decoder):
        name = "broken"

        @classmethod
        def claims(cls, source):
            raise KeyError("oops")

        def open(self, source):
            raise NotImplementedError

    Path("in").mkdir()
    numbered_video("in/a.mp4", 12)
    with pytest.warns(VidkitWarning, match="'broken'.*passed over"):
        assert vidkit.run_batch({"name": "clips", "sampler": "tsn"}, "in", "out").done


class Bound(enum.Enum):
    start = "start"
    stop = "stop"


class Stretched(vidkit.VideoJob):
    """Give a bound of the stretch."""

    name = "stretched"
    output_suffix = ".txt"

    bound: Bound = Bound.start
    """Which one."""
    tags: tuple[str, ...] = ()
    """Any words."""

    def run(self, source, *, progress=None):
        with self.open(source, progress) as video:
            return Count(getattr(video.stretch, self.bound.value))


def test_a_video_job_takes_a_stretch_and_flags_as_people_type_them():
    check_job(vidkit.register(Stretched)())
    flags = ["--end-seconds", "0:00.5", "--bound", "stop", "--tags", "no, 007"]
    with pytest.raises(SystemExit, match="0"):
        main(["stretched", str(numbered_video("a.mp4", 30)), "--out", "out", *flags])
    header = json.loads(Path("out/manifest.jsonl").read_text().splitlines()[0])
    assert header["settings"]["tags"] == ["no", "007"]
    assert Path("out/a.mp4.txt").read_text() == "15"
    with JobPanel.of("stretched")("a.mp4", start_seconds=0.2) as panel:
        assert panel.run().count == 6
