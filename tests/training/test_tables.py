"""Float targets, columns in items, and splitting by group."""

import math
import pickle
import random
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

import vidkit
from tests.training.test_feature_dataset import record
from vidkit import Entry
from vidkit.errors import OptionError

torch = pytest.importorskip("torch")
training = pytest.importorskip("vidkit.training")

QUICK = {"sampler": {"name": "tsm", "segments": 1}}


def table(numbered, folder, text):
    for name in "abcd":
        shutil.copy(numbered, folder / f"{name}.mp4")
    (folder / "list.csv").write_text(text)
    return folder / "list.csv"


def test_fractional_labels_are_float_targets(numbered, tmp_path):
    path = table(numbered, tmp_path, "path,label\na.mp4,10.5\nb.mp4,-2.25\nc.mp4,3.0\nd.mp4,\n")
    dataset = training.ClipDataset(path, **QUICK)
    labels = training.collate(list(dataset))["label"]
    torch.testing.assert_close(labels, torch.tensor([10.5, -2.25, 3, math.nan]), equal_nan=True)
    # A validation set whose labels happen to be whole follows the training set.
    whole = [(numbered, 3)]
    assert training.ClipDataset(whole, **QUICK)[0]["label"].dtype == torch.int64
    label = training.ClipDataset(whole, classes=dataset.classes, **QUICK)[0]["label"]
    assert (label.dtype, label.item()) == (torch.float32, 3)
    with pytest.raises(OptionError, match=r"label 10\.5.*as 0"):
        training.ClipDataset(path, classes=11)


def test_a_row_may_have_several_targets(numbered):
    rows = [Entry(numbered, labels=(0.5, 2)), Entry(numbered, labels=(1.0,))]
    assert training.ClipDataset(rows[:1], multi_label=True)[0]["label"].tolist() == [0.5, 2]
    with pytest.raises(OptionError, match="1 of 2 targets"):
        training.ClipDataset(rows, multi_label=True)


def test_kept_columns_reach_batches(numbered):
    cells = [
        {"caption": "a cat", "age": 3, "tags": ["x", "y"], "weight": None, "other": 1},
        {"caption": "a dog", "age": 5, "tags": ["z"], "weight": 0.5, "other": 2},
    ]
    kept = ["caption", "age", "tags", "weight"]
    rows = [Entry(numbered, columns=each) for each in cells]
    (batch,) = torch.utils.data.DataLoader(training.ClipDataset(rows, keep_columns=kept), 2)
    assert (batch["caption"], batch["age"].tolist()) == (["a cat", "a dog"], [3, 5])
    assert ([*map(list, batch["tags"])], batch["weight"]) == ([["x", "y"], ["z"]], [None, 0.5])
    assert "other" not in batch


def test_a_column_that_cannot_be_kept_is_refused(numbered, tmp_path):
    path = table(numbered, tmp_path, "path,label,caption\na.mp4,run,hello\n")
    assert training.ClipDataset(path, keep_columns="caption", **QUICK)[0]["caption"] == "hello"
    with pytest.raises(OptionError, match="Did you mean 'caption'"):
        training.ClipDataset(path, keep_columns=["captoin"])
    with pytest.raises(OptionError, match="'label' of their own"):
        training.ClipDataset(path, keep_columns=["label"], **QUICK)[0]


@given(st.lists(st.integers(0, 8), min_size=2, max_size=40), st.floats(0.01, 0.99), st.integers())
def test_no_group_is_on_both_sides_in_any_order_of_rows(numbered, people, share, seed):
    rows = [
        Entry(numbered, key=str(n), labels=f"class {n}", columns={"person": person})
        for n, person in enumerate(people)
    ]
    dataset = training.ClipDataset(rows)
    if len(set(people)) == 1:
        with pytest.raises(OptionError, match="All rows are in"):
            dataset.split(share, by="person", seed=seed)
        return
    train, val = dataset.split(share, by="person", seed=seed)
    sides = [{entry.columns["person"] for entry in half.entries} for half in (train, val)]
    assert all(sides)
    assert sides[0].isdisjoint(sides[1])
    assert sorted([*train.entries, *val.entries], key=lambda entry: int(entry.key)) == rows
    assert train.classes == val.classes == dataset.classes
    assert abs(len(val) - share * len(rows)) <= max(map(people.count, people))
    random.Random(0).shuffle(rows)
    again = training.ClipDataset(rows).split(share, by=lambda e: e.columns["person"], seed=seed)[1]
    assert set(again.entries) == set(val.entries)


def test_stretches_of_a_video_stay_together_and_a_pack_splits_alike(numbered, tmp_path, inline):
    lines = [f"{name}.mp4,{name},{start},{start + 0.1}" for name in "abcd" for start in (0, 1)]
    path = table(numbered, tmp_path, "\n".join(["path,label,start_seconds,end_seconds", *lines]))
    pack = vidkit.pack(path, tmp_path / "all.pack", progress=False)
    held = set()
    for seed in range(6):
        halves = [training.ClipDataset(s, **QUICK).split(0.25, seed=seed) for s in (path, pack)]
        (first, second), packed = (list(val) for _, val in halves)
        assert first["key"] == second["key"] == packed[0]["key"] == packed[1]["key"]
        assert (first["label"], second["index"]) == ("abcd".index(first["key"][0]), 1)
        held.add(first["key"])
    assert len(held) > 1
    train, val = halves[1]
    train.set_epoch(4)
    assert (train.epoch, val.epoch, len(pickle.loads(pickle.dumps(train)))) == (4, 0, 6)


def test_features_are_split_by_file_with_their_columns(tmp_path):
    files = {"a": [record(0), record(1)], "b": record(2), "c": [record(3), record(4)]}
    for name, content in files.items():
        (tmp_path / f"{name}.pkl").write_bytes(pickle.dumps(content))
    (tmp_path / "list.csv").write_text("path,person\na.pkl,ann\nb.pkl,bo\nc.pkl,ann\n")
    dataset = training.FeatureDataset(tmp_path / "list.csv", keep_columns=["person"])
    train, val = dataset.split(0.3, by="person")
    assert [(item["id"][-1], item["person"]) for item in train] == [(n, "ann") for n in "0134"]
    assert [item["id"] for item in val] == ["video2"]


@pytest.mark.parametrize(
    ("share", "by", "words"),
    [(20, None, "between 0 and 1"), (0.5, "persn", "Did you mean"), (0.5, "person", "no group")],
)
def test_a_split_that_could_mislead_is_refused(numbered, share, by, words):
    rows = [Entry(numbered, columns={"person": name}) for name in ("ann", "bo", None)]
    with pytest.raises(OptionError, match=words):
        training.ClipDataset(rows).split(share, by=by)
