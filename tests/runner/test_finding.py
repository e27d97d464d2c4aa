import pytest

from tests.runner.test_lists import make
from vidkit.errors import SourceError
from vidkit.lists.find import find_sources, is_single
from vidkit.runner.tasks import plan


@pytest.fixture
def tree(tmp_path, monkeypatch):
    make(tmp_path / "data", "cat/v10.mp4", "cat/v2.MOV", "cat/notes.txt", "cat/._v2.MOV")
    make(tmp_path / "data", "dog/deep/x.mp4", "dog/frames/001.jpg", "cover.jpg", "loose.nii.gz")
    make(tmp_path / "data", "out/.vidkit-batch/", "out/event.mp4", "cat/a.pkl", "odd/a.xyz")
    (tmp_path / "data/dog/loop").symlink_to(tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "data"


def keys(sources, **options):
    return [entry.key for entry in find_sources(sources, **options)]


def names(*sources):
    return [task.name for task in plan(find_sources(sources))]


def test_a_folder_is_searched_with_its_subfolders_as_labels(tree):
    assert [(entry.key, entry.labels) for entry in find_sources(tree)] == [
        ("cat/v2.MOV", ("cat",)),
        ("cat/v10.mp4", ("cat",)),
        ("dog/deep/x.mp4", ("dog",)),
        ("dog/frames", ("dog",)),
        ("loose.nii.gz", ()),
    ]
    assert keys(tree, kind="features") == ["cat/a.pkl"]


def test_globs(tree):
    (tree / "dog/deep/loop").symlink_to(tree)
    assert keys("data/**/*.mp4") == ["cat/v10.mp4", "dog/deep/x.mp4"]
    assert keys("data/cat/*") == ["v2.MOV", "v10.mp4"]
    assert keys("data/odd/*.xyz") == ["a.xyz"]
    assert keys("data/**") == keys("data")


def test_brackets_in_a_real_name_are_not_a_pattern(tree):
    make(tree, "[2024]/clip [1].mp4")
    assert keys("data/[2024]/clip [1].mp4") == keys("data/[2024]/*.mp4") == ["clip [1].mp4"]


def test_finding_nothing_is_an_error(tree):
    with pytest.raises(SourceError, match="holds no videos"):
        find_sources(tree / "odd")
    with pytest.raises(SourceError, match="matches no videos"):
        find_sources("data/*.webm")


def test_one_source_or_many(tree):
    assert all(map(is_single, ["data/cat/v10.mp4", "data/dog/frames", "gone.mp4"]))
    assert not any(map(is_single, ["data", "data/*.mp4", "data/cat/notes.txt", ["a.mp4"]]))


def test_outputs_mirror_the_tree_below_all_that_was_given(tree):
    assert names("data/cat/v10.mp4") == ["v10.mp4"]
    assert names("data/cat/v10.mp4", "data/dog/deep/x.mp4") == ["cat/v10.mp4", "dog/deep/x.mp4"]
    assert names("data/cat", "data/dog/deep/../deep") == [
        "cat/v2.MOV",
        "cat/v10.mp4",
        "dog/deep/x.mp4",
    ]
    assert names("data/cat", "data/cat/v2.MOV") == ["v2.MOV", "v10.mp4"]


def test_a_list_cannot_lead_outputs_out_of_their_folder(tree):
    (tree / "cat/list.txt").write_text(f"v10.mp4\n../dog/deep/x.mp4\n{tree}/loose.nii.gz\n")
    assert names("data/cat/list.txt") == ["cat/v10.mp4", "dog/deep/x.mp4", "loose.nii.gz"]
