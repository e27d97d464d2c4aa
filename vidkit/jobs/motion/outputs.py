"""The folder that a motion result is saved as."""

import json
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from vidkit.errors import SourceError, muted_warnings
from vidkit.files import Source, output_path, whole, write_csv
from vidkit.host.components import Pixels, Progress
from vidkit.host.job import stage
from vidkit.host.progress import progress_or_bar
from vidkit.host.registry import describe
from vidkit.jobs.motion.cutting import Cutter
from vidkit.jobs.motion.detector import Detector
from vidkit.jobs.motion.events import Event
from vidkit.jobs.motion.memory import MODEL_FILE, REPORT_FILE, SCENE_FILE
from vidkit.jobs.motion.particulars import PARTICULARS_FILE, write_particulars
from vidkit.jobs.motion.reading import end_seconds, patched_stream
from vidkit.jobs.motion.result import Findings
from vidkit.jobs.motion.tracks import mot_lines
from vidkit.pictures.motion import draw_path, heat_picture, overlay, thumbnail
from vidkit.pictures.movie import write_movie
from vidkit.video.frames import Frames
from vidkit.video.video import Video

FORMAT_VERSION = 1
_CONTENTS = (
    *("events.csv", REPORT_FILE, "tracks.txt", "scores.npz", PARTICULARS_FILE, "overlay.mp4"),
    *("background.png", "heat_map.png", "timeline.png", MODEL_FILE, SCENE_FILE),
)
# An overlay shows this many frames of the path behind each subject.
_PATH_FRAMES = 100
_UNSETTLED_FRAMES = 16
_SIDES = ("left", "top", "right", "bottom")
_LISTS = ("labels", "label_scores")
_COLUMNS = (
    *("event", "start_frame", "end_frame", "start_seconds", "end_seconds", "duration_seconds"),
    *("peak_frame", "peak_seconds", "peak_score", *_SIDES, "thumbnail", "clip"),
    *_LISTS,
)


class Motion(Findings):
    """What moved in one source. Images and boxes are in the source's pixels, times in seconds.

    Example:
        >>> motion = vidkit.detect_motion("video.mp4")
        >>> motion.verdict in ("motion", "doubtful", "empty"), len(motion.scores)
        (True, 300)
        >>> motion.save("found").joinpath("events.csv").exists()
        True
    """

    def save(self, path: Source, *, progress: Progress | None = None) -> Path:
        """Write a folder of results. Thumbnails and videos are read from the source again.

        Args:
            path: The folder. An earlier result there is replaced, and other files stay.
            progress: A function that is told `(done, total)`. Without one, long work shows a bar.
        """
        with progress_or_bar(progress, "saving") as report:
            return write_outputs(self, self._detector, output_path(path), report)


def write_outputs(
    motion: Motion, detector: Detector | None, path: Path, progress: Progress | None
) -> Path:
    with whole(path, saved_files(path)) as folder:
        folder.mkdir()
        records = [_record(motion, number, event) for number, event in enumerate(motion.events, 1)]
        _write_tables(motion, records, folder)
        write_particulars(motion, folder)
        _write_png(folder / "background.png", motion.background)
        _write_png(folder / "heat_map.png", heat_picture(motion.heat_map, motion.background))
        motion.timeline().save(folder / "timeline.png")
        if detector:
            detector.save(folder)
        # Beside a pass over the masks, clips count as much, and thumbnails alone as nothing.
        needs_masks = motion.job.overlay_video or motion.job.save_masks
        media_share = motion.job.event_clips / 2 if needs_masks else 1
        # The scan has already warned of any damage.
        with muted_warnings():
            if records:
                shown = media_share / 10 if _has_clips(motion) else media_share
                _write_thumbnails(motion, records, folder, stage(progress, 0, shown))
                if _has_clips(motion):
                    _write_clips(motion, records, folder, stage(progress, shown, media_share))
            if needs_masks:
                _write_masks(motion, folder, stage(progress, media_share, 1))
    if progress:
        progress(motion.info.frame_count, motion.info.frame_count)
    return path


def saved_files(folder: Path) -> frozenset[str]:
    """What a saved result in `folder` consists of, by its own account."""
    try:
        return _files_named_in((folder / REPORT_FILE).read_bytes())
    except (OSError, ValueError, KeyError, TypeError):
        return frozenset()


@lru_cache(maxsize=1)  # It is asked about each of thousands of masks.
def _files_named_in(stored: bytes) -> frozenset[str]:
    report = json.loads(stored)
    media = (e[kind] for e in report["events"] for kind in ("thumbnail", "clip") if e[kind])
    masks = range(*report["scanned_frames"]) if report["settings"].get("save_masks") else ()
    return frozenset([*_CONTENTS, *media, *map(_mask_file, masks)])


def _has_clips(motion: Motion) -> bool:
    """Those of a joined recording are cut once all its files are scanned, as they may span some."""
    return motion.job.event_clips and not motion.job.join


def _mask_file(frame: int) -> str:
    return f"masks/bin{frame + 1:06}.png"


def _reopened(motion: Motion) -> Video:
    video = Video(motion.source, motion.decoder)
    # A recorder may still be writing it, which can also change the times of its last frames.
    then, now = motion.seconds, video.info.seconds
    settled = len(then) if len(now) == len(then) else max(0, len(then) - _UNSETTLED_FRAMES)
    if len(now) < len(then) or not np.array_equal(now[:settled], then[:settled]):
        video.close()
        raise SourceError(f"{motion.source.name} has changed since it was scanned. Scan it again.")
    return video


