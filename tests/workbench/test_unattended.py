"""The notebooks in real kernels, under plain papermill and under `vidkit run`."""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import pytest

from tests.interpreter import finished
from tests.material import ROOT
from tests.workbench.browser import foreign_kernel
from tests.workbench.media import edit, few_records, notebook_of, outputs
from vidkit.lab import run_notebook
from vidkit.lab.kernel import ThisPythonKernel
from vidkit.lab.unattended import NotebookError
from vidkit.widgets import ClipsPanel, MotionPanel


def command(program, *words, status=0, **environment):
    """Run a program of this environment without activating it, and return its error output."""
    words = [Path(sys.executable).with_name(program), *words]
    done = finished(words, env=os.environ | environment)
    assert done.returncode == status, done.stderr
    return done.stderr


def papermill(name, *words, status=0):
    return command(
        "papermill", ROOT / f"notebooks/{name}.ipynb", "ran.ipynb", *words, status=status
    )


@pytest.mark.parametrize(
    ("name", "saved", "said", "pictures"),
    [
        ("clips", "demo.mp4.npz", "1 clip of 16 frames", 1),
        ("motion", "demo.mp4.motion/events.json", "3 events", 2),
        ("features", "demo-features.pkl.npz", "records, read by youtube8m", 2),
        ("audit", "audit.csv", "5 files: 1 ok", 1),
        ("shots", "shots.csv", "4 shots in 7.00 s, with 1 cut, 1 dissolve, 1 fade", 1),
    ],
)
def test_a_notebook_runs_on_its_demo_and_shows_in_a_static_viewer(name, saved, said, pictures):
    papermill(name, "-p", "output_dir", "2024")
    text, count = outputs("ran.ipynb")
    assert (said in text, count) == (True, pictures), text
    assert Path("2024/demo/results", saved).is_file()
    assert f"source: {Path('2024/demo').absolute()}" in text
    assert re.search(r"vidkit-lab: \d", text)
    assert "Warning" not in text
    # Only the panel: a widget that was closed, as a progress bar is, would open as an error.
    assert Path("ran.ipynb").read_text().count("application/vnd.jupyter.widget-view+json") == 1


def test_a_bad_source_fails_plain_papermill_with_the_cause():
    Path("007").write_bytes(b"")
    assert "007 is empty" in papermill("clips", "-p", "source", "007", status=1)


def test_run_keeps_a_failed_notebook_and_its_report():
    with pytest.raises(NotebookError, match=r"gone\.mp4 does not exist(.|\n)*motion-executed"):
        run_notebook("motion", {"source": "gone.mp4", "output_dir": "a {b}"}, html=True)
    assert nbformat.read("a {b}/motion-executed.ipynb", 4).metadata.papermill.exception
    assert "does not exist" in Path("a {b}/motion-executed.html").read_text()


def test_run_uses_this_python_and_writes_a_report_that_stands_alone(numbered, tmp_path):
    name = "<script>alert(1)<.mp4"
    shutil.copy(numbered, name)
    kernels = foreign_kernel(tmp_path / "jupyter")
    words = ["run", "clips", name, "-p", "sampler", "tsn", "--html"]
    assert command("vidkit", *words, JUPYTER_PATH=kernels, PATH="/usr/bin:/bin") == ""
    report = Path("out/clips/clips-executed.html").read_text()
    assert "data:image/png;base64" in report
    assert "sampler: tsn" in report
    assert "Run All Cells" not in report
    assert "Run them again" not in report
    assert "<script>alert" not in report
    assert not re.search(r"""(src|href)=["']https?:""", report)


def test_many_sources_run_as_a_batch_that_fails_only_at_its_end():
    few_records("set/few.pkl")
    Path("set/bad.pkl").write_bytes(b"junk")
    with pytest.raises(NotebookError, match=r"failed: bad\.pkl"):
        run_notebook("features", {"source": "set", "output_dir": "out", "workers": "1"})
    assert Path("out/few.pkl.npz").is_file()
    assert Path("out/manifest.csv").is_file()
    assert outputs("out/features-executed.ipynb")[1] == 3


def three_ways(panel, read):
    """What `read` finds in the panel's own output, in papermill's and in the command's."""
    settings = panel.settings
    [path] = settings.save(panel.run())
    panel.wait()
    panel.exported.button.click()
    parameters = shutil.move(shlex.split(panel.exported.saved.text)[-1], "exported.yaml")
    found = [read(path)]
    for unattended in (
        lambda: papermill(panel.job_name, "-f", parameters),
        lambda: command(*shlex.split(panel.exported.command.text)),
    ):
        shutil.rmtree(settings.output_dir)
        unattended()
        found.append(read(path))
    return found


