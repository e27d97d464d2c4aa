"""A job: how bright a video is over time."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field

import vidkit

Progress = Callable[[int, int], None]


@dataclass(repr=False)
class Levels(vidkit.Result):
    by_frame: dict[int, float]

    def save(self, path: Path, *, progress: Progress | None = None) -> None:
        path.write_text(json.dumps({"format_version": 1, "levels": self.by_frame}))

    def facts(self) -> dict[str, Any]:
        return {"darkest": min(self.by_frame.values(), default=None)}


class Brightness(vidkit.Job):
    """Measure the mean brightness of frames, from 0 to 255."""

    name = "brightness"
    output_suffix = ".json"

    step: int = Field(1, ge=1)
    """Measure every so many frames."""

    def run(self, source: vidkit.Entry, *, progress: Progress | None = None) -> Levels:
        levels = {}
        with vidkit.open(source) as video:
            frames = video.stretch[:: self.step]
            for frame in video.stream(frames):
                levels[int(frame.indices)] = float(frame.pixels.mean())
                if progress:
                    progress(len(levels), len(frames))
        return Levels(levels)
