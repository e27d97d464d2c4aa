"""This module is a plugin whose job has a panel of its own."""

from pathlib import Path
from typing import ClassVar

import vidkit
from tests.runner.moody import install, run_vidkit
from tests.workbench.media import outputs


class Text(vidkit.Result):
    def __init__(self, text):
        self.text = text

    def save(self, path, *, progress=None):
        path.write_text(self.text)


class Named(vidkit.Job):
    name = "named"
    output_suffix = ".txt"

    prefix: str = "a"

    def run(self, source, *, progress=None):
        return Text(self.prefix + source.name)


@vidkit.hookimpl
def vidkit_jobs():
    return [Named]


@vidkit.hookimpl
def vidkit_panel(job_name):
    import ipywidgets

    from vidkit.widgets import JobPanel

    class NamedPanel(JobPanel):
        job_name = "named"
        sections: ClassVar = {"Words": ["prefix"]}

        def build_stage(self):
            self.label = ipywidgets.Label()
            return [self.label]

        def draw(self, job, entries):
            self.label.value = job.prefix + entries[0].name

        def __repr__(self):
            self.wait()
            return f"It shows {self.label.value}."

    return NamedPanel


def test_its_notebook_uses_that_panel_and_the_command_repeats_its_warnings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("x.mp4").touch()
    Path("y.mp4").touch()
    vidkit.run_batch(Named(), "y.mp4", "out", progress=False)
    environment = install(tmp_path / "site", "vidkit-named", __name__)
    words = ["run", "named", "x.mp4", "--out", "out", "-p", "prefix", "b", "--overwrite"]
    done = run_vidkit(*words, env=environment)
    assert done.stderr == "warning: This run deletes 1 output (y.mp4.txt).\n"
    assert "It shows bx.mp4." in outputs("out/named-executed.ipynb")[0]
    assert [each.read_text() for each in Path("out").glob("*.txt")] == ["bx.mp4"]
