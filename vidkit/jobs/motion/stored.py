"""Reading a saved motion folder back."""

import json
import re
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from vidkit.errors import VidkitError
from vidkit.files import Source, output_path, whole
from vidkit.host.components import BackgroundSubtractor, Decoder, Progress
from vidkit.host.info import VideoInfo
from vidkit.host.registry import resolve
from vidkit.host.results import check_version, open_npz
from vidkit.jobs.motion.events import Event
from vidkit.jobs.motion.memory import REPORT_FILE
from vidkit.jobs.motion.outputs import (
    FORMAT_VERSION,
    PARTICULARS_FILE,
    PARTICULARS_VERSION,
    Motion,
    saved_files,
)
from vidkit.jobs.motion.settings import MotionSettings
from vidkit.jobs.motion.tracks import tracks_from
from vidkit.jobs.motion.verdict import Doubt
from vidkit.pictures.sheet import contact_sheet, stacked
from vidkit.sources.entry import Entry
from vidkit.sources.places.base import LocalFile
from vidkit.sources.places.burst import Burst

_EVENTS_SHOWN = 4


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SavedMotion(Motion):
    """It shows and saves itself from its folder, so it needs no source."""

    folder: Path

    def facts(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "score": self.score,
            "reason": self.reason,
            "events": len(self.events),
        }

    def summary(self) -> str:
        count = len(self.events)
        lines = [f"{self.info.name}: {count} event{'s' * (count != 1)}, saved in {self.folder}"]
        lines += [f"{self.verdict.capitalize()}: {self.reason}"] if self.verdict else []
        if self.verdict == "empty" and self.score is None:
            lines.append("That verdict has no score, and cannot be trusted. Scan the source again.")
        return "\n".join(lines + self._listing())

    def picture(self) -> Image.Image:
        names = (name for name in saved_files(self.folder) if re.fullmatch(r"\w+/\d+\.jpg", name))
        events = sorted(names, key=lambda name: (name.startswith("doubts"), name))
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
    size = report["video"]["width"], report["video"]["height"]
    rest, settings = _particulars(folder, size), report["settings"]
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
        "events": [_event(Event, record, tracks) for record in report["events"]],
        "scores": scores,
        "background": cv2.resize(_pixels(folder / "background.png"), size),
        "scanned_frames": range(*report.get("scanned_frames", [len(scores)])),
        "source": source_of(report),
        "info": video,
        "job": _if_usable(lambda: job(**settings)),
        "decoder": _if_usable(lambda: resolve(Decoder, settings["decoder"] or report["decoder"])),
        "subtractor": _if_usable(lambda: resolve(BackgroundSubtractor, subtractor)),
        "doubts": report.get("doubts") and [*map(_doubt, report["doubts"])],
    }
    return SavedMotion(folder=folder, **values)


def _particulars(folder: Path, size: tuple[int, int]) -> dict[str, Any]:
    """What the tables and pictures round or leave out. Release 0.1.0 stored none."""
    with open_npz(folder / PARTICULARS_FILE, "tracks", PARTICULARS_VERSION) as saved:
        if saved is None:
            return {}
        return {
            "heat_map": cv2.resize(saved["heat_map"], size),
            "keyframes": saved.get("keyframes"),
            "tracks": tracks_from(saved),
        }


def source_of(report: Mapping[str, Any]) -> Entry:
    """A burst has its first photo's address, which alone would open only that photo."""
    entry, photos = Entry(report["source"]), tuple(report.get("photos", ()))
    if photos[:1] != (entry.name,):
        return entry
    start = datetime.fromisoformat(report["video"]["header"]["start_time"])
    return replace(entry, place=Burst(LocalFile(str(Path(entry.address).parent)), photos, start))


def _doubt(record: Mapping[str, Any]) -> Event:
    """The tracks of doubts are not stored."""
    return _event(Doubt, {**record, "tracks": None}, {})


def _event(kind: type[Event], record: Mapping[str, Any], tracks: Mapping[int, Any]) -> Event:
    values: dict[str, Any] = dict.fromkeys(each.name for each in fields(kind))
    values |= _values(kind, record)
    frames, ids = (values["start_frame"], values["end_frame"]), values["tracks"]
    is_stored = ids is not None and tracks.keys() >= set(ids)
    values["tracks"] = tuple(tracks[each].between(*frames) for each in ids) if is_stored else None
    values |= {
        n: datetime.fromisoformat(values[n]) for n in ("start_time", "end_time") if values[n]
    }
    return kind(**values)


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
