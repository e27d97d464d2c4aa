"""The folder that a motion result is saved as."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from datetime import datetime
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from vidkit.errors import SourceError, muted_warnings
from vidkit.files import Source, output_path, whole, write_csv
from vidkit.host.components import Pixels, Progress
from vidkit.host.job import stage
from vidkit.host.progress import progress_or_bar
from vidkit.host.registry import describe
from vidkit.jobs.motion.checkpoints import UNSETTLED_FRAMES
from vidkit.jobs.motion.events import Event
from vidkit.jobs.motion.foreground import source_masks
from vidkit.jobs.motion.memory import MODEL_FILE, REPORT_FILE, SCENE_FILE
from vidkit.jobs.motion.reading import end_seconds
from vidkit.jobs.motion.result import Findings
from vidkit.jobs.motion.tracks import mot_lines, tracks_to_arrays
from vidkit.jobs.motion.verdict import Doubt
from vidkit.jobs.motion.window import Window
from vidkit.pictures.motion import draw_path, heat_picture, overlay, thumbnail
from vidkit.pictures.movie import write_movie
from vidkit.sources.places.urls import without_secrets
from vidkit.video.cutting import Cutter
from vidkit.video.frames import Frames
from vidkit.video.patching import patched_stream
from vidkit.video.video import Video

FORMAT_VERSION, PARTICULARS_VERSION = 1, 2
PARTICULARS_FILE = "particulars.npz"
_CONTENTS = (
    *("events.csv", REPORT_FILE, "tracks.txt", "scores.npz", PARTICULARS_FILE, "overlay.mp4"),
    *("background.png", "heat_map.png", "timeline.png", MODEL_FILE, SCENE_FILE),
)
# Of a source without events or doubts. Its background would leave out what a person looks for.
_BUSIEST_FRAME, _PICTURE_PIXELS = "frame.jpg", 1280
# An overlay shows this many frames of the path behind each subject.
_PATH_FRAMES = 100
_SIDES = ("left", "top", "right", "bottom")
_MEDIA = ("thumbnail", "picture", "clip")
_LISTS = ("labels", "label_scores", "photos")
# A card has thousands of bursts, whose backgrounds are only enlarged from the analysed size.
_PHOTO_BACKGROUND_PIXELS = 960
_COLUMNS = (
    *("event", "start_frame", "end_frame", "start_seconds", "end_seconds", "duration_seconds"),
    *("peak_frame", "peak_seconds", "peak_score", *_SIDES, "thumbnail", "clip"),
    *("labels", "label_scores", "score", "photos"),
)

#: An event or a doubt, as `events.json` has it.
_Fields = dict[str, Any]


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
            return write_outputs(self, output_path(path), report)


def write_outputs(motion: Motion, path: Path, progress: Progress | None) -> Path:
    job = motion.job
    with whole(path, saved_files(path)) as folder:
        folder.mkdir()
        events, doubts = _records(motion, motion.events), _records(motion, motion.doubts)
        _write_scene(motion, folder)
        motion.timeline().save(folder / "timeline.png")
        # Beside a pass over the masks, clips count as much, and thumbnails alone as nothing.
        needs_masks = job.overlay_video or job.save_masks or job.save_model
        media_share = job.event_clips / 2 if needs_masks else 1
        # The scan has already warned of any damage.
        with muted_warnings():
            shown = media_share / 10 if _has_clips(motion) else media_share
            if events or doubts:
                _write_thumbnails(motion, events + doubts, folder, stage(progress, 0, shown))
            else:
                _write_busiest_frame(motion, folder / _BUSIEST_FRAME)
            _write_tables(motion, events, doubts, folder)
            if events and _has_clips(motion):
                _write_clips(motion, events, folder, stage(progress, shown, media_share))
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
    records = [report, *report["events"], *report.get("doubts", ())]
    media = (each[kind] for each in records for kind in _MEDIA if each.get(kind))
    masks = range(*report["scanned_frames"]) if report["settings"].get("save_masks") else ()
    return frozenset([*_CONTENTS, *media, *map(_mask_file, masks)])


def _has_clips(motion: Motion) -> bool:
    """Those of a joined recording are cut once all its files are scanned, as they may span some."""
    return motion.job.event_clips and not motion.job.join


def _mask_file(frame: int) -> str:
    return f"masks/bin{frame + 1:06}.png"


def _reopened(motion: Motion) -> Video:
    video = Video(motion.source, motion.decoder, as_stored=motion.job.as_stored)
    # A recorder may still be writing it, which can also change the times of its last frames.
    then, now = motion.seconds, video.info.seconds
    settled = len(then) if len(now) == len(then) else max(0, len(then) - UNSETTLED_FRAMES)
    if len(now) < len(then) or not np.array_equal(now[:settled], then[:settled]):
        video.close()
        raise SourceError(f"{motion.source.name} has changed since it was scanned. Scan it again.")
    return video


def _write_scene(motion: Motion, folder: Path) -> None:
    background, heat = motion.background, motion.heat_map
    if motion.photos and (scale := _PHOTO_BACKGROUND_PIXELS / max(heat.shape)) < 1:
        background = np.asarray(cv2.resize(background, None, fx=scale, fy=scale), np.uint8)
        heat = np.asarray(cv2.resize(heat, None, fx=scale, fy=scale), np.float32)
    for name, pixels in (("background", background), ("heat_map", heat_picture(heat, background))):
        encoded = cv2.imencode(".png", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))[1]
        (folder / f"{name}.png").write_bytes(encoded.tobytes())
    arrays = {
        "format_version": PARTICULARS_VERSION,
        "heat_map": heat,
        **tracks_to_arrays(motion.tracks),
    }
    if motion.info.keyframes is not None:
        arrays["keyframes"] = motion.info.keyframes
    np.savez_compressed(folder / PARTICULARS_FILE, **arrays)


def _records(motion: Motion, events: Sequence[Event]) -> list[_Fields]:
    """Those of events, or of doubts."""
    records = []
    for number, event in enumerate(events, 1):
        kind = "doubt" if isinstance(event, Doubt) else "event"
        name = f"{kind}s/{number:0{max(4, len(str(len(events))))}}"
        times = {
            k: each.isoformat() for k, each in vars(event).items() if isinstance(each, datetime)
        }
        records.append(
            {kind: number, **vars(event), **times}
            | {
                "tracks": [track.id for track in event.tracks if kind == "event"],
                "duration_seconds": round(event.duration_seconds, 6),
                "thumbnail": f"{name}.jpg",
                "picture": f"{name}-plain.jpg",
                "clip": f"{name}.mp4" if kind == "event" and _has_clips(motion) else None,
            }
        )
    return records


def _write_tables(
    motion: Motion, events: list[_Fields], doubts: list[_Fields], folder: Path
) -> None:
    rows = (record | dict(zip(_SIDES, record["box"], strict=True)) for record in events)
    rows = (row | {name: ";".join(map(str, row[name])) for name in _LISTS} for row in rows)
    rows = (row | {k: round(v, 6) for k, v in row.items() if isinstance(v, float)} for row in rows)
    write_csv(folder / "events.csv", _COLUMNS, rows)
    report = {
        "format_version": FORMAT_VERSION,
        "source": motion.source.address,
        "verdict": motion.verdict,
        "score": motion.score,
        "reason": motion.reason,
        "picture": _BUSIEST_FRAME if (folder / _BUSIEST_FRAME).exists() else None,
        "doubts": doubts,
        "photos": motion.photos,
        "video": motion.info.to_dict(),
        "settings": without_secrets(motion.job.model_dump(mode="json")),
        "decoder": motion.decoder.name,
        "subtractor": describe(motion.subtractor),
        "device": motion.device,
        "scanned_frames": [motion.scanned_frames.start, motion.scanned_frames.stop],
        "analysed_box": motion.analysed_box,
        "analysed_size": motion.analysed_size,
        "scene_changes": motion.scene_changes,
        "lost_frames": motion.lost_frames,
        "patched_frames": motion.patched_frames,
        "events": events,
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
    motion: Motion, records: list[_Fields], folder: Path, progress: Progress
) -> None:
    peaks = defaultdict(list)
    for event, record in zip([*motion.events, *motion.doubts], records, strict=True):
        peaks[event.peak_frame].append((event, record))

    def write(peak: int, pixels: Pixels) -> None:
        scale, placed = pixels.shape[1] / video.info.width, video.display.placed
        for event, record in peaks.pop(peak):
            tracks = () if isinstance(event, Doubt) else event.tracks
            paths = ((t.id, placed(t.boxes) * scale, t.row_of(peak)) for t in tracks)
            (path := folder / record["thumbnail"]).parent.mkdir(exist_ok=True)
            thumbnail(pixels, placed(event.peak_box) * scale, paths).save(path, quality=88)
            _write_picture(pixels, folder / record["picture"])
        progress(peak, motion.info.frame_count)

    with _reopened(motion) as video:
        for frame in _pictured(video, sorted(peaks)):
            write(int(frame.indices), frame.pixels)
    for lost in list(peaks):
        write(lost, video.display.shaped(motion.background))


def _write_busiest_frame(motion: Motion, path: Path) -> None:
    scanned = motion.scanned_frames
    number = int(motion.scores.argmax()) if motion.scores.any() else scanned[len(scanned) // 2]
    # A verdict can be saved without its source.
    with suppress(SourceError), _reopened(motion) as video:
        for frame in _pictured(video, [number]):
            _write_picture(frame.pixels, path)


def _pictured(video: Video, indices: Sequence[int]) -> Iterator[Frames]:
    size = video.info.width, video.info.height
    return patched_stream(video, indices, Window.fitting(size, (0, 0, *size), _PICTURE_PIXELS).size)


def _write_picture(pixels: Pixels, path: Path) -> None:
    picture = Image.fromarray(pixels)
    picture.thumbnail((_PICTURE_PIXELS,) * 2, Image.Resampling.BILINEAR)
    picture.save(path, quality=85)


def _write_clips(motion: Motion, records: list[_Fields], folder: Path, progress: Progress) -> None:
    count, as_stored = motion.info.frame_count, motion.job.as_stored
    with Cutter(motion.decoder, lambda frame: progress(frame, count), as_stored) as cutter:
        for event, record in zip(motion.events, records, strict=True):
            cut = cutter.cut(motion.source, event.start_seconds, event.end_seconds)
            cutter.write_clip(folder / record["clip"], [cut])


def _write_masks(motion: Motion, folder: Path, progress: Progress | None) -> None:
    # Finding the masks again costs less than encoding them, and spares keeping hours of them.
    def numbered(masks: Iterable[Any]) -> Iterator[tuple[int, Any]]:
        # The source may have grown since.
        for index, mask in zip(motion.scanned_frames, masks, strict=False):
            if motion.job.save_masks:
                path = folder / _mask_file(index)
                path.parent.mkdir(exist_ok=True)
                path.write_bytes(cv2.imencode(".png", mask * np.uint8(255))[1].tobytes())
            yield index, mask

    model_folder = folder if motion.job.save_model else None
    with (
        _reopened(motion) as video,
        closing(source_masks(motion.job, motion.source, progress, model_folder)) as found,
    ):
        masks = numbered(found)
        if motion.job.overlay_video:
            _write_overlay(motion, video, masks, folder / "overlay.mp4")
        for _ in chain(masks, found):
            pass


def _write_overlay(
    motion: Motion, video: Video, masks: Iterator[tuple[int, Any]], path: Path
) -> None:
    spans = np.array([track.frames[[0, -1]] for track in motion.tracks]).reshape(-1, 2)

    def drawn(frame: Frames) -> tuple[Pixels, float]:
        number = int(frame.indices)
        mask = next(mask for index, mask in masks if index == number)
        picture = overlay(frame.pixels, video.display.shaped(mask.view(np.uint8)))
        for place in np.flatnonzero((spans[:, 0] <= number) & (number <= spans[:, 1])):
            track = motion.tracks[place].between(number - _PATH_FRAMES, number)
            draw_path(picture, track.id, video.display.placed(track.boxes), track.row_of(number))
        return picture, float(frame.seconds)

    [end] = end_seconds(motion.info, np.array([motion.scanned_frames[-1]]))
    info, frames = video.info, map(drawn, patched_stream(video, motion.scanned_frames))
    write_movie(path, frames, end_seconds=end, fps=info.fps, pixel_aspect=info.pixel_aspect)
