"""Remote sources in jobs, batches, datasets, commands and notebooks."""

import json
import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from nbformat import v4, write

import vidkit
from tests.features.records import youtube8m_record
from tests.sources.test_collections import write_archive
from vidkit.errors import OverwriteError, SourceError, VidkitError, VidkitWarning
from vidkit.jobs.clips import ClipsJob
from vidkit.lab import run_notebook
from vidkit.lab.settings import Batching, Settings
from vidkit.runner import tasks
from vidkit.testing import demo_features

JOB = {"name": "clips", "sampler": "tsn"}


def all_bytes(folder):
    return b"".join(each.read_bytes() for each in folder.rglob("*") if each.is_file())


def test_a_batch_mixes_sources_keeps_secrets_and_stays_in_its_folder(server, video, tmp_path):
    data, out = video.read_bytes(), tmp_path / "deep/out"
    names = ("../../up.mp4", "/root.mp4", "..\\..\\back.mp4", "C:/drive.mp4")
    odd = write_archive(server.folder / "odd.tar", dict.fromkeys(names, data))

    def run(signature):
        urls = [f"{server.url}/{name}?sig={signature}" for name in ("a.mp4", "odd.tar", "no.mp4")]
        return vidkit.run_batch(JOB, [*urls, data, video], out, workers=1, progress=False)

    summary = run("hunter2")
    assert (len(summary.done), [each.status for each in summary.failed]) == (7, ["missing"])
    assert sorted(tmp_path.rglob("*.npz")) == sorted(summary.outputs)
    assert all(out in path.resolve().parents for path in summary.outputs)
    assert b"hunter2" not in all_bytes(out) + summary.summary().encode()
    assert len(run("signed-again").already_done) == 7
    write_archive(odd, {names[0]: data})
    assert len(run("signed-again").done) == 1


def test_urls_that_differ_in_their_query_get_their_own_outputs(server, tmp_path):
    urls = [f"{server.url}/a.mp4?id={n}" for n in (1, 2, 1)]
    summary = vidkit.run_batch(JOB, urls, tmp_path / "out", workers=1, progress=False)
    assert len(set(summary.outputs)) == len(summary.done) == 2


def test_sources_on_two_drives_are_named_in_full():
    entries = [
        SimpleNamespace(
            place=SimpleNamespace(parts=(drive, "v", "a.mp4")),
            key="a.mp4",
            is_local=True,
            address=drive,
        )
        for drive in ("C:", "D:")
    ]
    assert tasks._mirrored(entries) == ["C/v/a.mp4", "D/v/a.mp4"]


@pytest.mark.parametrize("output", ["../a", "/a", "x\\..\\..\\a", "C:\\a", "c:/a", "\\\\host\\a"])
def test_a_manifest_cannot_name_a_file_outside_its_folder(output, tmp_path):
    (out := tmp_path / "out").mkdir()
    header = {"format": "vidkit-manifest", "format_version": 1, "job": "other", "settings": {}}
    lines = [
        {"name": name, "source": "a", "status": "done", "output": name, "facts": {}}
        for name in ("x/..a.npz", output)
    ]
    (out / "manifest.jsonl").write_text("\n".join(map(json.dumps, [header, *lines])))
    (out / "x").mkdir()
    for path in (out / "x/..a.npz", tmp_path / "a"):
        path.touch()
    with pytest.raises(OverwriteError, match=r"deletes 1 output \(x/\.\.a\.npz\)"):
        vidkit.run_batch("clips", tmp_path / "a", out)


def test_a_dataset_reads_shards_in_workers(server, video):
    torch = pytest.importorskip("torch")
    from vidkit.training import ClipDataset

    shard = {"a.mp4": video.read_bytes(), "a.cls": b"2"}
    write_archive(server.folder / "shard.tar", shard)
    dataset = ClipDataset([f"{server.url}/shard.tar", (video, 1)], sampler="tsn")
    first = dataset[0]
    remote, local = torch.utils.data.DataLoader(dataset, batch_size=None, num_workers=1)
    assert (remote["label"], local["label"]) == (2, 1)
    assert torch.equal(remote["data"], local["data"])
    assert torch.equal(remote["data"], first["data"])
    assert pickle.loads(pickle.dumps(dataset.entries)) == dataset.entries


def test_features_are_loaded_from_anywhere_but_never_in_part(server, scratch):
    path = demo_features(server.folder / "features")
    expected = vidkit.load_features(path)
    shard = write_archive(server.folder / "f.tar", {path.name: path.read_bytes()})
    for source in (f"{server.url}/features/{path.name}", path.read_bytes(), shard):
        assert np.array_equal(vidkit.load_features(source)[1]["rgb_data"], expected[1]["rgb_data"])
    assert not list(scratch.iterdir())
    with pytest.raises(SourceError, match="Leave the stretch out"):
        vidkit.load_features(vidkit.Entry(path, start_seconds=1))


def test_features_are_loaded_from_a_remote_archive(server):
    write_archive(server.folder / "f.tar", {"a.pkl": pickle.dumps(youtube8m_record())})
    assert vidkit.load_features(f"{server.url}/f.tar").ids == ["video0"]


def test_an_audit_shows_the_url(server):
    (server.folder / "l.csv").write_text("clip\na.mp4\n")
    [file] = vidkit.audit(f"{server.url}/l.csv?sig=1", columns={"path": "clip"}, peers=False)
    assert (file.status, file.path) == ("ok", f"{server.url}/a.mp4")


def test_exports_leave_secrets_out_and_say_so(server, tmp_path):
    (tmp_path / "l.csv").write_text("clip,from\na.mp4,1\n")
    server.secret, url = "hunter2", f"{server.url}/a.mp4"
    many = Batching(root=f"{server.url}/?sig=hunter2", columns="path=clip,start_seconds=from")
    for settings in (
        Settings(ClipsJob(), f"{url}?sig=hunter2", tmp_path),
        Settings(ClipsJob(), tmp_path / "l.csv", tmp_path, many),
    ):
        assert len(vidkit.open(settings.entries()[0])) == 60
        for text in (settings.command(), settings.record(), settings.export().read_text()):
            assert server.url in text
            assert "hunter2" not in text
            assert "left out" in text
    assert "--columns path=clip,start_seconds=from" in settings.command()
    assert "left out" not in Settings(ClipsJob(), url, tmp_path).command()


def test_an_executed_notebook_holds_no_secret(server, tmp_path):
    server.secret = "hunter2"
    cells = [
        v4.new_code_cell("source = None", metadata={"tags": ["parameters"]}),
        v4.new_code_cell(
            "from urllib.request import urlopen\nprint(urlopen(source).status, source)"
        ),
        v4.new_code_cell("raise ValueError(source)"),
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    write(v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), tmp_path / "own.ipynb")
    given, executed = {"source": f"{server.url}/a.mp4?sig=hunter2"}, tmp_path / "done.ipynb"
    with pytest.warns(VidkitWarning, match="left out"), pytest.raises(VidkitError) as caught:
        run_notebook(tmp_path / "own.ipynb", given, executed=executed)
    text = executed.read_text()
    assert "hunter2" not in text + str(caught.value)
    assert f"200 {server.url}/a.mp4" in text
    assert "left out" in text
