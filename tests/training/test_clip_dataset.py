import copy
import pickle
import shutil

import numpy as np
import pytest

import vidkit
from tests.clips.fakes import WHOLE_FRAME, Chooses, Makes, numbers_in
from vidkit import Entry
from vidkit.errors import OptionError, PluginError, SourceError, VidkitWarning
from vidkit.support import usable_cores
from vidkit.testing import numbered_video

torch = pytest.importorskip("torch")
training = pytest.importorskip("vidkit.training")

RANDOM = {
    "sampler": {"name": "tsn", "segments": 4, "train": True},
    # Large enough for OpenCV to use its threads, which a fork leaves behind.
    "transform": {"name": "resize_crop", "short_side": 400, "crop_size": 16, "crop": "random"},
}


@pytest.fixture(scope="module")
def tree(tmp_path_factory, numbered):
    """Six videos in two class folders."""
    folder = tmp_path_factory.mktemp("tree")
    for name in ("swim", "run"):
        (folder / name).mkdir()
        for number in range(3):
            shutil.copy(numbered, folder / name / f"{number}.mp4")
    return folder


def labelled(path, *labels):
    return [Entry(path=path, key=f"{n}.mp4", labels=each) for n, each in enumerate(labels)]


def test_an_item_is_what_sample_clips_gives_for_that_key(tree):
    dataset = training.ClipDataset(tree, seed=4, **RANDOM)
    dataset.set_epoch(2)
    item = dataset[-1]
    assert (len(dataset), dataset.classes) == (6, ["run", "swim"])
    assert (item["key"], item["label"], item["index"]) == ("swim/2.mp4", 1, 5)
    clips = vidkit.sample_clips(tree / item["key"], key=item["key"], seed=4, epoch=2, **RANDOM)
    for name in ("data", "indices", "seconds"):
        np.testing.assert_array_equal(item[name], getattr(clips, name))
    assert len(list(dataset)) == 6


def test_epochs_reach_persistent_workers(tree):
    dataset = training.ClipDataset(tree, **RANDOM)
    dataset[0]
    loader = torch.utils.data.DataLoader(
        dataset,
        batch_size=2,
        num_workers=2,
        multiprocessing_context="fork",
        persistent_workers=True,
        timeout=120,
    )
    epochs = []
    for epoch in (0, 1, 0):
        dataset.set_epoch(epoch)
        epochs.append(torch.cat([batch["data"] for batch in loader]))
        assert torch.equal(epochs[-1], torch.stack([item["data"] for item in dataset]))
    assert torch.equal(epochs[0], epochs[2])
    assert not torch.equal(epochs[0], epochs[1])


def test_ranks_share_out_the_items_that_one_process_would_get(tree):
    dataset = training.ClipDataset(tree, **RANDOM)
    dataset.set_epoch(0)
    seen = {}
    for rank in range(2):
        sampler = torch.utils.data.DistributedSampler(dataset, num_replicas=2, rank=rank)
        for item in torch.utils.data.DataLoader(dataset, None, sampler=sampler):
            seen[item["key"]] = item["indices"].tolist()
    assert seen == {item["key"]: item["indices"].tolist() for item in dataset}
    assert len({str(indices) for indices in seen.values()}) == 6


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_has_an_epoch_of_its_own_that_reaches_workers(tree, duplicate):
    dataset = training.ClipDataset(tree, **RANDOM)
    other = duplicate(dataset)
    loader = torch.utils.data.DataLoader(
        other, None, num_workers=1, multiprocessing_context="fork", persistent_workers=True
    )
    list(loader)
    other.set_epoch(3)
    assert dataset.epoch == 0
    assert torch.equal(next(iter(loader))["indices"], other[0]["indices"])


def test_workers_decode_on_one_thread(numbered):
    reporting = Makes(make=lambda frames: np.full((3, len(frames), 1, 1), usable_cores()))
    dataset = training.ClipDataset(numbered, transform=reporting)
    (item,) = torch.utils.data.DataLoader(dataset, num_workers=1, multiprocessing_context="fork")
    assert item["data"].max() == 1


def test_a_list_gives_labels_and_frame_ranges(numbered, tmp_path):
    (tmp_path / "train.txt").write_text(f"{numbered.name} 3\n")
    dataset = training.ClipDataset(tmp_path / "train.txt", root=numbered.parent)
    assert (dataset[0]["label"], dataset.classes) == (3, 4)
    entry = Entry(path=numbered, key="part", frame_range=range(50, 71))
    sampler = vidkit.sampler("linspace", frames_per_clip=3)
    item = training.ClipDataset([entry], sampler=sampler, transform=WHOLE_FRAME)[0]
    assert numbers_in(item["data"]) == [[50, 60, 70]]
    assert item["label"] == -1


def test_classes_can_be_shared_and_labels_can_be_many(numbered):
    entries = labelled(numbered, ("c", "a"), ())
    dataset = training.ClipDataset(entries, classes=["c", "b", "a"], multi_label=True)
    assert [item["label"].tolist() for item in dataset] == [[1, 0, 1], [0, 0, 0]]


@pytest.mark.parametrize(
    ("labels", "options", "words"),
    [
        ([(1, 2)], {}, "Set multi_label=True"),
        ([("runn",)], {"classes": ["run"]}, "Did you mean 'run'"),
        ([(5,)], {"classes": 5}, "not among the 5 classes"),
        ([(1,), ("a",)], {}, "names and some are numbers"),
        ([("a",)], {"classes": "classInd.txt"}, "a list of distinct names"),
        ([(10**12,)], {"multi_label": True}, "pass the limit"),
        ([()], {"on_error": "ignore"}, "'raise' or 'skip'"),
        ([()], {"seed": -1}, "seed=-1"),
    ],
)
def test_bad_settings_are_refused_at_the_start(numbered, labels, options, words):
    with pytest.raises(OptionError, match=words):
        training.ClipDataset(labelled(numbered, *labels), **options)


@pytest.mark.parametrize("epoch", [-1, 0.5, "1"])
def test_an_epoch_is_a_whole_number(numbered, epoch):
    with pytest.raises(OptionError, match="whole number"):
        training.ClipDataset(numbered).set_epoch(epoch)


def test_a_bad_source_raises_or_is_left_out_but_is_never_replaced(numbered, tmp_path):
    (tmp_path / "junk.mp4").write_text("not a video")
    short = numbered_video(tmp_path / "short.mp4", 5)
    sources = [tmp_path / "junk.mp4", numbered, short, tmp_path / "missing.mp4"]
    with pytest.warns(VidkitWarning, match="1 of 4 sources are missing"):
        strict, lenient = (training.ClipDataset(sources, on_error=e) for e in ("raise", "skip"))
    with pytest.raises(SourceError, match=r'junk\.mp4.*on_error="skip"'):
        strict[0]
    loader = torch.utils.data.DataLoader(lenient, batch_size=2, collate_fn=training.collate)
    with pytest.warns(VidkitWarning, match="Skipped") as caught:
        first, second = loader
    assert (first["key"], second, len(caught)) == ([numbered.name], None, 3)


def test_a_broken_plugin_is_not_taken_for_a_bad_source(numbered):
    with pytest.raises(PluginError):
        training.ClipDataset(numbered, sampler=Chooses(frames=None), on_error="skip")[0]
