"""Reading a saved motion folder back."""

import json
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from vidkit.errors import VidkitError
from vidkit.files import Source, output_path, whole
from vidkit.host.components import BackgroundSubtractor, Decoder, Progress
from vidkit.host.info import VideoInfo
from vidkit.host.registry import resolve
from vidkit.host.results import check_version
from vidkit.jobs.motion.events import Event, seen_until
from vidkit.jobs.motion.memory import REPORT_FILE
from vidkit.jobs.motion.outputs import FORMAT_VERSION, Motion, saved_files
from vidkit.jobs.motion.particulars import read_particulars
from vidkit.jobs.motion.settings import MotionSettings
from vidkit.pictures.motion import clock_time
from vidkit.pictures.sheet import contact_sheet, stacked
from vidkit.sources.entry import Entry

_EVENTS_LISTED, _EVENTS_SHOWN = 10, 4


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SavedMotion(Motion):
    """It shows and saves itself from its folder, so it needs no source."""

    folder: Path

    def facts(self) -> dict[str, Any]:
        return {"verdict": self.verdict, "reason": self.reason, "events": len(self.events)}

    def summary(self) -> str:
        count = len(self.events)
        lines = [f"{self.info.name}: {count} event{'s' * (count != 1)}, saved in {self.folder}"]
        lines += [f"{self.verdict.capitalize()}: {self.reason}"] if self.verdict else []
        lines += [
            f"{number:4}  {clock_time(event.start_seconds)} to {clock_time(event.end_seconds)}  "
            f"{', '.join(event.labels or ())}".rstrip()
            for number, event in enumerate(self.events[:_EVENTS_LISTED], 1)
        ]
        return "\n".join(
            lines + [f"      and {count - _EVENTS_LISTED} more"] * (count > _EVENTS_LISTED)
        )

    def picture(self) -> Image.Image:
        events = sorted(name for name in saved_files(self.folder) if name.endswith(".jpg"))
        wanted = (*events[:_EVENTS_SHOWN], "background.png", "heat_map.png")
        paths = [path for name in wanted if (path := self.folder / name).is_file()]
        cells, captions = [*map(_pixels, paths)], [path.name for path in paths]
        sheet = contact_sheet(cells, captions, columns=3, cell_size=300)
        return stacked([sheet, self.timeline(width=max(sheet.width, 600))])

    def save(self, path: Source, *, progress: Progress | None = None) -> Path:
        """Copy the files of the result."""
        with whole(path := output_path(path), saved_files(path)) as folder:
            for name in saved_files(self.folder):
                if (self.folder / name).is_file():
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(self.folder / name, folder / name)
        return path


def load_motion(path: Path, job: type[MotionSettings]) -> SavedMotion | None:
    """A folder, or its events.json. What is not in it is `None`."""
    folder = path.parent if path.name == REPORT_FILE else path
    if not (folder / REPORT_FILE).is_file():
        return None
    report = json.loads((folder / REPORT_FILE).read_bytes())
    check_version(folder, report["format_version"], FORMAT_VERSION)
    with np.load(folder / "scores.npz") as saved:
        scores, seconds = saved["scores"], saved["seconds"]
    rest, settings = read_particulars(folder), report["settings"]
    info: dict[str, Any] = {"bit_depth": None} | _values(VideoInfo, report["video"])
    info |= {"seconds": seconds, "keyframes": rest.pop("keyframes", None)}
    video = VideoInfo(**info)
    tracks = {track.id: track for track in rest.get("tracks", ())}
    subtractor = report.get("subtractor") or settings["subtractor"]
    values: dict[str, Any] = dict.fromkeys(each.name for each in fields(Motion))
    values |= _values(Motion, report) | rest
    values |= {
        name: report.get(name) for name in ("scene_changes", "lost_frames", "patched_frames")
    }
    values |= {
        "events": [_event(record, tracks, video, scores) for record in report["events"]],
        "scores": scores,
        "background": _pixels(folder / "background.png"),
        "scanned_frames": range(*report.get("scanned_frames", [len(scores)])),
        "source": Entry(report["source"]),
        "info": video,
        "job": _if_usable(lambda: job(**settings)),
        "decoder": _if_usable(lambda: resolve(Decoder, settings["decoder"] or report["decoder"])),
        "subtractor": _if_usable(lambda: resolve(BackgroundSubtractor, subtractor)),
        "doubts": rest.get("doubts"),
    }
    return SavedMotion(folder=folder, **values)


def _event(
    record: Mapping[str, Any], tracks: Mapping[int, Any], info: VideoInfo, scores: Any
) -> Event:
    values: dict[str, Any] = dict.fromkeys(each.name for each in fields(Event))
    values |= _values(Event, record)
    frames, ids = (record["start_frame"], record["end_frame"]), values["tracks"]
    is_stored = ids is not None and tracks.keys() >= set(ids)
    values["tracks"] = tuple(tracks[each].between(*frames) for each in ids) if is_stored else None
    values |= {
        n: datetime.fromisoformat(values[n]) for n in ("start_time", "end_time") if values[n]
    }
    # The table rounds these.
    peak = record["peak_frame"]
    values["start_seconds"], values["peak_seconds"] = info.seconds[[frames[0], peak]].tolist()
    [values["end_seconds"]] = seen_until(info, np.array(frames[1:])).tolist()
    values["peak_score"] = float(scores[peak])
    return Event(**values)


def _values(kind: Any, stored: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a dataclass's fields that are stored."""
    return {each.name: _tuples(stored[each.name]) for each in fields(kind) if each.name in stored}


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def _if_usable(make: Callable[[], Any]) -> Any:
    """A result still loads where a plugin or a model that made it is missing."""
    try:
        return make()
    except VidkitError:
        return None


def _pixels(path: Path) -> Any:
    with Image.open(path) as image:
        return np.array(image.convert("RGB"))
