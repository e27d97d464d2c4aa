"""Features that come back in: vidkit's own .npz files, and .npy files."""

from pathlib import Path

import numpy as np
import pytest

import vidkit
from tests.features.records import football_record, pickled, youtube8m_record
from vidkit.errors import SourceError, VidkitWarning
from vidkit.host.registry import installed
from vidkit.testing import demo_features


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(installed(), "registrations", list(installed().registrations))


def rows(path, count):
    Path(path).parent.mkdir(exist_ok=True, parents=True)
    np.save(path, values := np.random.default_rng(count).random((count, 4), np.float32))
    return values


@pytest.mark.parametrize("load", [vidkit.load_features, vidkit.load_result])
@pytest.mark.parametrize("kind", ["record", "shard", "football"])
def test_what_features_saved_comes_back_whole(kind, load, tmp_path):
    if kind == "shard":
        first = vidkit.load_features(demo_features(tmp_path), vocabulary="vocabulary.csv")[:3]
    elif kind == "record":
        first = vidkit.load_features(pickled(Path("a.pkl"), youtube8m_record()))
    else:
        unlabelled = {key: each for key, each in football_record().items() if "label" not in key}
        first = vidkit.load_features(pickled(Path("a.pkl"), [football_record(), unlabelled]))
    again = load(first.save("saved.npz"))
    assert (again.ids, list(again.keys())) == (first.ids, list(first.keys()))
    assert [*map(sorted, again.label_names)] == [*map(sorted, first.label_names)]
    for name, array in first.to_dict().items():
        np.testing.assert_array_equal(again[name], array, name, strict=True)


def test_long_rows_are_cut_only_on_request():
    long, _ = rows("set/a.npy", 700), rows("set/b.npy", 5)
    np.testing.assert_array_equal(vidkit.load_features("set/a.npy")["rgb_data"], long)
    both = vidkit.load_features("set")
    assert (both["rgb_data"].shape, both["rgb_len"].tolist()) == ((2, 700, 4), [700, 5])
    with pytest.warns(VidkitWarning, match="700 rows and max_len is 9"):
        cut = vidkit.load_features("set", vidkit.feature_loader("numpy", max_len=9))
    np.testing.assert_array_equal(cut["rgb_data"][0], long[:9])


def test_in_a_folder_they_count_only_without_other_feature_files():
    rows("set/a.npy", 3)
    Path("set/deeper").mkdir()
    pickled(Path("set/deeper/b.pkl"), youtube8m_record())
    for source in ("set", "set/*"):
        summary = vidkit.run_batch("features", source, "out", progress=False)
        assert [each.name for each in summary.outputs] == ["b.pkl.npz"]


def test_the_wrong_loader_names_the_right_one():
    rows("set/a.npy", 3)
    with pytest.raises(SourceError, match=r"^a.npy is not read by .*'youtube8m'. Choose 'numpy'"):
        vidkit.load_features("set", "youtube8m")


def test_a_third_partys_loader_wins():
    @vidkit.register
    class Mine(vidkit.FeatureLoader):
        name = "mine"
        suffixes = (".npy",)

        @classmethod
        def claims(cls, path):
            return path.suffix == ".npy"

        def load(self, path):
            yield vidkit.FeatureRecord(id=path.stem, streams={"own": np.load(path)}, max_len=8)

    rows("set/b.npy", 3)
    np.savez("set/a.npz", other=1)
    assert vidkit.load_features("set")["own_data"].shape == (1, 8, 4)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda file: np.save(file, np.ones((2, 2, 2))), r"shape \(rows, width\)"),
        (lambda file: np.save(file, np.array([["a"]])), "features are numbers"),
        (lambda file: np.save(file, np.array([{}])), "not a NumPy file of numbers"),
        (lambda file: (np.save(file, np.ones((9, 9))), file.truncate(200)), "damaged"),
        (lambda file: np.savez(file, data=1), "neither embed nor features"),
        (lambda file: np.savez(file, format_version=2, ids="", a_data=1), "Upgrade vidkit"),
    ],
)
def test_other_arrays_are_refused(write, cause):
    with Path("a.npy").open("wb") as file:
        write(file)
    with pytest.raises(SourceError, match=cause):
        vidkit.load_features("a.npy")


def test_a_dataset_keeps_labels_and_pads_to_its_longest():
    torch = pytest.importorskip("torch")
    from vidkit.training import FeatureDataset

    rows("set/walk/a.npy", 600), rows("set/run/b.npy", 5)
    dataset = FeatureDataset("set", train=True)
    [batch] = torch.utils.data.DataLoader(dataset, batch_size=2)
    assert (dataset.classes, batch["label"].tolist()) == (["run", "walk"], [0, 1])
    assert (batch["rgb_data"].shape, batch["rgb_len"].tolist()) == ((2, 600, 4), [5, 600])
    Path("list.txt").write_text("set/walk/a.npy 2\nset/run/b.npy 0 1\n")
    assert [item["label"].tolist() for item in FeatureDataset("list.txt")] == [[0, 0, 1], [1, 1, 0]]
    assert "label" not in FeatureDataset("set/run")[0]
    mixed = [vidkit.Entry("set/run/b.npy", labels=(label,)) for label in (1, "run")]
    with pytest.warns(VidkitWarning, match="get no label"):
        assert "label" not in FeatureDataset(mixed)[0]
