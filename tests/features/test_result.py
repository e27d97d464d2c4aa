import json
import tracemalloc

import numpy as np
import pytest

import vidkit
from tests.features.records import (
    assert_same,
    football_record,
    pickled,
    plain_youtube8m,
    youtube8m_record,
)
from tests.jobs import work_on
from vidkit.errors import OptionError, PluginError, SourceError, VidkitWarning
from vidkit.host.registry import installed
from vidkit.jobs.features import FeaturesJob
from vidkit.testing import demo_features

RECORDS = [youtube8m_record(rows, seed) for seed, rows in enumerate((3, 0, 8))]


@pytest.fixture
def shard(tmp_path):
    return vidkit.load_features(pickled(tmp_path / "shard.pkl", RECORDS))


def stacked(records):
    each = [plain_youtube8m(record) for record in records]
    return {name: np.stack([one[name] for one in each]) for name in each[0]}


def test_a_shard_has_a_record_axis_and_its_records_have_none(shard):
    assert_same(shard, stacked(RECORDS))
    assert_same(shard[1:2], stacked(RECORDS[1:2]))
    assert_same(shard[np.int64(-1)], plain_youtube8m(RECORDS[-1]))
    assert [one.ids for one in shard] == [["video0"], ["video1"], ["video2"]]
    assert shard.masks["audio"][:, :, 0].sum(axis=1).tolist() == [3, 0, 8]
    np.testing.assert_array_equal(shard.data["rgb"], shard["rgb_data"])


def test_a_wrong_key_is_explained(shard):
    with pytest.raises(vidkit.VidkitError, match="Did you mean 'rgb_data'"):
        shard["rgb_dat"]
    with pytest.raises(IndexError, match="3 records"):
        shard[3]


def test_arrays_are_the_callers_to_change(shard):
    shard[0]["rgb_data"][:] = 9
    assert_same(shard[0], plain_youtube8m(RECORDS[0]))


def test_to_torch(shard):
    pytest.importorskip("torch")
    tensors = shard[2].to_torch()
    assert_same({name: each.numpy() for name, each in tensors.items()}, plain_youtube8m(RECORDS[2]))


def test_unlabelled_records_among_labelled_ones_are_marked(tmp_path):
    records = [football_record(), football_record(label_info=...)]
    features = vidkit.load_features(pickled(tmp_path / "mixed.pkl", records))
    assert features.labels.tolist() == [[3], [-1]]
    assert features["labelled"].tolist() == [True, False]
    np.testing.assert_array_equal(features["iou_norm"], [0.625, np.nan])


def test_a_folder_is_one_shard_in_natural_order(tmp_path):
    for number in (10, 2):
        pickled(tmp_path / f"{number}.PKL", youtube8m_record(seed=number))
    (tmp_path / "notes.txt").write_text("stray")
    (tmp_path / "._2.PKL").write_text("left by macOS")
    assert vidkit.load_features(tmp_path).ids == ["video2", "video10"]


def test_records_that_cannot_be_stacked_are_refused(tmp_path):
    records = [football_record(), football_record(audio_feature=np.ones((1, 640)))]
    loader = vidkit.feature_loader("football_action", any_width=True)
    with pytest.raises(SourceError, match=r"record 1: .*640"):
        vidkit.load_features(pickled(tmp_path / "uneven.pkl", records), loader)


@pytest.mark.parametrize(
    ("content", "expected"),
    [(RECORDS, stacked(RECORDS)), (RECORDS[0], plain_youtube8m(RECORDS[0]))],
)
def test_the_npz_holds_the_arrays_and_says_how_it_was_made(tmp_path, content, expected):
    (tmp_path / "names.txt").write_text("cat\ndog\n")
    job, reports = FeaturesJob(vocabulary=tmp_path / "names.txt"), []
    source, output = pickled(tmp_path / "in.pkl", content), tmp_path / "out.part"
    made = work_on(job, source, output, lambda *report: reports.append(report))
    facts, saved = json.loads(made.facts_json), dict(np.load(made.path))
    assert saved.pop("format_version") == 1
    assert json.loads(str(saved.pop("loader")))["max_len"] == 512
    assert saved.pop("ids").flat[0] == "video0"
    assert saved.pop("label_names").ravel()[:2].tolist() == ["cat", "3861"]
    assert_same(saved, expected)
    assert reports[-2] == (facts["records"], facts["records"])


