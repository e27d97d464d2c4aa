"""The folder that a motion result is saved as."""

import json
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from vidkit.errors import SourceError, VidkitWarning
from vidkit.files import Source, whole, write_csv
from vidkit.host.components import Pixels, Progress
from vidkit.host.job import stage
from vidkit.jobs.motion.detector import MODEL_FILE, SCENE_FILE, Detector
from vidkit.jobs.motion.events import Event
from vidkit.jobs.motion.masks import source_masks
from vidkit.jobs.motion.result import Findings
from vidkit.pictures.motion import heat_picture, overlay, thumbnail
from vidkit.pictures.movie import write_movie
from vidkit.runner.progress import progress_or_bar
from vidkit.video.frames import Frames
from vidkit.video.video import Video

_VERSION = 1
_CONTENTS = (
    *("events.csv", "events.json", "scores.npz", "overlay.mp4"),
    *("background.png", "heat_map.png", "timeline.png", MODEL_FILE, SCENE_FILE),
)
_SIDES = ("left", "top", "right", "bottom")
_COLUMNS = (
    *("event", "start_frame", "end_frame", "start_seconds", "end_seconds", "duration_seconds"),
    *("peak_frame", "peak_seconds", "peak_score", *_SIDES, "thumbnail", "clip"),
)


class Motion(Findings):
    def save(self, path: Source, *, progress: Progress | None = None) -> Path:
        """Write a folder of results. Thumbnails and videos are read from the source again.

        Work that takes more than a few seconds shows a progress bar, unless `progress` is given.
        """
        with progress_or_bar(progress, "saving") as report:
            return write_outputs(self, self._detector, Path(path), report)


def write_outputs(
    motion: Motion, detector: Detector | None, path: Path, progress: Progress | None
) -> Path:
    with whole(path, saved_files(path)) as folder:
        folder.mkdir()
        records = [_record(motion, number, event) for number, event in enumerate(motion.events, 1)]
        _write_tables(motion, records, folder)
        _write_png(folder / "background.png", motion.background)
        _write_png(folder / "heat_map.png", heat_picture(motion.heat_map, motion.background))
        motion.timeline().save(folder / "timeline.png")
        if detector:
            detector.save(folder)
        # Beside an overlay, clips count as much as it does, and thumbnails alone as nothing.
        media_share = motion.job.event_clips / 2 if motion.job.overlay_video else 1
        # The scan has already warned of any damage.
        with warnings.catch_warnings(action="ignore", category=VidkitWarning):
            if records:
                _write_event_media(motion, records, folder, stage(progress, 0, media_share))
            if motion.job.overlay_video:
                _write_overlay(motion, folder / "overlay.mp4", stage(progress, media_share, 1))
    if progress:
        progress(motion.info.frame_count, motion.info.frame_count)
    return path


def saved_files(folder: Path) -> list[str]:
    """What a saved result in `folder` consists of, by its own account."""
    try:
        events = json.loads((folder / "events.json").read_bytes())["events"]
        return [*_CONTENTS, *(e[kind] for e in events for kind in ("thumbnail", "clip") if e[kind])]
    except (OSError, ValueError, KeyError, TypeError):
        return []


def _reopened(motion: Motion) -> Video:
    video = Video(motion.source, motion.decoder)
    if not np.array_equal(video.info.seconds, motion.seconds):
        video.close()
        raise SourceError(f"{motion.source.name} has changed since it was scanned. Scan it again.")
    return video


def _write_png(path: Path, pixels: Pixels) -> None:
    path.write_bytes(cv2.imencode(".png", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))[1].tobytes())


def _record(motion: Motion, number: int, event: Event) -> dict[str, Any]:
    values = asdict(event) | {"duration_seconds": event.duration_seconds}
    name = f"{number:0{max(4, len(str(len(motion.events))))}}"
    return {
        "event": number,
        **{
            key: round(each, 6) if isinstance(each, float) else each for key, each in values.items()
        },
        "thumbnail": f"events/{name}.jpg",
        "clip": f"events/{name}.mp4" if motion.job.event_clips else None,
    }


def _write_tables(motion: Motion, records: list[dict[str, Any]], folder: Path) -> None:
    rows = (record | dict(zip(_SIDES, record["box"], strict=True)) for record in records)
    write_csv(folder / "events.csv", _COLUMNS, rows)
    report = {
        "format_version": _VERSION,
        "source": motion.source.address,
        "video": motion.info.to_dict(),
        "settings": motion.job.model_dump(mode="json"),
        "decoder": motion.decoder.name,
        "device": motion.device,
        "analysed_size": motion.analysed_size,
        "scene_changes": motion.scene_changes,
        "lost_frames": motion.lost_frames,
        "events": records,
    }
    (folder / "events.json").write_text(json.dumps(report, indent=1) + "\n")
    np.savez(
        folder / "scores.npz", format_version=_VERSION, scores=motion.scores, seconds=motion.seconds
    )


def _write_event_media(
    motion: Motion, records: list[dict[str, Any]], folder: Path, progress: Progress | None
) -> None:
    """Thumbnails and clips, in one forward pass over only the frames that they need."""
    (folder / "events").mkdir()
    events, clips = motion.events, motion.job.event_clips
    starts = np.array([event.start_frame for event in events])
    wanted = np.concatenate(
        [np.arange(e.start_frame, e.end_frame + 1) if clips else [e.peak_frame] for e in events]
    )

    def with_thumbnail(frames: Iterable[Frames], place: int) -> Iterator[tuple[Pixels, float]]:
        for frame in frames:
            if frame.indices == events[place].peak_frame:
                picture = thumbnail(frame.pixels, events[place].peak_box)
                picture.save(folder / records[place]["thumbnail"], quality=88)
            if progress:
                progress(int(frame.indices), motion.info.frame_count)
            yield frame.pixels, float(frame.seconds)

    with _reopened(motion) as video:
        for place, frames in groupby(
            video.stream(wanted), lambda frame: int(starts.searchsorted(frame.indices, "right")) - 1
        ):
            timed = with_thumbnail(frames, place)
            if clips:
                _write_video(
                    motion, folder / records[place]["clip"], timed, events[place].end_seconds
                )
            else:
                next(timed)


def _write_overlay(motion: Motion, path: Path, progress: Progress | None) -> None:
    # Finding the masks again costs less than encoding them, and spares keeping hours of them.
    with (
        _reopened(motion) as video,
        closing(source_masks(motion.job, motion.source, progress)) as masks,
    ):
        numbered = enumerate(masks)

        def drawn(frame: Frames) -> tuple[Pixels, float]:
            mask = next(mask for index, mask in numbered if index == frame.indices)
            return overlay(frame.pixels, mask), float(frame.seconds)

        _write_video(motion, path, map(drawn, video), motion.info.duration_seconds)


def _write_video(
    motion: Motion, path: Path, frames: Iterable[tuple[Pixels, float]], end_seconds: float
) -> None:
    info = motion.info
    write_movie(path, frames, end_seconds=end_seconds, fps=info.fps, pixel_aspect=info.pixel_aspect)
