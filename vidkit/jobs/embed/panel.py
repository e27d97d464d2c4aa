"""The embed panel."""

from functools import partial
from typing import Any, ClassVar, cast

from vidkit.errors import SourceError
from vidkit.host.results import Shown
from vidkit.jobs.embed.job import EmbedJob
from vidkit.jobs.embed.result import Embeddings
from vidkit.jobs.embed.search import cosines_with, moments_sheet, similar_moments
from vidkit.lab.settings import Settings
from vidkit.pictures.plots import likeness_track
from vidkit.pictures.sheet import fitted
from vidkit.sources.entry import Entry
from vidkit.video.frames import Frames
from vidkit.widgets.latest import Later
from vidkit.widgets.parts import Figure, Note, box
from vidkit.widgets.player import OpenSource, Player

# Until the job is run, which gives every row of every source.
_MOST_ROWS_PREVIEWED, _MOST_SOURCES_PREVIEWED = 120, 24


class EmbedPanel(Player[EmbedJob]):
    """See features over time, and the moments in all sources that resemble the frame on show."""

    job_name = "embed"
    sections: ClassVar = {"Model": ["model", "fps", "sound_model", "device"]}

    def build_stage(self) -> list[Any]:
        self.source_view, self.similar = Figure("Source"), Figure(tall=True)
        self.overview = Figure(lossless=True, tall=True)
        self.starting = Note("notice")
        self._next: Later[Embeddings] = self._later(whole_job=True)
        self._sheets: Later[Any] = self._later()
        self._embedded_with: EmbedJob | None = None
        self._embedded: dict[Entry, Embeddings | SourceError] = {}
        self._states: dict[Entry, object] = {}
        self._sources: list[Entry] = []
        return [
            box("views", self.source_view.widget),
            self._build_player(),
            self.starting.widget,
            self.similar.widget,
            self.overview.widget,
            self.about.widget,
        ]

    def draw(self, job: EmbedJob, entries: list[Entry]) -> None:
        self._sources = entries
        super().draw(job, entries)

    def _open(self, entry: Entry, job: EmbedJob) -> OpenSource:
        before, footage = self._footage, super()._open(entry, job)
        if footage is not before:
            state = entry.state()
            if self._states.setdefault(entry, state) != state:  # The file has been replaced.
                self._embedded_with, self._states = None, {entry: state}
        return footage

    def _draw_frame(self, job: EmbedJob, entry: Entry, footage: OpenSource, frame: Frames) -> bool:
        self.source_view.show(fitted(frame.pixels))
        self._embed_next(job, [entry, *self._sources[:_MOST_SOURCES_PREVIEWED]])
        result = self._embedded.get(entry)
        for figure in (self.timeline, self.similar, self.overview):
            figure.waiting(result is None)
        if isinstance(result, SourceError):
            raise result
        if result is None:
            self.starting.show(f"Starting {job.model}, after a download if it is new here...")
            return False

        self.starting.show("")
        row = max(0, int(result.indices.searchsorted(frame.indices, side="right")) - 1)
        self.overview.show_once(result, result.picture, result.summary())
        likeness = cosines_with(result.features, result.features[row])
        self.timeline.show(likeness_track(likeness, result.seconds, footage.info.duration_seconds))
        known = ((each, self._embedded.get(each)) for each in self._sources)
        searched = {each: found for each, found in known if isinstance(found, Embeddings)}
        sheet = self._sheets.get(
            (result, row, len(searched)),
            lambda: moments_sheet(job, similar_moments(searched, entry, row)),
        )
        self.similar.waiting(sheet is None)
        if sheet is not None:
            count = len(self._sources)
            among = f" in {len(searched):,} of {count:,} sources" * (count > 1)
            self.similar.show(sheet, f"This moment, then the most similar ones{among}")
        return sheet is not None

    def _embed_next(self, job: EmbedJob, entries: list[Entry]) -> None:
        """One source at a time, so that the search widens as they come."""
        if job != self._embedded_with:
            self._embedded_with, self._embedded = job, {}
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
        self._embedded_with, self._embedded = job, dict(job.embedded(settings.entries(), result))
