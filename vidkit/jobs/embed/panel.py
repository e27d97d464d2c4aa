"""The embed panel."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, cast

import ipywidgets as ui
from PIL.Image import Image

from vidkit.errors import SourceError, VidkitError
from vidkit.files import printable
from vidkit.host.results import Shown
from vidkit.jobs.embed.hits import cosines
from vidkit.jobs.embed.job import EmbedJob
from vidkit.jobs.embed.moments import MOST_MOMENTS, Moment, best_moments, thumbnail
from vidkit.jobs.embed.query import like_row, text_row
from vidkit.jobs.embed.result import Embeddings
from vidkit.jobs.embed.rows import Floats
from vidkit.lab.settings import Settings
from vidkit.pictures.plots import likeness_track
from vidkit.pictures.sheet import fitted
from vidkit.sources.entry import Entry, Stretch
from vidkit.video.frames import Frames
from vidkit.widgets.latest import Later
from vidkit.widgets.parts import Figure, Note, box, button, mark, on_choice, reveal, styled
from vidkit.widgets.player import OpenSource, Player

# Until the job is run, which gives every row of every source.
_MOST_ROWS_PREVIEWED, _MOST_SOURCES_PREVIEWED = 120, 24
_THUMBNAIL_SIDE = 240


class Tile:
    """A hit's picture, name, time and score, under a button that covers them."""

    def __init__(self, pressed: Callable[[Moment], None]) -> None:
        self.moment: Moment | None = None
        self.picture, self.label = Figure(tall=True), Note("help")
        self.button = button("", "", lambda: pressed(self.moment) if self.moment else None)
        self.widget = box("hit", self.picture.widget, self.label.widget, self.button)
        reveal(self.widget, False)

    def show(self, moment: Moment, picture: Image) -> None:
        self.moment = moment
        self.picture.show_once(picture, lambda: picture)
        self.label.show(f"{moment.entry.key}\n{moment.seconds:.2f} s, score {moment.score:.3f}")
        self.button.tooltip = printable(f"Go to {moment.entry.address} at {moment.seconds:.2f} s")


