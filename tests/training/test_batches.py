"""Batches from workers, which reuse their memory, against batches made by torch in one process."""

import pytest

import vidkit

torch = pytest.importorskip("torch")
training = pytest.importorskip("vidkit.training")

from torch.utils.data import DataLoader, default_collate  # noqa: E402

FORKED = {"num_workers": 1, "multiprocessing_context": "fork", "timeout": 120}
SAMPLER = {"name": "tsn", "segments": 4, "train": True}
KEPT = []


def halved_in_place(items):
    batch = training.collate(items)
    batch["data"].floor_divide_(2)
    return batch


def with_the_first_ever(items):
    KEPT.append(items[0]["data"])
    return {"data": torch.stack([KEPT[0], *(item["data"] for item in items)])}


def with_one_strided_value(items):
    batch = training.collate(items)
    batch["first"] = batch["indices"][:1, 0, 0]
    return batch


def dataset_of(numbered, transform=None):
    dataset = training.ClipDataset([numbered] * 13, sampler=SAMPLER, transform=transform)
    dataset.set_epoch(0)
    return dataset


@pytest.mark.parametrize(
    "transform",
    [None, "r2plus1d", lambda clip: clip.bfloat16(), lambda clip: {"a": clip, "b": [clip[:1]]}],
)
def test_batches_that_are_kept_stay_as_they_came(numbered, transform):
    dataset = dataset_of(numbered, transform)
    items = list(dataset)
    expected = [default_collate(items[start : start + 2]) for start in range(0, 13, 2)]
    loader = DataLoader(dataset, 2, persistent_workers=True, **FORKED)
    next(iter(loader))  # An epoch that is left early.
    for batches in [list(loader), list(loader)]:
        for batch, wanted in zip(batches, expected, strict=True):
            assert type(batch) is dict
            assert batch["key"] == wanted["key"]
            torch.testing.assert_close(batch | {"key": 0}, wanted | {"key": 0}, rtol=0, atol=0)


@pytest.mark.parametrize("collate", [halved_in_place, with_the_first_ever])
def test_a_users_collate_may_change_or_keep_what_it_gets(numbered, collate):
    dataset = dataset_of(numbered)
    found = list(DataLoader(dataset, 2, collate_fn=collate, **FORKED))
    for batch, wanted in zip(found, DataLoader(dataset, 2, collate_fn=collate), strict=True):
        assert batch["data"].equal(wanted["data"])


def test_a_slice_of_one_value_reaches_the_trainer(numbered):
    loader = DataLoader(dataset_of(numbered), 7, collate_fn=with_one_strided_value, **FORKED)
    for batch in loader:
        assert batch["first"].tolist() == [batch["indices"][0, 0, 0]]


def test_a_column_of_whole_and_fractional_numbers_keeps_its_digits():
    values = [3, 1_700_000_000.25]
    assert training.collate([{"when": each} for each in values])["when"].tolist() == values


def test_items_of_several_shapes_reach_a_users_collate(numbered):
    rows = [vidkit.Entry(numbered, frame_range=(0, stop)) for stop in (90, 200, 90)]
    dataset = training.ClipDataset(rows, sampler="rate", transform=None)
    (items,) = DataLoader(dataset, 3, collate_fn=list, **FORKED)
    assert len({item["data"].shape for item in items}) == 2
    assert all(a["data"].equal(b["data"]) for a, b in zip(items, dataset, strict=True))


def test_a_subclass_still_makes_its_own_items(numbered):
    class Pairs(training.ClipDataset):
        def __getitem__(self, index):
            item = super().__getitem__(index)
            return item["data"][0], item["index"]

    ((clips, positions),) = DataLoader(Pairs([numbered] * 2), 2)
    assert (clips.shape, positions.tolist()) == ((2, 3, 16, 112, 112), [0, 1])
