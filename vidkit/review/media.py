"""Pictures and clips of rows, made in workers when they are first asked for."""

import hashlib
import math
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vidkit.errors import SourceError, muted_warnings
from vidkit.files import whole
from vidkit.host.components import Progress
from vidkit.sources.entry import Entry
from vidkit.workers.worker import Worker

if TYPE_CHECKING:
    from vidkit.video.cutting import Cut, Cutter

_PICTURE_PIXELS, _CLIP_PIXELS = 640, 960
# A long row is played in pieces, so that it starts soon.
_PIECE_SECONDS = 12
_CACHE_BYTES = 2**30


class Media:
    """Pictures and clips each have a worker, so that a clip never waits for a page of pictures."""

    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="vidkit-review-")
        self._lanes = {each: (ThreadPoolExecutor(1), Worker()) for each in (".jpg", ".mp4")}
        self._sizes: dict[Path, int] = {}

    def picture(self, parts: Sequence[Entry]) -> Future[Path]:
        return self._lanes[".jpg"][0].submit(self._file, ".jpg", _write_picture, parts)

    def piece_starts(self, parts: Sequence[Entry]) -> Future[list[float]]:
        thread, worker = self._lanes[".mp4"]
        return thread.submit(worker.call, _piece_starts, parts)

    def piece(self, parts: Sequence[Entry], number: int) -> Future[Path]:
        thread, _ = self._lanes[".mp4"]
        return thread.submit(self._file, ".mp4", _write_piece, parts, number)

    def close(self) -> None:
        for thread, worker in self._lanes.values():
            worker.close()
            thread.shutdown()
        self._folder.cleanup()

    def _file(
        self, ending: str, write: Callable[..., None], parts: Sequence[Entry], *more: Any
    ) -> Path:
        shown = [(each.place.identity, each.stretch, each.state().stamp) for each in parts], more
        name = hashlib.sha256(ascii(shown).encode()).hexdigest() + ending
        if (path := Path(self._folder.name, name)) not in self._sizes:
            with whole(path) as scratch:
                self._lanes[ending][1].call(write, scratch, parts, *more)
            for oldest in list(self._sizes):
                if sum(self._sizes.copy().values()) < _CACHE_BYTES:
                    break
                self._sizes.pop(oldest, None)
                with suppress(OSError):  # Windows keeps a file that is being sent.
                    oldest.unlink()
            self._sizes[path] = path.stat().st_size
        return path


def _write_picture(path: Path, parts: Sequence[Entry], *, progress: Progress) -> None:
    """The middle frame of the first part, or the next that decodes."""
    from PIL import Image

    from vidkit.video.patching import patched_stream
    from vidkit.video.video import Video

    with muted_warnings(), Video(parts[0], as_stored=False, progress=progress) as video:
        frames, scale = video.stretch, _PICTURE_PIXELS / max(video.info.width, video.info.height)
        size = (math.ceil(video.info.width * scale), math.ceil(video.info.height * scale))
        for wanted in (frames[len(frames) // 2 :][:1], frames):
            with closing(patched_stream(video, wanted, size)) as stream:
                for frame in stream:
                    picture = Image.fromarray(frame.pixels)
                    picture.thumbnail((_PICTURE_PIXELS, _PICTURE_PIXELS))
                    return picture.save(path, quality=85)
    raise SourceError(f"No frame of {parts[0].name} decodes.")


def _piece_starts(parts: Sequence[Entry], *, progress: Progress) -> list[float]:
    with muted_warnings(), _cutter(progress) as cutter:
        cuts = _cuts(cutter, parts)
    return _bounds(cuts)[:-1]


def _write_piece(path: Path, parts: Sequence[Entry], number: int, *, progress: Progress) -> None:
    with muted_warnings(), _cutter(progress) as cutter:
        cuts, at, pieces = _cuts(cutter, parts), 0.0, []
        bounds = _bounds(cuts)[number : number + 2]
        for cut in cuts if len(bounds) == 2 else ():
            first, stop = (cut.seconds[:-1] - cut.seconds[0] + at).searchsorted(bounds)
            if frames := cut.frames[first:stop]:
                pieces.append(cut._replace(frames=frames, seconds=cut.seconds[first : stop + 1]))
            at += cut.duration_seconds
        if not pieces:
            raise SourceError(f"{parts[0].name} has no frames there.")
        cutter.write_clip(path, pieces, side_pixels=_CLIP_PIXELS)


def _cutter(progress: Progress) -> "Cutter":
    from vidkit.video.cutting import Cutter

    return Cutter(None, lambda frame: progress(frame, frame + 1))


def _cuts(cutter: "Cutter", parts: Sequence[Entry]) -> list["Cut"]:
    return [cutter.cut_frames(part, cutter.open(part).stretch) for part in parts]


def _bounds(cuts: Sequence["Cut"]) -> list[float]:
    """Each piece starts at a frame, so none is empty, even where a recorder paused."""
    import numpy as np

    starts = np.concatenate([[0], *(np.diff(cut.seconds) for cut in cuts)]).cumsum()
    count = max(1, round(starts[-1] / _PIECE_SECONDS))
    firsts = starts.searchsorted(np.arange(count) * starts[-1] / count).clip(max=len(starts) - 2)
    return [*(starts[np.unique(firsts)] - 1e-6).tolist(), math.inf]
