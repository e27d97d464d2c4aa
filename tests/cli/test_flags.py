import shlex
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.jobs import JOBS, job_class
from vidkit.cli import main
from vidkit.errors import OptionError
from vidkit.host.flags import command_line, flags_of
from vidkit.host.shell import shell_line

pytestmark = pytest.mark.usefixtures("plugin")


class ParsedError(Exception):
    pass


def parsed(words):
    """The job, sources and folder that the command would give to a batch."""

    def stop(*arguments, **_):
        raise ParsedError(*arguments)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(ParsedError) as caught:  # noqa: PT012
        patch.setattr("vidkit.runner.run.run_batch", stop)
        main(words)
    return caught.value.args


def job_from(line):
    return parsed(shlex.split(f"{line} a b --out out"))[0]


def assert_round_trip(job, sources=("it's a.mp4", "$(b).mp4")):
    program, *words = shlex.split(command_line(job, sources, "my out"))
    assert (program, *parsed(words)) == ("vidkit", job, list(sources), "my out")


@pytest.mark.parametrize("name", JOBS)
def test_defaults_need_no_flags_and_no_two_flags_share_a_name(name):
    assert command_line(job_class(name)(), "-a", "out") == f"vidkit {name} ./-a --out out"
    assert job_from(name) == job_class(name)()
    flags = [flag.name for flag in flags_of(job_class(name))]
    assert len(set(flags)) == len(flags)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("clips", {"sampler": {"name": "dense", "train": True}, "frame_range": (3, 99)}),
        ("clips", {"transform": {"name": "resize_crop", "normalize": False, "crop": "none"}}),
        ("clips", {"decoder": {"name": "nifti", "window": (-1000, 0.1)}, "seed": 2**70}),
        ("clips", {"decoder": {"name": "images", "pattern": "[1]"}}),
        ("motion", {"watch": [[[0, 0], [9, 0], [9, 9.5]]], "event_clips": True}),
        ("motion", {"subtractor": {"name": "mog2", "variance_threshold": 16, "history": 9}}),
        ("motion", {"subtractor": "knn"}),
        ("features", {"loader": {"name": "youtube8m", "max_len": 7}, "vocabulary": "my words.csv"}),
        ("audit", {"sampler": "uniform", "peers": False}),
    ],
)
def test_a_command_line_gives_back_its_job(name, values):
    assert_round_trip(job_class(name)(**values))


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    step_frames=st.integers(),
    backwards=st.booleans(),
    note=st.none() | st.text() | st.sampled_from(["null", "none", "1", '"a"', "--out", "a: b"]),
    weights=st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=3),
)
def test_any_values_of_a_plugins_options_come_back(**options):
    assert_round_trip(job_class("clips")(sampler={"name": "every_nth", **options}))


@pytest.mark.parametrize("typed", ["3,99", "'[3, 99]'", "'(3, 99)'"])
def test_pairs_as_people_type_them(typed):
    assert job_from(f"clips --frame-range {typed}").frame_range == (3, 99)


def test_an_option_alone_adjusts_the_default_component():
    default = job_class("motion")().subtractor
    assert job_from("motion --subtractor-tolerance 7").subtractor == default.model_copy(
        update={"tolerance": 7}
    )


def test_an_option_never_switches_the_component_and_a_named_one_has_its_documented_values():
    motion = job_class("motion")
    expected = motion(subtractor={"name": "mog2", "history": 77})
    assert expected.subtractor.background_ratio == 0.75
    assert job_from("motion --subtractor mog2 --subtractor-history 77") == expected
    options = {"subtractor_options": {"history": 77}}
    assert motion.from_parameters({"subtractor": "mog2"} | options) == expected
    with pytest.raises(OptionError, match="consensus has no option 'history'"):
        motion.from_parameters(options)
    with pytest.raises(SystemExit, match="2"):
        main(["motion", "a.mp4", "--out", "out", "--subtractor-history", "77"])


@pytest.mark.parametrize(("switch", "value"), [("--", True), ("--no-", False)])
def test_a_yes_or_no_without_a_default_is_a_switch(tmp_path, switch, value):
    (model := tmp_path / "export.onnx").touch()
    flags = ["--model", str(model), f"{switch}onnx-normalizes", "--top-k", "3"]
    job = parsed(["clips", "*.mp4", "--out", "out", *flags])[0]
    assert job.onnx_normalizes is value
    assert shlex.split(command_line(job, "*.mp4", "out"))[5:] == flags


@pytest.mark.parametrize(
    ("word", "quoted"),
    [
        (r"C:\clips\a.mp4", r"C:\clips\a.mp4"),
        (r"C:\Ann's clips\a&b.mp4", r"""  "C:\Ann's clips\a&b.mp4"  """.strip()),
        ("C:\\my clips\\", '"C:\\my clips\\\\"'),
        (r"\\nas\c$\$new.mp4", r'"\\nas\c$\`$new.mp4"'),
        ("[[0, 1], [2, 3]]", '"[[0, 1], [2, 3]]"'),
        ("a,b", '"a,b"'),
        ('{"id": "007", "all": true}', """  "{id: '007', all: true}"  """.strip()),
    ],
)
def test_windows_gets_double_quotes(word, quoted, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        line = shell_line(["vidkit", word])
    assert line == f"vidkit {quoted}"
