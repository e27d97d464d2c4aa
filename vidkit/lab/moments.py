"""A run's embeddings, gathered to be searched and looked at together."""

from collections.abc import Sequence
from typing import cast

from PIL.Image import Image

from vidkit.files import printable
from vidkit.host.results import Shown
from vidkit.jobs.embed import Embeddings, EmbedJob
from vidkit.jobs.embed.search import Moment, similar_moments, thumbnail
from vidkit.lab.settings import Settings
from vidkit.pictures.sheet import contact_sheet, stacked, text_card
from vidkit.runner.summary import BatchSummary
from vidkit.runner.tasks import plan
from vidkit.sources.entry import Entry

_MOST_BYTES = 1 << 30
_LONGEST_NAME = 14


def embedded_by(settings: Settings, result: Shown) -> dict[Entry, Embeddings]:
    """Each source's embeddings. Of a batch, the first ones, up to about 1 GiB."""
    entries = settings.entries()
    if not isinstance(result, BatchSummary):
        return {entries[0]: cast(Embeddings, result)}
    records = {each.name: each for each in result.done + result.already_done}
    embedded, size = {}, 0
    for task in plan(entries):
        record = records.get(task.name)
        if record and (loaded := Embeddings.load(result.folder / str(record.output))):
            embedded[task.entry] = loaded
            if (size := size + record.output_bytes) > _MOST_BYTES:
                break
    return embedded


def moments_sheet(job: EmbedJob, moments: Sequence[Moment]) -> Image:
    captions = [
        f"{printable(each.entry.key)[-_LONGEST_NAME:]}  {each.seconds:.1f} s  {each.similarity:.2f}"
        for each in moments
    ]
    frames = [thumbnail(job, each) for each in moments]
    return contact_sheet(frames, captions, columns=4, cell_size=200)


def views(settings: Settings, result: Shown) -> list[Shown | Image]:
    """A batch's first source, and the moments most like the middle of the first source."""
    embedded = embedded_by(settings, result)
    if not embedded:
        return []
    entry, first = next(iter(embedded.items()))
    moments = similar_moments(embedded, entry, len(first.indices) // 2)
    title = text_card("A moment, then the most similar ones, with their cosines")
    sheet = stacked([title, moments_sheet(cast(EmbedJob, settings.job), moments)])
    return [sheet] if first is result else [first, sheet]
