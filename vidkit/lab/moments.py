"""The embed notebook's pictures of similar moments."""

from typing import Any

from vidkit.host.results import Shown
from vidkit.lab.settings import Settings


def views(settings: Settings, result: Shown) -> list[Any]:
    """A batch's first source, and the moments most like the middle of the first source."""
    job: Any = settings.job
    if not (embedded := job.embedded(settings.entries(), result)):
        return []
    first, sheet = next(iter(embedded.values())), job.similar_sheet(embedded)
    return [sheet] if first is result else [first, sheet]
