"""The file of a motion folder that has what its tables and pictures round or leave out."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from vidkit.host.results import open_npz
from vidkit.jobs.motion.result import Findings
from vidkit.jobs.motion.tracks import Track
from vidkit.jobs.motion.verdict import Doubt

PARTICULARS_FILE = "particulars.npz"
_VERSION = 1


def write_particulars(motion: Findings, folder: Path) -> None:
    rows = [
        np.column_stack([np.full_like(t.frames, t.id), t.frames, t.moving, t.boxes])
        for t in motion.tracks
    ]
    arrays: dict[str, Any] = {
        "format_version": _VERSION,
        "heat_map": motion.heat_map,
        "tracks": np.concatenate([np.empty((0, 7), np.int32), *rows]),
        "doubts": json.dumps(motion.doubts),
    }
    if motion.info.keyframes is not None:
        arrays["keyframes"] = motion.info.keyframes
    np.savez_compressed(folder / PARTICULARS_FILE, **arrays)


def read_particulars(folder: Path) -> dict[str, Any]:
    """By the names of the result's fields. Release 0.1.0 stored none."""
    with open_npz(folder / PARTICULARS_FILE, "tracks", _VERSION) as saved:
        if saved is None:
            return {}
        rows = saved["tracks"]
        parts = np.split(rows, np.flatnonzero(np.diff(rows[:, 0])) + 1) if len(rows) else []
        return {
            "heat_map": saved["heat_map"],
            "keyframes": saved.get("keyframes"),
            "doubts": [Doubt(*each) for each in json.loads(str(saved["doubts"]))],
            "tracks": [
                Track(id=int(p[0, 0]), frames=p[:, 1], moving=p[:, 2] > 0, boxes=p[:, 3:])
                for p in parts
            ],
        }
