import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.runner.moody import (
    dataset,
    install,
    is_gone,
    openings,
    run_vidkit,
    start_vidkit,
    wait_until,
)
from tests.workbench.media import few_records
from vidkit.cli import main


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs `vidkit` in this process, in an empty folder; gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, words)))
        return stop.value.code, *capsys.readouterr()

    return run


def test_info(command, numbered):
    status, output, _ = command("info", numbered)
    assert status == 0
    assert "numbered.mp4: 300 frames of 128x96, 30 fps" in output
    status, output, errors = command("info", "gone.mp4", numbered, "--json")
    facts = json.loads(output)
    assert (facts["frame_count"], facts["keyframe_count"], facts["decoder"]) == (300, 10, "pyav")
    assert status == 1
    assert errors.endswith("gone.mp4 does not exist.\n")


def test_clips_with_a_components_flags(command, numbered):
    words = ("clips", numbered, "--out", "out", "--sampler", "uniform", "--sampler-clips", 4)
    status, output, _ = command(*words)
    assert status == 0
    assert output.startswith(f"Wrote {Path.cwd() / 'out/numbered.mp4.npz'}")
    assert np.load("out/numbered.mp4.npz")["data"].shape == (4, 3, 16, 112, 112)
    assert command(*words)[1].startswith("Already done")


def test_the_other_jobs(command, numbered, tmp_path):
    shard = few_records(tmp_path / "shards/few.pkl")
    assert command("features", "shards", "-o", "features")[0] == 0
    assert command("motion", numbered, "-o", "motion")[0] == 0
    assert "1 file: 1 ok" in command("audit", numbered, "-o", "audit", "--no-peers")[1]
    made = (
        f"features/{shard.name}.npz",
        "motion/numbered.mp4.motion/events.csv",
        "audit/audit.csv",
    )
    assert all(Path(path).is_file() for path in made)


@pytest.fixture
def terminal(capsys, monkeypatch):
    monkeypatch.setattr("_pytest.capture.CaptureIO.isatty", lambda self: True, raising=False)


@pytest.mark.usefixtures("terminal")
def test_a_batch_shows_its_rate_and_fails_if_a_source_did(command, plugin, tmp_path):
    data = dataset(tmp_path / "data", a=1, **{"b\x1b[2J": "bad"})
    status, output, errors = command("clips", data, "--out", "out")
    assert status == 1
    assert "1 done, 1 failed" in output
    assert "b\\x1b[2J.moody is not a video" in output
    assert "2/2 [" in errors
    assert "source" in errors


@pytest.mark.usefixtures("terminal")
def test_a_lone_source_shows_its_frames(command, plugin, tmp_path):
    source = dataset(tmp_path, a="slow") / "a.moody"
    errors = command("clips", source, "--out", "out", "--sampler", "tsn")[2]
    assert "/8 [" in errors
    assert "frame" in errors


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("gone.mp4", 1, "gone.mp4 does not exist."),
        ("junk.mp4", 1, "junk.mp4"),
        ("junk.mp4 --sampler unifrom", 2, "Did you mean 'uniform'?"),
        ("junk.mp4 --sampler unifrom --sampler-clips 2", 2, "Did you mean 'uniform'?"),
        ("junk.mp4 --sampler-clips many", 2, "clips='many' is not allowed"),
        ("junk.mp4 --sampler-segments 3", 2, "--sampler tsm or tsn"),
        ("junk.mp4 --decoder-pattern *.png", 2, "--decoder images"),
        ("junk.mp4 --workers 0", 2, "workers=0 is not allowed"),
        ("junk.mp4 --out junk.mp4/below", 1, "Not a directory"),
    ],
)
def test_an_error_is_one_line(command, words, status, cause):
    Path("junk.mp4").write_text("junk")
    result = command("clips", "-q", "--out", "out", *words.split())
    assert result[:2] == (status, "")
    [line] = result[2].splitlines()
    assert line.startswith("error: ")
    assert cause in line


def test_a_misspelt_flag_gets_a_suggestion(command):
    status, _, errors = command("clips", "a.mp4", "--out", "out", "--sampler-clisp", 4)
    assert status == 2
    assert "--sampler-clips" in errors


def test_a_plugins_options_become_flags_and_help(tmp_path, plugin, numbered):
    text = " ".join(run_vidkit("clips", "--help", env=plugin).stdout.split())
    assert "--sampler-step-frames N (every_nth) The gap between frames. [default: 10]" in text
    assert "One of: early, late." in text
    flags = ("--sampler", "every_nth", "--sampler-step-frames", 7, "--sampler-backwards")
    assert run_vidkit("clips", numbered, "--out", tmp_path, *flags, env=plugin).returncode == 0
    assert np.load(tmp_path / "numbered.mp4.npz")["indices"].tolist() == [[21, 14, 7, 0]]


RIVAL = """
import vidkit

class Rival(vidkit.Sampler):
    name = "every_nth"
    def indices(self, info, rng): ...
    @classmethod
    def unavailable(cls):
        return "it needs libfoo."

@vidkit.hookimpl
def vidkit_samplers():
    return [Rival]
"""


