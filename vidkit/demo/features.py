"""Generated feature records, for trying vidkit without a download."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from vidkit.files import Source, whole, write_csv

_RECORDS = 40
_NAMES = ("Game", "Vehicle", "Concert", "Dance", "Animal", "Football", "Food", "Cartoon", "Guitar")


def demo_features(folder: Source) -> Path:
    """Write 40 made-up records in YouTube-8M's layout, and a `vocabulary.csv` beside them.

    Args:
        folder: Where to write. It is made if need be.

    Returns:
        The path of the shard, `demo-features.pkl`.

    Example:
        >>> from vidkit.testing import demo_features
        >>> len(vidkit.load_features(demo_features("demo")))
        40
    """
    rng = np.random.default_rng(0)
    shard = Path(folder) / "demo-features.pkl"
    with whole(shard) as scratch:
        scratch.write_bytes(pickle.dumps([_record(number, rng) for number in range(_RECORDS)], 4))
    with whole(shard.with_name("vocabulary.csv")) as scratch:
        rows = [{"Index": index, "Name": name} for index, name in enumerate(_NAMES)]
        write_csv(scratch, ["Index", "Name"], rows)
    return shard


def _record(number: int, rng: np.random.Generator) -> dict[str, Any]:
    count = int(np.clip(rng.normal(220, 55), 120, 300))
    # Features hold steady through a shot and jump at a cut.
    shot = np.cumsum(rng.random(count) < 0.03)
    popularity = 1 / np.arange(1, len(_NAMES) + 1)
    labels = rng.choice(len(_NAMES), rng.integers(1, 4), False, popularity / popularity.sum())
    record = {"video": f"demo{number:02}", "nframes": count, "label": sorted(labels.tolist())}
    for field, width in (("feature", 1024), ("audio", 128)):
        values = rng.normal(128, 42, (shot[-1] + 1, width))[shot] + rng.normal(0, 9, (count, width))
        record[field] = values.clip(0, 255).astype(np.uint8)
    return record
