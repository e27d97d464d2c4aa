import pickle

import numpy as np
import pytest

import vidkit
from tests.features import python2
from tests.features.records import (
    assert_same,
    football_record,
    pickled,
    plain_football,
    plain_youtube8m,
    youtube8m_record,
)
from vidkit.errors import OptionError, SourceError, VidkitWarning

KINDS = {
    "youtube8m": (youtube8m_record, plain_youtube8m),
    "football_action": (football_record, plain_football),
}


@pytest.fixture
def load(tmp_path):
    def load(content, loader=None, **options):
        chosen = vidkit.feature_loader(loader, **options) if loader else None
        return vidkit.load_features(pickled(tmp_path / "record.pkl", content), chosen)

    return load


def bytes_keys(value):
    if not isinstance(value, dict):
        return value
    return {key.encode(): bytes_keys(each) for key, each in value.items()}


def test_the_real_record_gives_the_recorded_arrays(shared):
    features = vidkit.load_features(shared / "real/features/yt8m_example.pkl")
    assert_same(features, dict(np.load(shared / "expected/yt8m_example.npz")))
    assert features.ids == ["SjJ3"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("protocol", range(6))
@pytest.mark.parametrize("keys", [dict, bytes_keys])
def test_every_protocol_and_kind_of_key(tmp_path, kind, protocol, keys):
    make, plain = KINDS[kind]
    features = vidkit.load_features(pickled(tmp_path / "no-suffix", keys(make(30)), protocol))
    assert features.facts()["loader"] == kind
    assert_same(features, plain(make(30)))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("protocol", range(3))
def test_python_2_and_numpy_1(tmp_path, kind, protocol):
    make, plain = KINDS[kind]
    (tmp_path / "old.pkl").write_bytes(python2.dumps(make(), protocol))
    assert_same(vidkit.load_features(tmp_path / "old.pkl"), plain(make()))


def test_all_256_codes_equal_the_float64_arithmetic(load):
    record = youtube8m_record(1, feature=np.resize(np.arange(256, dtype=np.uint8), (1, 1024)))
    assert_same(load(record), plain_youtube8m(record))


@pytest.mark.parametrize(
    "changes",
    [
        {"nframes": 3},
        {"nframes": 9},
        {"nframes": np.int32(2), "label": np.array([4, 4, 7])},
        {"label": (np.int64(1), 2)},
        {"label": {5, 6}, "extra": {(1, 2): [frozenset([1]), bytearray(b"a")]}},
        {"label": []},
        {"feature": np.asfortranarray(youtube8m_record()["feature"])},
        {"feature": youtube8m_record()["feature"].astype(">f4")},
    ],
    ids=lambda changes: "-".join(changes),
)
def test_youtube8m_records_as_people_have_them(load, changes):
    record = youtube8m_record(**changes)
    assert_same(load(record), plain_youtube8m(record))


@pytest.mark.parametrize("empty", [np.empty((0, 1024)), np.array([], np.float32), []])
def test_an_empty_slice_is_all_padding(load, empty):
    features = load(football_record(audio_feature=empty))
    assert features.lengths == {"rgb": 6, "audio": 0}
    assert features["audio_data"].shape == (512, 1024)
    assert not features["audio_data"].any()
    assert not features["audio_mask"].any()


def test_a_label_given_as_text_is_read_as_paddlevideo_does(load):
    features = load(football_record(label_info={"label": "7", "norm_iou": np.float32(0.5)}))
    assert (features.labels.tolist(), features["iou_norm"]) == ([7], 0.5)


@pytest.mark.parametrize(
    ("kind", "field"), [("youtube8m", "label"), ("football_action", "label_info")]
)
def test_labels_are_optional_required_or_ignored(load, kind, field):
    make, _ = KINDS[kind]
    assert load(make(**{field: ...})).labels is None
    assert load(make(**{field: "nonsense"}), kind, labels="ignored").labels is None
    with pytest.raises(SourceError, match=f"record.pkl: '{field}' is missing"):
        load(make(**{field: ...}), kind, labels="required")


def test_a_long_record_is_truncated_with_one_warning_a_file(load):
    with pytest.warns(VidkitWarning, match="record 0: rgb has 10 rows and max_len is 4") as caught:
        features = load([youtube8m_record(10)] * 3, "youtube8m", max_len=4)
    assert len(caught) == 1
    assert features.facts()["shortened"] == 3
    assert_same(features[2], plain_youtube8m(youtube8m_record(10, nframes=4), 4))


@pytest.mark.filterwarnings("error")
def test_a_long_record_is_subsampled_or_refused_on_request(load):
    record = youtube8m_record(10)
    features = load(record, "youtube8m", max_len=4, overflow="subsample")
    whole = plain_youtube8m(record)["rgb_data"]
    np.testing.assert_array_equal(features["rgb_data"], whole[[0, 3, 6, 9]])
    with pytest.raises(SourceError, match="rgb has 10 rows and max_len is 4"):
        load(record, "youtube8m", max_len=4, overflow="error")


def test_other_widths_are_taken_on_request(load):
    record = football_record(audio_feature=np.ones((2, 640)))
    assert load(record, "football_action", any_width=True)["audio_data"].shape == (512, 640)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (youtube8m_record(feature=...), "'feature' is missing"),
        (youtube8m_record(audio=...), "'audio' is missing"),
        (youtube8m_record(nframes=...), "'nframes' is missing"),
        (youtube8m_record(nframes=-1), "'nframes' has -1"),
        (youtube8m_record(nframes=2.5), "'nframes' has 2.5"),
        (youtube8m_record(feature=np.zeros(1024)), r"'feature' is float64 of shape \(1024,\)"),
        (youtube8m_record(audio=np.zeros((5, 127))), r"'audio' has the shape \(5, 127\)"),
        (youtube8m_record(audio=np.full((5, 128), -0.5)), "'audio' .* dequantised already"),
        (youtube8m_record(label=[3862]), "'label' has 3862, but labels run from 0 to 3861"),
        (youtube8m_record(label=[-1]), "'label' has -1"),
        (youtube8m_record(label=["cat"]), "'label' has 'cat'"),
        (youtube8m_record(label=np.eye(3862)[5]), "'label' looks multi-hot"),
        ([youtube8m_record(), youtube8m_record(audio=...)], "record 1: 'audio' is missing"),
        ([youtube8m_record(), 7], "record 1, holds 7"),
        (football_record(image_feature=...), "'image_feature' is missing"),
        (football_record(label_info={"label": 1}), "'norm_iou' is missing"),
        (football_record(label_info=[1]), "'label_info' is a list"),
        ({"weights": 1}, r"The keys there are \['weights'\]"),
        (np.zeros(3), "a record is a dict"),
        ([], "has 0 records"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_errors_name_the_file_and_the_field(load, content, message):
    with pytest.raises(SourceError, match=f"record.pkl.*{message}"):
        load(content)


@pytest.mark.parametrize("protocol", range(6))
def test_a_cut_off_file_names_the_field_that_was_cut(tmp_path, protocol):
    content = pickle.dumps(youtube8m_record(40), protocol)
    for share, field in ((0.5, "feature"), (0.95, "audio")):
        (tmp_path / "cut.pkl").write_bytes(content[: int(share * len(content))])
        with pytest.raises(SourceError, match=f"cut.pkl, at '{field}', is cut off"):
            vidkit.load_features(tmp_path / "cut.pkl")


def test_records_pickled_one_after_another_are_not_dropped_silently(tmp_path):
    (tmp_path / "two.pkl").write_bytes(pickle.dumps(youtube8m_record()) * 2)
    with pytest.raises(SourceError, match="goes on after its first pickle"):
        vidkit.load_features(tmp_path / "two.pkl")


@pytest.mark.parametrize(
    "start", [b"\x1f\x8b\x08", b"PK\x03\x04", b"\x93NUMPY", b"<html>", b"version https://git-lfs"]
)
def test_a_file_of_another_kind_is_called_that(tmp_path, start):
    (tmp_path / "other.pkl").write_bytes(start + bytes(100))
    with pytest.raises(SourceError, match=r"other.pkl is damaged or not a pickle"):
        vidkit.load_features(tmp_path / "other.pkl")


def test_a_named_loader_never_falls_back(load):
    with pytest.raises(SourceError, match="'feature' is missing"):
        load(football_record(), "youtube8m")
    with pytest.raises(OptionError, match="max_len=0"):
        load(youtube8m_record(), "youtube8m", max_len=0)


def test_a_strangers_id_cannot_steer_the_terminal(load):
    assert load(youtube8m_record(video="a\x1b[2J\ud800")).ids == [r"a\x1b[2J\ud800"]


@pytest.mark.parametrize("protocol", [0, 2, 5])
@pytest.mark.parametrize(
    ("kind", "extra"),
    [
        ("football_action", {"nframes": 6}),
        ("football_action", {"feature": "tsm"}),
        ("football_action", {"times": list(range(30_000))}),
        ("youtube8m", {"label_info": {"label": 3}}),
        ("youtube8m", {"audio_feature": "vggish"}),
    ],
)
def test_the_order_of_keys_has_no_say_in_the_choice(tmp_path, kind, extra, protocol):
    make, plain = KINDS[kind]
    for record in (extra | make(), make() | extra):
        features = vidkit.load_features(pickled(tmp_path / "a.pkl", record, protocol))
        assert features.loader.name == kind
        assert_same(features, plain(record))


def test_an_incomplete_record_is_explained_in_its_own_terms(load):
    with pytest.raises(SourceError, match="'audio_feature' is missing"):
        load({"nframes": 6} | football_record(audio_feature=...))