def test_plugins_tells_what_is_wrong_and_goes_on(tmp_path):
    (tmp_path / "rival.py").write_text(RIVAL)
    install(tmp_path, "vidkit-rival", "rival")
    install(tmp_path, "vidkit-broken", "not_there")
    result = run_vidkit("plugins", env=install(tmp_path))
    text = " ".join(result.stdout.split())
    assert result.returncode == 0
    assert "pyav vidkit-lab" in text
    assert (
        "vidkit-moody Every so many frames [from the start]. name collision with vidkit-rival"
        in text
    )
    assert "vidkit-rival unavailable: it needs libfoo." in text
    assert "Broken plugins vidkit-broken (not_there): ModuleNotFoundError" in text


def test_run_and_lab_pass_on_what_was_typed(command, monkeypatch):
    calls = []
    monkeypatch.setattr("vidkit.lab.run_notebook", lambda *a, **k: calls.append((*a, k)) or ["r"])
    monkeypatch.setattr("vidkit.lab.start_lab", lambda *a: calls.append(a) or 5)
    words = ("-p", "source", "a b.mp4", "-p", "shift", "-1", "--out", "o", "-f", "p.yaml", "--html")
    assert command("run", "clips", *words) == (0, "r\n", "")
    assert command("lab", "--no-browser", "--port", 8899)[0] == 5
    assert calls == [
        (
            "clips",
            {"source": "a b.mp4", "shift": "-1", "output_dir": "o"},
            {"parameters_file": Path("p.yaml"), "executed": None, "html": True},
        ),
        (None, ["--no-browser", "--port", "8899"]),
    ]
    assert "takes a name and a value" in command("run", "clips", "-p", "seed=1")[2]


@pytest.mark.parametrize("words", ["--help", "plugins", "motion --help", "clips {} --out out"])
def test_the_commands_own_process_loads_no_heavy_library(words, numbered, tmp_path):
    heavy = "av cv2 decord numba torch cupy ipywidgets matplotlib distributed papermill".split()  # noqa: SIM905
    script = (
        "import atexit, sys; from vidkit.cli import main; "
        f"atexit.register(lambda: print('loaded:', [m for m in {heavy} if m in sys.modules])); "
        "main()"
    )
    words = [sys.executable, "-c", script, *(word.format(numbered) for word in words.split())]
    assert subprocess.check_output(words, cwd=tmp_path, text=True).endswith("loaded: []\n")


@pytest.mark.parametrize(
    ("mood", "limit", "cause"),
    [("crash", 300, "crashed its worker (Segm"), ("hang", 1, "made no progress for 1 s")],
)
def test_a_lone_source_that_crashes_or_hangs_is_one_line_too(tmp_path, plugin, mood, limit, cause):
    source = dataset(tmp_path, a=mood) / "a.moody"
    result = run_vidkit("clips", source, "--out", tmp_path / "out", "--timeout", limit, env=plugin)
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert line.startswith(f"error: a.moody: It {cause}")


def test_a_lone_sources_worker_dies_with_the_command(tmp_path, plugin):
    source = dataset(tmp_path, a="wait") / "a.moody"
    with start_vidkit("clips", source, "--out", tmp_path / "out", env=plugin) as process:
        try:
            wait_until(lambda: openings(tmp_path, "a"))
        finally:
            process.kill()
    wait_until(lambda: is_gone(openings(tmp_path, "a")[0]["pid"]))


def test_info_takes_a_lists_root_and_tells_files_of_one_name_apart(command, numbered):
    for folder in ("data/a", "data/b"):
        Path(folder).mkdir(parents=True)
    Path("data/a/x.mp4").symlink_to(numbered)
    Path("data/b/x.mp4").touch()
    Path("list.txt").write_text("a/x.mp4 1 2\nb/x.mp4 1 2\n")
    status, output, errors = command("info", "list.txt", "--root", "data", "--layout", "videos")
    assert status == 1
    assert "data/a: x.mp4: 300 frames" in output
    assert "data/b: x.mp4 is empty" in errors


def test_ctrl_c_during_start_up_prints_nothing(tmp_path):
    (tmp_path / "numpy.py").write_text("raise KeyboardInterrupt")
    result = run_vidkit("plugins", env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert (result.returncode, result.stderr) == (130, "")


def test_a_log_gets_no_progress_bar(tmp_path, plugin):
    data = dataset(tmp_path / "data", a="slow", b=1)
    result = run_vidkit("clips", data, "--out", tmp_path / "out", env=plugin)
    assert (result.returncode, result.stderr) == (0, "")


def test_redirected_output_is_utf8_whatever_the_code_page(tmp_path, numbered):
    (named := tmp_path / "猫.mp4").write_bytes(numbered.read_bytes())
    result = run_vidkit("info", named, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert result.stdout.startswith("猫.mp4: 300 frames"), result.stderr
