"""The records here are written by the `tfrecord` library."""

import pickle
import struct
import tracemalloc
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import vidkit
from tests.features.records import assert_same, plain_youtube8m, youtube8m_record
from vidkit.errors import SourceError
from vidkit.testing import check_feature_loader

Writer = pytest.importorskip("tfrecord").TFRecordWriter


def example(record, **changes):
    context = {"id": (record["video"].encode(), "byte"), "labels": (record["label"], "int")}
    sequences = {
        "rgb": ([row.tobytes() for row in record["feature"]], "byte"),
        "audio": ([row.tobytes() for row in record["audio"]], "byte"),
    }
    return [
        {key: changes.get(key, part[key]) for key in part if changes.get(key) is not ...}
        for part in (context, sequences)
    ]


def written(path, examples):
    writer = Writer(str(path))
    for parts in examples:
        writer.write(*parts)
    writer.close()
    return path


def framed(content, size=None):
    length = struct.pack("<Q", size or len(content))
    return length + Writer.masked_crc(length) + content + Writer.masked_crc(content)


@pytest.fixture
def shard(tmp_path):
    return written(tmp_path / "train00.tfrecord", (example(youtube8m_record(4, n)) for n in (0, 1)))


def test_records_equal_their_pickled_form_whatever_the_file_is_called(tmp_path):
    records = [youtube8m_record(7, 1), youtube8m_record(0, 2), youtube8m_record(300, 3, label=[])]
    features = vidkit.load_features(written(tmp_path / "part-0", map(example, records)))
    assert features.ids == ["video1", "video2", "video3"]
    for found, record in zip(features, records, strict=True):
        assert_same(pickle.loads(pickle.dumps(found)), plain_youtube8m(record))


def test_the_contract_holds(shard):
    check_feature_loader("youtube8m", shard)


def test_one_record_without_labels_is_still_a_shard(tmp_path):
    path = written(tmp_path / "test.tfrecord", [example(youtube8m_record(), labels=...)])
    features = vidkit.load_features(path)
    assert features.labels is None
    assert features["rgb_data"].shape == (1, 512, 1024)


def test_rows_stay_on_disk_until_they_are_used(tmp_path, shard):
    path = written(tmp_path / "big.tfrecord", [example(youtube8m_record(300))] * 60)
    vidkit.load_features(shard)
    tracemalloc.start()
    total = sum(int(one["audio_data"].any()) for one in vidkit.load_features(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == 60
    assert peak < path.stat().st_size / 4


def test_a_file_that_changes_after_loading_is_noticed(shard):
    features = vidkit.load_features(shard)
    written(shard, [example(youtube8m_record(4, 7))])
    with pytest.raises(SourceError, match="has changed since it was loaded"):
        features[0]["rgb_data"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"audio": ...}, "'audio' is missing"),
        ({"rgb": ([b"abc"], "byte")}, r"'rgb' has the shape \(1, 3\)"),
        ({"rgb": ([bytes(1024), bytes(5)], "byte")}, "'rgb' must have one byte string a frame"),
        ({"rgb": ([[0.5]], "float")}, "'rgb' must have one byte string a frame"),
        ({"labels": ([4000], "int")}, "'labels' has 4000"),
    ],
)
def test_errors_name_the_record_and_the_field(tmp_path, changes, message):
    examples = [example(youtube8m_record()), example(youtube8m_record(), **changes)]
    with pytest.raises(SourceError, match=f"bad.tfrecord, record 1: {message}"):
        vidkit.load_features(written(tmp_path / "bad.tfrecord", examples))


def test_video_level_records_are_told_apart(tmp_path):
    path = written(tmp_path / "video.tfrecord", [[{"mean_rgb": ([0.5] * 1024, "float")}]])
    with pytest.raises(SourceError, match="video-level, not frame-level"):
        vidkit.load_features(path)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda content: content[:-100], "record 1, is cut off"),
        (lambda content: content + b"\x01", "record 2, is cut off"),
        (lambda content: content[:-50] + bytes(20) + content[-30:], "record 1, is damaged"),
        (lambda content: b"\x1f\x8b" + content, "record 0, is damaged or not a TFRecord"),
        (lambda content: framed(b"", 2**31), "record 0, claims 2,147,483,648 bytes"),
        (lambda content: framed(b"\xff\xff"), "record 0, is not a SequenceExample"),
    ],
)
def test_damage_is_reported_with_its_place(shard, spoil, message):
    shard.write_bytes(spoil(shard.read_bytes()))
    with pytest.raises(SourceError, match=f"train00.tfrecord, {message}"):
        vidkit.load_features(shard)


@settings(max_examples=400)
@given(st.lists(st.tuples(st.integers(0, 90), st.binary(max_size=2)), min_size=1, max_size=3))
@pytest.mark.filterwarnings("ignore")
def test_a_mutated_record_gives_a_result_or_a_vidkit_error(tmp_path_factory, edits):
    narrow = ([b"ab", b"cd"], "byte")
    parts = example(youtube8m_record(), rgb=narrow, audio=narrow)
    content = Writer.serialize_tf_sequence_example(*parts)
    for at, replacement in edits:
        content = content[:at] + replacement + content[at + 1 :]
    # With checksums that fit, so that the damage reaches the parser.
    path = tmp_path_factory.getbasetemp() / "mutated.tfrecord"
    path.write_bytes(framed(content))
    with suppress(vidkit.VidkitError):
        loader = vidkit.feature_loader("youtube8m", any_width=True)
        assert vidkit.load_features(path, loader).to_dict()["rgb_data"].dtype == np.float32