class EmbedPanel(Player[EmbedJob]):
    """See features over time, and search all sources by a sentence or by the frame on show."""

    job_name = "embed"
    sections: ClassVar = {"Model": ["model", "fps", "sound_model", "device"]}

    def build_stage(self) -> list[Any]:
        self.source_view, self.overview = Figure("Source"), Figure(lossless=True, tall=True)
        self.starting, self.refusal, self.searched = Note("notice"), Note("error"), Note("caption")
        hint = "Search by a sentence. Left empty: by the frame on show"
        self.text = styled(ui.Text, "query", placeholder=hint, continuous_update=False)
        on_choice(self.text, self._on_text)
        self.tiles = [Tile(self._go_to) for _ in range(MOST_MOMENTS)]
        self._hits = box("hits", *(tile.widget for tile in self.tiles))
        self._next: Later[Embeddings] = self._later(whole_job=True)
        self._text_row: Later[Floats] = self._later()
        self._frame_row: Later[Floats] = self._later()
        self._found: Later[list[tuple[Moment, Image]]] = self._later()
        self._embedded_with: EmbedJob | None = None
        self._embedded: dict[Entry, Embeddings | SourceError] = {}
        #: The sources to keep embedded, each with its stamp at the time.
        self._stamps: dict[Entry, str | None] = {}
        self._thumbnails: dict[tuple[Embeddings, int], Image] = {}
        self._sources: list[Entry] = []
        return [
            box("views", self.source_view.widget),
            self._build_player(),
            self.starting.widget,
            self.text,
            self.refusal.widget,
            self.searched.widget,
            self._hits,
            self.overview.widget,
            self.about.widget,
        ]

    def draw(self, job: EmbedJob, entries: list[Entry]) -> None:
        if job != self._embedded_with:
            self._embedded_with, self._embedded, self._stamps = job, {}, {}
        if entries is not self._sources:
            self._sources, listed = entries, set(entries)
            self._stamps = {each: stamp for each, stamp in self._stamps.items() if each in listed}
            self._embedded = {each: e for each, e in self._embedded.items() if each in listed}
        for entry in (self._chosen(entries), *entries[:_MOST_SOURCES_PREVIEWED]):
            if entry not in self._stamps:
                self._stamps[entry] = _stamp(entry)
        self._watch(list(self._stamps))
        super().draw(job, entries)

    def _on_replaced(self) -> None:
        super()._on_replaced()
        for entry, then in list(self._stamps.items()):
            if (now := _stamp(entry)) != then:
                self._stamps[entry] = now
                self._embedded.pop(entry, None)

    def _draw_frame(self, job: EmbedJob, entry: Entry, footage: OpenSource, frame: Frames) -> bool:
        self.source_view.show(fitted(frame.pixels))
        self._embed_next(job, [entry, *self._stamps])
        result = self._embedded.get(entry)
        for figure in (self.timeline, self.overview):
            figure.waiting(result is None)
        mark(self._hits, "waiting", result is None)
        if isinstance(result, SourceError):
            raise result
        if result is None:
            self.starting.show(f"Starting {job.model}, after a download if it is new here...")
            return False

        self.starting.show("")
        self.overview.show_once(result, result.picture, result.summary())
        text, query = self._ask(job, result, footage, frame)
        if query is not None:
            scores, duration = cosines(result.features, query), footage.info.duration_seconds
            self.timeline.show(likeness_track(scores, result.seconds, duration))
        return self._draw_hits(job, text, query)

    def _ask(
        self, job: EmbedJob, result: Embeddings, footage: OpenSource, frame: Frames
    ) -> tuple[str, Floats | None]:
        """The text and its row, once that is known. Without a text that will do, the frame's."""
        self.refusal.show("")
        if text := self.text.value.strip():
            try:
                return text, self._text_row.get((job, text), partial(text_row, job, text))
            except VidkitError as error:
                self.refusal.show(str(error))
        like: Entry | Frames = frame
        if result.window_indices.shape[1] > 1:  # A clip model needs the frames that follow too.
            rest = range(int(frame.indices), footage.info.frame_count)
            like = replace(footage.entry, **Stretch(rest)._asdict())
        one_row = job.model_copy(update={"fps": 1e-9, "sound_model": None})
        embed = partial(like_row, one_row, like, self._frame_row.lane.check)
        return "", self._frame_row.get((result, int(frame.indices)), embed)

    def _draw_hits(self, job: EmbedJob, text: str, query: Floats | None) -> bool:
        known = ((each, self._embedded.get(each)) for each in self._stamps)
        searched = {each: found for each, found in known if isinstance(found, Embeddings)}
        found = None
        if query is not None:
            key = query.tobytes(), list(searched.values())
            found = self._found.get(key, partial(self._search, job, searched, query))
        mark(self._hits, "waiting", found is None)
        if found is None:
            return False
        for tile, hit in zip(self.tiles, found, strict=False):
            tile.show(*hit)
        for place, tile in enumerate(self.tiles):
            reveal(tile.widget, place < len(found))
        count = len(self._sources)
        among = f" in {len(searched):,} of {count:,} sources" * (count > 1)
        asked = f'"{text}"' if text else "This moment"
        self.searched.show(f"{asked}: the best matches{among}")
        return True

    def _search(
        self, job: EmbedJob, searched: dict[Entry, Embeddings], query: Floats
    ) -> list[tuple[Moment, Image]]:
        """The hits with their pictures. From one frame to the next, most stay the same."""
        moments, pictures = best_moments(searched, query), {}
        for moment in moments:
            self._found.lane.check()
            if (key := (searched[moment.entry], moment.frame)) not in self._thumbnails:
                self._thumbnails[key] = fitted(thumbnail(job, moment), _THUMBNAIL_SIDE, fine=True)
            pictures[key] = self._thumbnails[key]
        self._thumbnails = pictures
        return list(zip(moments, pictures.values(), strict=True))

    def _go_to(self, moment: Moment) -> None:
        footage, entry = self._footage, moment.entry
        if footage and footage.entry == entry.within(self.job.stretch()):
            self.scrubber.go(moment.frame)
        else:
            self._view["at"] = entry.address, moment.frame
            self._choose(entry)

    def _on_text(self) -> None:
        self._view["text"] = self.text.value
        self.redraw()

    def _resume(self) -> None:
        self.text.value = self._view.get("text", "")

    def _embed_next(self, job: EmbedJob, entries: list[Entry]) -> None:
        """One source at a time, so that the search widens as they come."""
        for entry in (each for each in entries if each not in self._embedded):
            try:
                found = self._next.get((job, entry), partial(self._preview, job, entry))
            except SourceError as error:
                self._embedded[entry] = error
                continue
            if found is None:
                return
            self._embedded[entry] = found

    def _preview(self, job: EmbedJob, entry: Entry) -> Embeddings:
        with job.open(entry, self._next.lane.check) as video:
            seconds = video.info.part(video.stretch).duration_seconds
        fps = min(job.fps, _MOST_ROWS_PREVIEWED / seconds)
        return job.model_copy(update={"fps": fps}).run(entry, progress=self._next.lane.check)

    def _adopt(self, settings: Settings, result: Shown) -> None:
        job = cast(EmbedJob, settings.job)  # The controls may have moved on meanwhile.
        embedded = job.embedded(settings.entries(), result)
        self._embedded_with, self._embedded = job, dict(embedded)
        self._stamps = {entry: _stamp(entry) for entry in embedded}


def _stamp(entry: Entry) -> str | None:
    return entry.state().stamp if entry.is_local else None
