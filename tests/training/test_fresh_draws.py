"""Datasets whose `set_epoch` nobody calls."""

import pickle

import psutil
import pytest

import vidkit
from tests.interpreter import run_script
from tests.training.test_clip_dataset import RANDOM
from tests.training.test_feature_dataset import LOADER, record

torch = pytest.importorskip("torch")
training = pytest.importorskip("vidkit.training")

from torch.utils.data import DataLoader, Subset, WeightedRandomSampler  # noqa: E402

FORKED = {"num_workers": 2, "multiprocessing_context": "fork", "timeout": 120}


def frames(loader):
    return [str(row) for batch in loader for row in batch["indices"].tolist()]


@pytest.mark.parametrize("how", [{}, FORKED, FORKED | {"persistent_workers": True}])
def test_epochs_of_a_subset_differ_and_torchs_seed_repeats_them(numbered, how):
    def run(torch_seed, seed=0):
        torch.manual_seed(torch_seed)
        dataset = training.ClipDataset([numbered] * 3, seed=seed, **RANDOM)
        loader = DataLoader(Subset(dataset, [0, 2]), **how)
        return frames(loader) + frames(loader)

    first = run(0)
    assert first == run(0)
    assert len({*first, *run(1), *run(0, seed=1)}) == 12


def test_a_row_that_is_drawn_four_times_gives_four_clips(numbered):
    torch.manual_seed(0)
    dataset = training.ClipDataset([numbered] * 2, **RANDOM)
    loader = DataLoader(dataset, 4, sampler=WeightedRandomSampler([1, 0], 4))
    assert len(set(frames(loader))) == 4


def test_a_batch_records_enough_to_show_a_clip_again(numbered):
    dataset = training.ClipDataset([numbered] * 2, seed=3, **RANDOM)
    (batch,) = DataLoader(dataset, 2, **FORKED)
    entry, epoch = dataset.entries[batch["index"][1]], batch["epoch"][1]
    clips = vidkit.sample_clips(entry, seed=3, epoch=epoch, **RANDOM)
    assert clips.to_torch().equal(batch["data"][1])
    dataset.set_epoch(epoch)
    assert dataset[1]["data"].equal(batch["data"][1])


@pytest.mark.filterwarnings("ignore:.*max_len:vidkit.errors.VidkitWarning")
def test_features_follow_the_same_rule(tmp_path):
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(record(0, 250)))
    dataset = training.FeatureDataset(tmp_path, loader=LOADER, train=True)
    torch.manual_seed(0)
    first, second = dataset[0], dataset[0]
    assert not first["rgb_data"].equal(second["rgb_data"])
    torch.manual_seed(0)
    assert dataset[0]["rgb_data"].equal(first["rgb_data"])
    dataset.set_epoch(second["epoch"])
    assert dataset[0]["rgb_data"].equal(second["rgb_data"])


@pytest.mark.skipif(not psutil.POSIX, reason="counts file descriptors")
def test_a_dataset_holds_no_file_of_its_own(numbered):
    training.ClipDataset(numbered).set_epoch(1)
    before = psutil.Process().num_fds()
    datasets = [training.ClipDataset(numbered) for _ in range(50)]
    for epoch, dataset in enumerate(datasets):
        dataset.set_epoch(epoch)
    assert psutil.Process().num_fds() <= before + 2
    assert [dataset.epoch for dataset in datasets] == list(range(50))


def test_a_bare_import_reaches_the_datasets(tmp_path):
    run_script("import vidkit\nvidkit.training.ClipDataset", tmp_path)
