"""The motion notebook's score against ground truth."""

from typing import Any

import vidkit
from vidkit.demo.scene import demo_ground_truth
from vidkit.errors import OptionError
from vidkit.files import Source
from vidkit.host.results import Shown
from vidkit.lab.parameters import as_typed
from vidkit.lab.settings import Settings


def score(settings: Settings, ground_truth: Source | None) -> Shown | None:
    """Score the masks against `ground_truth` or the demo's own; `None` if there is neither."""
    if not ground_truth and settings.source:
        return None
    entry, *others = settings.entries()
    if others:
        raise OptionError(
            f"ground_truth is for one video, but source names {len(others) + 1}. Name just one.",
            option="ground_truth",
        )
    truth = as_typed("ground_truth", ground_truth) or demo_ground_truth(entry.local_path().parent)
    job: Any = settings.job
    return vidkit.score_masks(job.masks(entry), truth)
