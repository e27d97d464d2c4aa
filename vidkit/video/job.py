"""What the jobs that read frames have in common."""

from datetime import timedelta
from typing import Self

from pydantic import Field, field_validator, model_validator

from vidkit.errors import muted_warnings
from vidkit.files import Source
from vidkit.host.components import Decoder, Progress
from vidkit.host.job import Job, stage
from vidkit.sources.entry import Entry, Stretch, as_entry, seconds_of
from vidkit.video.display import Display
from vidkit.video.video import Video


class VideoJob(Job):
    """A job whose settings choose a decoder and a stretch. Its `open` applies them."""

    decoder: Decoder | None = None
    """What reads the source. By default it is chosen to suit it."""
    start_seconds: float | None = Field(None, ge=0)
    """Leave out what comes before this time (or HH:MM:SS.ss). Frames keep their own numbers."""
    end_seconds: float | None = Field(None, gt=0)
    """Leave out what comes from this time on."""

    @field_validator("start_seconds", "end_seconds", mode="before")
    @classmethod
    def _read_time(cls, time: object) -> object:
        return seconds_of(time) if isinstance(time, str | timedelta) else time

    @model_validator(mode="after")
    def _check_stretch(self) -> Self:
        self.stretch()
        return self

    def stretch(self) -> Stretch:
        """The part of a source that these settings choose."""
        return Stretch.checked(None, self.start_seconds, self.end_seconds)

    def open(self, source: Source, progress: Progress | None = None) -> Video:
        """Open a source with these settings.

        Args:
            source: A path, a URL or an entry. The video's `stretch` is that of the entry, or else
                that of these settings.
            progress: The job's own, which is told that work goes on while a long file opens.
        """
        entry, told = as_entry(source).within(self.stretch()), stage(progress, 0, 0)
        return Video(entry, self.decoder, told, as_stored=self.reads_stored(), scan=self.scans())

    def scans(self) -> bool:
        """Whether `open` checks all of a remote file. If not, it reads only what is asked for."""
        return True

    def reads_stored(self) -> bool:
        """Whether `open` gives frames as they are stored. If not, they are what a player shows."""
        return True


class DisplayJob(VideoJob):
    """A job whose output holds frames, or what a model makes of them, as a player shows them."""

    as_stored: bool = False
    """Keep frames as the file stores them: no square pixels, clean aperture or tone mapping."""

    def reads_stored(self) -> bool:
        return self.as_stored

    def depends_on_as_stored(self, source: Entry) -> bool:
        """Open a source to tell whether a player shows other frames than it stores."""
        with muted_warnings(), Video(source, self.decoder) as video:
            return not Display.of(video.info, video.decoder, as_stored=False).is_plain
