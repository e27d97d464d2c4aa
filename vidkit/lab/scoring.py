"""The motion notebook's score against ground truth."""

from typing import cast

from vidkit.demo.scene import demo_ground_truth
from vidkit.errors import OptionError
from vidkit.files import Source
from vidkit.jobs.motion import MotionJob
from vidkit.jobs.motion.scoring import MaskScore, score_masks
from vidkit.lab.parameters import as_typed
from vidkit.lab.settings import Settings


def score(settings: Settings, ground_truth: Source | None) -> MaskScore | None:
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
    return score_masks(cast(MotionJob, settings.job).masks(entry), truth)
