"""Records to test with, and the plain arithmetic that their results must equal."""

import pickle

import numpy as np


def youtube8m_record(rows=5, seed=0, **changes):
    rng = np.random.default_rng(seed)
    record = {
        "video": f"video{seed}",
        "nframes": rows,
        "feature": rng.integers(0, 256, (rows, 1024), np.uint8),
        "audio": rng.integers(0, 256, (rows, 128), np.uint8),
        "label": [seed, 3861],
    }
    return {key: value for key, value in (record | changes).items() if value is not ...}


def football_record(rows=6, seed=0, **changes):
    rng = np.random.default_rng(seed)
    record = {
        "image_feature": rng.normal(size=(rows, 2048)).astype(np.float32),
        "audio_feature": rng.normal(size=(rows // 3, 1024)),
        "feature_fps": 5,
        "label_info": {"label": 3, "norm_iou": 0.625, "start": 10},
    }
    return {key: value for key, value in (record | changes).items() if value is not ...}


def pickled(path, content, protocol=4):
    path.write_bytes(pickle.dumps(content, protocol))
    return path


def plain_padding(prefix, rows, max_len=512):
    padding = np.zeros((max_len - len(rows), rows.shape[1]), np.float32)
    return {
        f"{prefix}_len": len(rows),
        f"{prefix}_data": np.concatenate([rows, padding]).astype(np.float32),
        f"{prefix}_mask": np.concatenate([np.ones(rows.shape, np.float32), padding]),
    }


def plain_youtube8m(record, max_len=512):
    record = {key.decode() if isinstance(key, bytes) else key: record[key] for key in record}
    arrays = {"labels": np.zeros(3862, np.float32)}
    arrays["labels"][list(record["label"])] = 1
    for prefix, field in (("rgb", "feature"), ("audio", "audio")):
        codes = record[field].astype(np.float64)[: record["nframes"]]
        arrays |= plain_padding(prefix, codes * (4 / 255) + (4 / 512 - 2), max_len)
    return arrays


def plain_football(record):
    return {
        **plain_padding("rgb", record["image_feature"]),
        **plain_padding("audio", record["audio_feature"]),
        "labels": np.array([record["label_info"]["label"]]),
        "iou_norm": record["label_info"]["norm_iou"],
    }


def assert_same(found, expected):
    assert set(found.keys()) == set(expected)
    for name, array in expected.items():
        np.testing.assert_array_equal(found[name], array, err_msg=name, strict=True)
