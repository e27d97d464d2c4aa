import csv
import errno
import pickle

import pytest

import vidkit
from vidkit.errors import OptionError
from vidkit.files import write_csv
from vidkit.support import printable, whole
from vidkit.testing import numbered_video
from vidkit.widgets import ClipsPanel


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    (path := tmp_path / "a.txt").write_text("old")
    with pytest.raises(OSError, match="full"), whole(path) as scratch:  # noqa: PT012
        scratch.write_text("half")
        raise OSError("full")
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("a.txt", "old")]


def test_a_file_does_not_replace_a_folder(tmp_path):
    (tmp_path / "kept").mkdir()
    with pytest.raises(OptionError, match="kept is a folder"), whole(tmp_path / "kept") as scratch:
        scratch.write_text("new")
    assert (tmp_path / "kept").is_dir()


def test_text_cannot_become_a_formula_and_numbers_stay_numbers(tmp_path):
    cells = ["=1+1", "@x", " +y", "-z", 'a,"b"\nc', -1.5]
    write_csv(tmp_path / "a.csv", ["cell"], [{"cell": cell} for cell in cells])
    with (tmp_path / "a.csv").open(newline="") as file:
        read = [row["cell"] for row in csv.DictReader(file)]
    assert read == ["'=1+1", "'@x", "' +y", "'-z", 'a,"b"\nc', "-1.5"]


def test_a_full_disk_is_vidkits_error_and_still_an_os_error(tmp_path, numbered, monkeypatch):
    def full(*arguments, **keywords):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("numpy.savez", full)
    with pytest.raises(
        vidkit.VidkitError, match=r"^\S+a\.npz cannot be written: No space"
    ) as caught:
        vidkit.sample_clips(numbered).save(tmp_path / "a.npz")
    assert isinstance(caught.value, OSError)
    assert pickle.loads(pickle.dumps(caught.value)).errno == errno.ENOSPC


def test_work_in_progress_is_as_open_to_others_as_its_folder(tmp_path):
    (tmp_path / "plain").mkdir()
    with whole(tmp_path / "a.txt") as scratch:
        scratch.touch()
        assert scratch.parent.stat().st_mode == (tmp_path / "plain").stat().st_mode


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a\x1b[2J\n\x9b.mp4", r"a\x1b[2J\n\x9b.mp4"),
        ("caf\udce9\u202e.mp4", r"caf\udce9\u202e.mp4"),
        ("雪 9.41\u202fAM.mov", "雪 9.41\u202fAM.mov"),  # As macOS names a screen recording.
    ],
)
def test_only_what_could_upset_a_terminal_or_json_is_escaped(text, shown):
    assert printable(text) == shown


def test_outputs_go_to_the_home_folder_and_never_to_a_url(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    video = numbered_video("a.mp4", 30)
    clips = vidkit.sample_clips(video, sampler="tsn")
    assert clips.save("~/a.npz") == tmp_path / "home/a.npz"
    for save in (
        clips.save,
        lambda out: vidkit.run_batch("clips", video, out),
        lambda out: ClipsPanel(video, output_dir=out),
    ):
        with pytest.raises(OptionError, match="cannot write to s3://") as caught:
            save("s3://me:hidden@bucket/out")
        assert "hidden" not in str(caught.value)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["a.mp4", "home"]
