"""Both datasets in one spawned worker, since each such worker imports torch again."""

import pickle

import pytest

from tests.training.test_clip_dataset import RANDOM
from tests.training.test_feature_dataset import LOADER, record

torch = pytest.importorskip("torch")
training = pytest.importorskip("vidkit.training")


@pytest.mark.filterwarnings("ignore:.*max_len:vidkit.errors.VidkitWarning")
def test_a_spawned_persistent_worker_gives_each_epochs_items(numbered, tmp_path):
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(record(0)))
    (tmp_path / "b.pkl").write_bytes(pickle.dumps([record(n, 200) for n in (1, 2, 3)]))
    datasets = {
        "clips": training.ClipDataset([numbered] * 4, **RANDOM),
        "features": training.FeatureDataset(tmp_path, loader=LOADER, train=True),
    }
    both = torch.utils.data.StackDataset(**datasets)
    both[0]  # Whatever reading leaves in a dataset must reach the worker too.
    loader = torch.utils.data.DataLoader(
        both,
        batch_size=4,
        num_workers=1,
        multiprocessing_context="spawn",
        persistent_workers=True,
        timeout=120,
    )
    epochs = []
    for epoch in (0, 1, 0):
        for dataset in datasets.values():
            dataset.set_epoch(epoch)
        (batch,) = loader
        for name, dataset in datasets.items():
            for key, expected in training.collate(list(dataset)).items():
                found = batch[name][key]
                assert found.equal(expected) if torch.is_tensor(found) else found == expected
        epochs.append((batch["clips"]["data"], batch["features"]["rgb_data"]))
    for first, second, again in zip(*epochs, strict=True):
        assert first.equal(again)
        assert not first.equal(second)
