"""Archives, and folders and globs at URLs, as sources of sources."""

import io
import shutil
import tarfile
import zipfile

import pytest

import vidkit
from tests.sources.finding import entries_of
from vidkit.errors import SourceError, VidkitWarning
from vidkit.lists.find import is_single

TREE = {
    "cat/v10.mp4": b"1",
    "cat/v2 é.mp4": b"2",
    "dog/deep/x.avi": b"3",
    "dog/a.txt": b"",
    ".x.mp4": b"",
}
FOUND = [("cat/v2 é.mp4", ("cat",)), ("cat/v10.mp4", ("cat",)), ("dog/deep/x.avi", ("dog",))]


def write_archive(path, files):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in files.items():
                archive.writestr(name, data)
        return path
    with tarfile.open(path, "w:gz" if path.suffix == ".tgz" else "w") as archive:
        for name, data in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return path


def found(sources, **options):
    return [(entry.key, entry.labels) for entry in entries_of(sources, **options)]


def contents(entries):
    return [entry.local_path().read_bytes() for entry in entries]


@pytest.fixture(params=["folder", "tar", "tgz", "zip", "http", "remote tar", "s3"])
def tree(request, server):
    """The same files in each kind of place, and how a path below them is spelt."""
    for name, data in TREE.items():
        (path := server.folder / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    kind = request.param
    if kind == "s3":
        request.getfixturevalue("s3").pipe({f"videos/tree/{n}": data for n, data in TREE.items()})
    tops = {"folder": server.folder, "http": server.url, "s3": "s3://videos"}
    if kind in tops:
        return f"{tops[kind]}/tree", f"{tops[kind]}/tree/{{}}".format
    archive = write_archive(server.folder / f"tree.{kind.split()[-1]}", TREE)
    top = f"{server.url}/tree.tar" if kind == "remote tar" else str(archive)
    return top, f"{'zip' if kind == 'zip' else 'tar'}://{{}}::{top}".format


def test_a_tree_gives_the_same_entries_wherever_it_is(tree, tmp_path):
    top, below = tree
    assert found(top) == found(below("**")) == FOUND
    assert contents(entries_of(top)) == [b"2", b"1", b"3"]
    assert found(below("**/*.mp4")) == FOUND[:2]
    assert found(below("cat")) == [("v2 é.mp4", ()), ("v10.mp4", ())]
    assert [is_single(each) for each in (top, below("*"), below("cat/v10.mp4"))] == [0, 0, 1]
    with pytest.raises(SourceError, match="matches no videos"):
        found(below("*/*.webm"))

    (tmp_path / "list.txt").write_text("cat/v2 é.mp4 1\ndog/deep/x 2\ncat/gone.mp4 3\n", "utf-8")
    with pytest.warns(VidkitWarning, match="1 of 3 sources are missing: cat/gone.mp4"):
        entries = vidkit.read_list(tmp_path / "list.txt", root=top, missing="skip")
    assert [entry.key for entry in entries] == ["cat/v2 é.mp4", "dog/deep/x.avi"]
    assert contents(entries) == [b"2", b"3"]


@pytest.mark.parametrize("ending", [".tar", ".zip"])
def test_shards_are_labelled_as_in_webdataset(tmp_path, ending):
    first = {"a.mp4": b"", "a.cls": b"3\n", "b.left.mp4": b"", "b.json": b'{"label": [1, 2]}'}
    write_archive(tmp_path / f"s-08{ending}", first)
    write_archive(tmp_path / f"s-09{ending}", {"a.mp4": b"", "a.json": b"[]"})
    alone = [("a.mp4", (3,)), ("b.left.mp4", (1, 2)), ("a.mp4", ())]
    assert found(tmp_path / f"s-{{08..09}}{ending}") == alone
    (tmp_path / "shards.txt").write_text(f"s-08{ending}\ns-09{ending}\n")
    together = [
        (f"s-0{n}{ending}/{key}", labels) for n, (key, labels) in zip("889", alone, strict=True)
    ]
    for source in (tmp_path, tmp_path / f"*{ending}", tmp_path / "shards.txt"):
        assert found(source) == together
    (tmp_path / "loose.mp4").touch()
    assert found(tmp_path) == [("loose.mp4", ())]


def test_one_folder_around_the_classes_is_no_label(tmp_path):
    archive = write_archive(tmp_path / "a.tgz", {"set/run/a.avi": b"", "set/jump/b.avi": b""})
    assert [labels for _, labels in found(archive)] == [("jump",), ("run",)]


def test_a_cut_archive_says_so(tmp_path):
    archive = write_archive(tmp_path / "a.tar", {"a.mp4": bytes(2000), "b.mp4": bytes(2000)})
    archive.write_bytes(archive.read_bytes()[:4000])
    with pytest.warns(VidkitWarning, match="cut off or damaged"):
        first, second = entries_of(archive)
    assert contents([first]) == [bytes(2000)]
    with pytest.raises(SourceError, match="ends before its 2000 bytes"):
        contents([second])
    with pytest.raises(SourceError, match="holds no videos"):
        entries_of(write_archive(tmp_path / "b.zip", {"a.txt": b""}))


def test_a_member_is_found_again_in_a_rewritten_archive(tmp_path):
    [entry] = entries_of(write_archive(tmp_path / "a.tar", {"a.mp4": b"old"}))
    before = entry.state()
    write_archive(tmp_path / "a.tar", {"first.mp4": bytes(20_000), "a.mp4": b"new"})
    assert contents([entry]) == [b"new"]
    assert entry.state() != before


def test_a_list_may_be_remote_and_may_hold_urls(server, video):
    rows = f"a.mp4,1\n{server.url}/a.mp4?sig=hunter2,2\ntar://run/a.mp4::plain.tar 3\n"
    (server.folder / "list.txt").write_text(rows)
    entries = vidkit.read_list(f"{server.url}/list.txt", missing="error")
    assert found(entries) == [("a.mp4", (1,)), ("a.mp4", (2,)), ("plain.tar/run/a.mp4", (3,))]
    assert contents(entries) == [video.read_bytes()] * 3
    with pytest.raises(SourceError, match="is not a row of frames") as caught:
        vidkit.read_list(rows.splitlines()[1].removesuffix(",2").encode(), layout="frames")
    assert "hunter2" not in str(caught.value)


def test_camcorders_endings_are_videos(tmp_path, video):
    for name in ("MOV001.MOD", "MOV001.MOI", "MOV002.TOD", "tape.m2t"):
        shutil.copy(video, tmp_path / name)
    assert [key for key, _ in found(tmp_path)] == ["MOV001.MOD", "MOV002.TOD", "tape.m2t"]


def test_a_memory_card(shared):
    assert len(entries_of(shared / "faults/frames/card")) == 3
