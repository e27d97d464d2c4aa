import pickle

import numpy as np
import pytest

import vidkit
from vidkit.errors import OptionError, SourceError, VidkitWarning

torch = pytest.importorskip("torch")
training = pytest.importorskip("vidkit.training")

pytestmark = pytest.mark.filterwarnings("ignore:.*max_len:vidkit.errors.VidkitWarning")

LOADER = {"name": "youtube8m", "max_len": 4}


def record(number, rows=3):
    """A YouTube-8M record whose rows hold their own number."""
    counting = np.arange(rows, dtype=np.uint8)[:, None]
    return {
        "video": f"video{number}",
        "nframes": rows,
        "feature": counting.repeat(1024, 1),
        "audio": counting.repeat(128, 1),
        "label": [number],
    }


def row_numbers(data):
    return ((data[..., 0] + 2 - 4 / 512) * 255 / 4).round().int().tolist()


@pytest.fixture
def folder(tmp_path):
    files = {"a": record(0), "b": [record(1), record(2, 200), record(3, 200)], "c": record(4)}
    for name, content in files.items():
        (tmp_path / f"{name}.pkl").write_bytes(pickle.dumps(content))
    return tmp_path


def test_items_are_the_records_of_every_file_in_order(folder):
    dataset = training.FeatureDataset(folder, loader=LOADER)
    assert [item["id"] for item in dataset] == [f"video{n}" for n in range(5)]
    expected = vidkit.load_features(folder / "b.pkl", LOADER)[1].to_torch()
    torch.testing.assert_close({name: dataset[2][name] for name in expected}, expected)
    assert row_numbers(dataset[2]["rgb_data"]) == [0, 1, 2, 3]


def test_training_takes_a_new_run_of_rows_each_epoch(folder):
    dataset = training.FeatureDataset(folder, loader=LOADER, train=True)
    loader = torch.utils.data.DataLoader(
        dataset,
        batch_size=5,
        sampler=torch.utils.data.DistributedSampler(dataset, 1, 0, shuffle=False),
        num_workers=1,
        multiprocessing_context="fork",
        persistent_workers=True,
    )
    starts = []
    for epoch in (0, 1, 0):
        dataset.set_epoch(epoch)
        (batch,) = loader
        rows = row_numbers(batch["rgb_data"])
        assert rows == row_numbers(batch["audio_data"])
        assert rows[2] == list(range(rows[2][0], rows[2][0] + 4))
        assert batch["rgb_len"].tolist() == [3, 3, 4, 4, 3]
        assert batch["labels"].argmax(1).tolist() == [0, 1, 2, 3, 4]
        starts.append((rows[2][0], rows[3][0]))
    assert starts[0] == starts[2] != starts[1]


def test_files_of_one_record_need_not_be_read_at_the_start(folder):
    dataset = training.FeatureDataset(folder, one_record_per_file=True)
    assert (len(dataset), dataset[2]["id"]) == (3, "video4")
    with pytest.raises(OptionError, match=r"b\.pkl holds 3 records"):
        dataset[1]


def test_a_bad_file_raises_or_is_left_out(folder):
    (folder / "b.pkl").write_text("not a pickle")
    with pytest.raises(SourceError, match=r"b\.pkl"):
        training.FeatureDataset(folder)
    with pytest.warns(VidkitWarning, match=r"Skipped: .*b\.pkl"):
        dataset = training.FeatureDataset(folder, on_error="skip")
    assert [item["id"] for item in dataset] == ["video0", "video4"]