def test_a_shard_is_shown_and_saved_without_padding_it_all(tmp_path):
    path = pickled(tmp_path / "shard.pkl", [youtube8m_record(1, seed) for seed in range(100)])
    loader = vidkit.feature_loader("youtube8m", max_len=64)
    tracemalloc.start()
    features = vidkit.load_features(path, loader)
    features.summary()
    features.save(tmp_path / "out.npz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < features["rgb_data"].nbytes / 8


def test_stacking_more_than_memory_holds_is_refused(tmp_path):
    features = vidkit.load_features(pickled(tmp_path / "many.pkl", [youtube8m_record(0)] * 5000))
    with pytest.raises(vidkit.VidkitError, match="over 8 GiB"):
        features["rgb_data"]


def test_the_demo_shows_its_labels_by_name(tmp_path):
    path = demo_features(tmp_path)
    named = vidkit.load_features(path, vocabulary=path.with_name("vocabulary.csv"))
    plain = vidkit.load_features(path)
    assert f"Game ({named.labels[:, 0].sum():.0f})" in named.summary()
    assert named.picture() != plain.picture()
    assert named[0].picture() != plain[0].picture()


def test_the_mask_is_drawn_as_long_as_the_record(tmp_path):
    def drawn(rows):
        features = vidkit.load_features(pickled(tmp_path / "one.pkl", youtube8m_record(rows)))
        return (np.asarray(features.picture()) == (0x5A, 0xA9, 0xE6)).all(axis=2).sum(axis=1).max()

    assert drawn(0) == 0
    assert drawn(400) == pytest.approx(4 * drawn(100), rel=0.05)


@pytest.mark.filterwarnings("error")
def test_awkward_names_and_values_are_drawn_without_complaint(tmp_path):
    (tmp_path / "names.json").write_text(json.dumps({"0": "$\\frac{$", "3": "进球"}))
    records = [
        football_record(image_feature=np.full((2, 2048), np.nan)),
        football_record(label_info={"label": 0, "norm_iou": 1}),
        football_record(0, label_info=...),
    ]
    path = pickled(tmp_path / "$a^$.pkl", records)
    features = vidkit.load_features(path, vocabulary=tmp_path / "names.json")
    assert features.label_names == [["进球"], ["$\\frac{$"], []]
    assert all(each.picture().width == 900 for each in (features, *features, features[2:][0]))


@pytest.mark.parametrize(
    "changes",
    [{"streams": {"rgb": np.zeros(3)}}, {"max_len": 0}, {"label_ids": (5,), "num_classes": 5}],
)
def test_a_plugins_malformed_record_is_refused_when_it_is_made(changes):
    with pytest.raises(OptionError):
        vidkit.FeatureRecord(**{"id": "a", "streams": {"x": np.eye(2)}, "max_len": 4} | changes)


@pytest.fixture
def with_loader(monkeypatch):
    """Registers, for one test, a loader of dicts whose `claims` is the given function."""

    def register(claims):
        class Stranger(vidkit.FeatureLoader):
            name = "stranger"

            def load(self, path):
                return [{"rgb": np.eye(2)}]

        Stranger.claims = staticmethod(claims)
        monkeypatch.setattr(installed(), "registrations", list(installed().registrations))
        vidkit.register(Stranger)

    return register


def test_a_plugin_whose_claim_fails_is_passed_over(with_loader, tmp_path):
    with_loader(lambda path: 1 / 0)
    with pytest.warns(VidkitWarning, match="'stranger' .*ZeroDivisionError"):
        assert vidkit.load_features(pickled(tmp_path / "a.pkl", RECORDS)).loader.name == "youtube8m"


def test_rival_claims_and_wrong_records_name_the_plugin(with_loader, tmp_path):
    with_loader(lambda path: True)
    path = pickled(tmp_path / "a.pkl", football_record())
    with pytest.raises(OptionError, match="suits the loaders football_action and stranger"):
        vidkit.load_features(path)
    with pytest.raises(PluginError, match="'stranger' must yield"):
        vidkit.load_features(path, "stranger")


@pytest.mark.parametrize(
    ("key", "message"),
    [
        (slice("a", "b"), "whole numbers"),
        (slice(0.5, 2), "whole numbers"),
        (slice(0, 2, 0), "a step other than 0"),
        (slice(5, 9), "selects none of shard.pkl's 3 records"),
        ((slice(0, 2), "rgb_data"), "whole number"),
        (-4, "from 0 to 2"),
    ],
)
def test_a_malformed_selection_is_explained(shard, key, message):
    with pytest.raises(vidkit.VidkitError, match=message) as caught:
        shard[key]
    assert isinstance(caught.value, IndexError)
