"""The part of the motion job that reports on a whole run."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from vidkit.jobs.motion.settings import MotionSettings
from vidkit.sources.entry import Entry

if TYPE_CHECKING:
    from vidkit.jobs.motion.review.report import Review

CLIPS, REEL, SORTED = "event-clips", "all-events.mp4", "by-verdict"


class ReviewedJob(MotionSettings):
    report_files = ("events.csv", "sources.csv", "index.html")
    report_extras = (CLIPS, REEL, SORTED)
    report_settings = ("start_time", "time_zone", "date_order", "review_clips", "reel", "sort")
    _takes_photos: ClassVar[bool] = True

    def combine_rows(
        self, folder: Path, rows: Sequence[tuple[Entry, Any]], saved: Mapping[str, Any]
    ) -> "Review":
        from vidkit.jobs.motion.review.report import make_review

        return make_review(self, folder, rows, saved)

    @classmethod
    def owns_report(cls, path: Path) -> bool:
        from vidkit.jobs.motion.review.report import is_ours

        return is_ours(path)