def test_clips_are_the_same_three_ways(numbered):
    shutil.copy(numbered, "it's a $clip.mp4")
    with ClipsPanel("it's a $clip.mp4") as panel:
        changes = {"sampler": "strided", "sampler.clips": 3, "sampler.train": True, "seed": 11}
        changes |= {"transform": "resize_crop", "transform.crop": "random"}
        changes |= {"transform.mean": "0.1, 0.2, 0.3", "frame_range": "20, 280"}
        for name, value in changes.items():
            edit(panel, name, value)
        own, *others = three_ways(panel, lambda path: dict(np.load(path)))
    assert own["indices"].shape[0] == 3
    for other in others:
        np.testing.assert_equal(other, own)


def test_motion_is_the_same_three_ways(square):
    def read(folder):
        events = json.loads((folder / "events.json").read_text())["events"]
        return events, {each.name: each.read_bytes() for each in folder.glob("*.png")}

    with MotionPanel(square) as panel:
        edit(panel, "subtractor", "mog2")
        edit(panel, "subtractor.history", 200)
        edit(panel, "padding_seconds", 0.25)
        panel.regions.tools["ignore"].value = True
        panel.regions.pointer.pointed([(0, 0), (0.4, 0), (0.4, 1), (0, 1)])
        own, *others = three_ways(panel, read)
    [event] = own[0]
    assert event["box"][0] >= 64
    assert others == [own, own]


def test_running_a_cell_again_closes_its_earlier_panel(square):
    count = """
import os
from ipywidgets.widgets.widget import _instances
def held():
    files = [os.path.realpath(f"/proc/self/fd/{fd}") for fd in os.listdir("/proc/self/fd")]
    return len(_instances), files.count(source)
counts = []
"""
    make = "panel = ClipsPanel(source)\npanel.wait()\ncounts.append(held())\npanel"
    cells = [
        f"from vidkit.widgets import ClipsPanel\nsource = {str(square)!r}{count}",
        "other = ClipsPanel(source)\nother.wait()",
        *[make] * 3,
        "assert len(set(counts)) == 1, counts\nassert other.widget.comm is not None",
        "assert panel._memory is None, 'an unattended run must not recall anything'",
    ]
    assert run_notebook(notebook_of(*cells)) == [Path("own-executed.ipynb")]


def test_a_kernel_that_has_finished_is_not_interrupted():
    """The kernel's children get its signals, and this one stays until it is told to go."""
    watch = "import signal, sys; signal.pthread_sigmask(signal.SIG_BLOCK, [2]); print(flush=True)"
    watch += "; input(); open('signals', 'w').write(str(len(signal.sigpending())))"
    code = f"""
import os, subprocess, sys
child = subprocess.Popen([sys.executable, "-c", {watch!r}], stdin=-1, stdout=-1)
child.stdout.readline()
kernel = get_ipython().kernel
def shut_down(restart, usual=kernel.do_shutdown):
    child.communicate(b"\\n")
    return usual(restart)
kernel.do_shutdown = shut_down
"""
    run_notebook(notebook_of(code))
    assert Path("signals").read_text() == "0"


def test_a_kernel_whose_port_was_taken_is_started_again(monkeypatch):
    usual, starts = ThisPythonKernel._async_launch_kernel, []

    async def launch(manager, *arguments, **named):
        if not starts:
            taken.bind((manager.ip, manager.stdin_port))
            taken.listen()
        starts.append(manager)
        await usual(manager, *arguments, **named)

    monkeypatch.setattr(ThisPythonKernel, "_async_launch_kernel", launch)
    with socket.socket() as taken:
        run_notebook(notebook_of("open('ran', 'x').close()"))
    assert (len(starts) > 1, Path("ran").exists()) == (True, True)


def test_a_run_waits_for_a_kernel_that_is_slow_to_end_its_output():
    code = """
import time
session = get_ipython().kernel.session
def send(stream, kind, *more, usual=session.send, **named):
    if kind == "status":
        del session.send
        time.sleep(5)
        open("late", "w").close()
    return usual(stream, kind, *more, **named)
session.send = send
"""
    run_notebook(notebook_of(code))
    assert Path("late").exists()


def test_ctrl_c_still_interrupts_a_running_cell():
    code = """
import os, time
try:
    os.kill(os.getppid(), 2)
    time.sleep(600)
except KeyboardInterrupt:
    open("interrupted", "w").close()
"""
    subprocess.run([sys.executable, "-m", "vidkit", "run", notebook_of(code)], capture_output=True)
    assert Path("interrupted").exists()