def _write_png(path: Path, pixels: Pixels) -> None:
    path.write_bytes(cv2.imencode(".png", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))[1].tobytes())


def _record(motion: Motion, number: int, event: Event) -> dict[str, Any]:
    tracks = [track.id for track in event.tracks]
    values = vars(event) | {"tracks": tracks, "duration_seconds": event.duration_seconds}
    values |= {key: each.isoformat() for key, each in values.items() if isinstance(each, datetime)}
    name = f"{number:0{max(4, len(str(len(motion.events))))}}"
    return {
        "event": number,
        **{
            key: round(each, 6) if isinstance(each, float) else each for key, each in values.items()
        },
        "thumbnail": f"events/{name}.jpg",
        "clip": f"events/{name}.mp4" if _has_clips(motion) else None,
    }


def _write_tables(motion: Motion, records: list[dict[str, Any]], folder: Path) -> None:
    rows = (record | dict(zip(_SIDES, record["box"], strict=True)) for record in records)
    rows = (row | {name: ";".join(map(str, row[name])) for name in _LISTS} for row in rows)
    write_csv(folder / "events.csv", _COLUMNS, rows)
    report = {
        "format_version": FORMAT_VERSION,
        "source": motion.source.address,
        "verdict": motion.verdict,
        "reason": motion.reason,
        "doubts": [
            {"start_seconds": d.start_seconds, "end_seconds": d.end_seconds, "reason": str(d)}
            for d in motion.doubts
        ],
        "video": motion.info.to_dict(),
        "settings": motion.job.model_dump(mode="json"),
        "decoder": motion.decoder.name,
        "subtractor": describe(motion.subtractor),
        "device": motion.device,
        "scanned_frames": [motion.scanned_frames.start, motion.scanned_frames.stop],
        "analysed_box": motion.analysed_box,
        "analysed_size": motion.analysed_size,
        "scene_changes": motion.scene_changes,
        "lost_frames": motion.lost_frames,
        "patched_frames": motion.patched_frames,
        "events": records,
    }
    (folder / REPORT_FILE).write_text(json.dumps(report, indent=1) + "\n")
    with (folder / "tracks.txt").open("w") as file:
        file.writelines(mot_lines(motion.tracks))
    np.savez(
        folder / "scores.npz",
        format_version=FORMAT_VERSION,
        scores=motion.scores,
        seconds=motion.seconds,
    )


def _write_thumbnails(
    motion: Motion, records: list[dict[str, Any]], folder: Path, progress: Progress
) -> None:
    (folder / "events").mkdir()
    peaks = {e.peak_frame: (e, record) for e, record in zip(motion.events, records, strict=True)}
    with _reopened(motion) as video:
        for frame in patched_stream(video, list(peaks)):
            event, record = peaks[int(frame.indices)]
            paths = ((t.id, t.boxes, t.row_of(event.peak_frame)) for t in event.tracks)
            picture = thumbnail(frame.pixels, event.peak_box, paths)
            picture.save(folder / record["thumbnail"], quality=88)
            progress(event.peak_frame, motion.info.frame_count)


def _write_clips(
    motion: Motion, records: list[dict[str, Any]], folder: Path, progress: Progress
) -> None:
    with Cutter(motion.decoder, lambda frame: progress(frame, motion.info.frame_count)) as cutter:
        for event, record in zip(motion.events, records, strict=True):
            cut = cutter.cut(motion.source, event.start_seconds, event.end_seconds)
            cutter.write_clip(folder / record["clip"], [cut])


def _write_masks(motion: Motion, folder: Path, progress: Progress | None) -> None:
    # Finding the masks again costs less than encoding them, and spares keeping hours of them.
    def numbered(masks: Iterable[Any]) -> Iterator[tuple[int, Any]]:
        for index, mask in zip(motion.scanned_frames, masks, strict=True):
            if motion.job.save_masks:
                path = folder / _mask_file(index)
                path.parent.mkdir(exist_ok=True)
                path.write_bytes(cv2.imencode(".png", mask * np.uint8(255))[1].tobytes())
            yield index, mask

    with (
        _reopened(motion) as video,
        closing(motion._masks(progress)) as found,
    ):
        masks = numbered(found)
        if motion.job.overlay_video:
            _write_overlay(motion, video, masks, folder / "overlay.mp4")
        for _ in masks:
            pass


def _write_overlay(
    motion: Motion, video: Video, masks: Iterator[tuple[int, Any]], path: Path
) -> None:
    spans = np.array([track.frames[[0, -1]] for track in motion.tracks]).reshape(-1, 2)

    def drawn(frame: Frames) -> tuple[Pixels, float]:
        number = int(frame.indices)
        picture = overlay(frame.pixels, next(mask for index, mask in masks if index == number))
        for place in np.flatnonzero((spans[:, 0] <= number) & (number <= spans[:, 1])):
            track = motion.tracks[place].between(number - _PATH_FRAMES, number)
            draw_path(picture, track.id, track.boxes, track.row_of(number))
        return picture, float(frame.seconds)

    [end] = end_seconds(motion.info, np.array([motion.scanned_frames[-1]]))
    info, frames = motion.info, map(drawn, patched_stream(video, motion.scanned_frames))
    write_movie(path, frames, end_seconds=end, fps=info.fps, pixel_aspect=info.pixel_aspect)
