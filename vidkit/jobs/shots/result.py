"""What the shots job returns, and its stored form."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from vidkit.errors import SourceError, muted_warnings
from vidkit.files import Source, output_path, printable, whole
from vidkit.host.components import Decoder, Progress
from vidkit.host.job import Result
from vidkit.host.results import check_version
from vidkit.jobs.shots.transition import Transition
from vidkit.sources.entry import Entry, Stretch
from vidkit.video.video import Video

if TYPE_CHECKING:
    from PIL.Image import Image

FORMAT, FORMAT_VERSION = "vidkit-shots", 1


@dataclass(frozen=True, eq=False, repr=False)
class Shots(Result):
    """A source's shots, as `vidkit.detect_shots` returns them.

    Attributes:
        source: The entry that was read.
        frame_range: The frames that the shots cover.
        start_seconds: When the first of them starts.
        end_seconds: When the last of them ends.
        transitions: A `Transition` for each shot but the first, in order.
        about: The decoder's name, any damage, and how many frames did not decode.

    Example:
        >>> result = vidkit.detect_shots("video.mp4", end_seconds=2)
        >>> vidkit.load_result(result.save("video.shots.json")).shots[0].key
        'video.mp4@0-60'
    """

    source: Entry
    frame_range: range
    start_seconds: float
    end_seconds: float
    transitions: tuple[Transition, ...]
    about: Mapping[str, Any]
    _decoder: Decoder | None = None

    @property
    def shots(self) -> list[Entry]:
        """An entry for each shot, with its `frame_range` and the source's labels and columns."""
        return self.shots_of(self.source)

    def shots_of(self, row: Entry) -> list[Entry]:
        """The shots with the key, labels and columns of `row`, which names the same source."""
        edges = [(self.frame_range.start, self.start_seconds)]
        edges += [(each.frame, each.seconds) for each in self.transitions]
        edges += [(self.frame_range.stop, self.end_seconds)]
        name, shots = row.key.removesuffix(f"@{row.stretch}"), []
        for opening, (start, end) in zip((None, *self.transitions), pairwise(edges), strict=True):
            stretch = Stretch(range(start[0], end[0]))
            own = {
                "start_seconds": round(start[1], 6),
                "end_seconds": round(end[1], 6),
                "shot_of": name,
                "transition": opening and opening.kind,
                "transition_score": opening and opening.score,
            }
            key, columns = f"{name}@{stretch}", {**row.columns, **own}
            shots.append(replace(row, key=key, columns=columns, **stretch._asdict()))
        return shots

    def save(self, path: Source, *, progress: Progress | None = None) -> Path:
        """Write a JSON file that `vidkit.load_result` reads.

        Args:
            path: Where to write. A file that is there is replaced.
            progress: Not used.

        Returns:
            The path that was written.
        """
        saved = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "source": self.source.address,
            "key": self.source.key,
            "labels": self.source.labels,
            "frame_range": [self.frame_range.start, self.frame_range.stop],
            "start_seconds": self.start_seconds,
            "end_seconds": self.end_seconds,
            "about": self.about,
            "transitions": [asdict(each) for each in self.transitions],
        }
        with whole(path := output_path(path)) as scratch:
            scratch.write_text(json.dumps(saved, indent=1), encoding="utf-8")
        return path

    @classmethod
    def load(cls, path: Path) -> Self | None:
        """Read the file at `path`, for `vidkit.load_result`; `None` if it is another job's."""
        if not path.is_file():
            return None
        with path.open("rb") as file:
            if FORMAT.encode() not in file.read(40):
                return None
        saved = json.loads(path.read_bytes())
        check_version(path, saved["format_version"], FORMAT_VERSION)
        frames = range(*saved["frame_range"])
        source = Entry(
            saved["source"], key=saved["key"], labels=saved["labels"], frame_range=frames
        )
        transitions = tuple(Transition(**each) for each in saved["transitions"])
        seconds = saved["start_seconds"], saved["end_seconds"]
        return cls(source, frames, *seconds, transitions, saved["about"])

    def facts(self) -> dict[str, Any]:
        """Return the number of shots and `about`, for a batch's manifest."""
        return {"shot_count": len(self.transitions) + 1, **self.about}

    def summary(self) -> str:
        """Return a few lines on the shots, their transitions and any damage."""
        count, kinds = len(self.transitions) + 1, Counter(each.kind for each in self.transitions)
        told = ", ".join(f"{n:,} {kind}{'s' * (n != 1)}" for kind, n in sorted(kinds.items()))
        lines = [
            f"{self.source.key}: {count:,} shot{'s' * (count != 1)} in "
            f"{self.end_seconds - self.start_seconds:.2f} s, with {told or 'no transition'}"
        ]
        lines += [f"Damage: {each}" for each in self.about["damage"]]
        if lost := self.about["lost_frame_count"]:
            lines.append(f"Damage: {lost:,} frames do not decode, and hide any shot among them.")
        return "\n".join(map(printable, lines))

    def picture(self) -> "Image | None":
        """The frames on each side of the first transitions, if the source can still be read."""
        from vidkit.jobs.shots.pictures import overview

        try:
            with muted_warnings(), Video(self.source, self._decoder, as_stored=False) as video:
                return overview(video, self.frame_range, self.transitions)
        except SourceError:
            return None
