"""Searching an output folder of the embed job."""

import json
import os
import re
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveInt

from vidkit.errors import OptionError, SourceError, VidkitError, VidkitWarning, muted_warnings
from vidkit.files import Source, existing_path, exists
from vidkit.host.components import Progress
from vidkit.host.options import Options
from vidkit.host.outcomes import Record
from vidkit.host.progress import progress_or_bar
from vidkit.jobs.embed.hits import Hit, Ints, best_hits
from vidkit.jobs.embed.index import DAMAGED, OTHER_MODEL, Space, score_outputs
from vidkit.jobs.embed.job import EmbedJob
from vidkit.jobs.embed.query import Like, like_row, text_row
from vidkit.jobs.embed.rows import row_ends
from vidkit.jobs.models import started
from vidkit.lists.packs import listing_of, root_at
from vidkit.lists.rows import Root, names_among
from vidkit.runner.manifest import Manifest, job_in
from vidkit.sources.entry import UNREADABLE, Entry, Stretch, numbered
from vidkit.video.video import Video

_MODEL_SETTINGS = ("model", "model_options", "weights", "onnx_normalizes")
# How a record's stamp ends if its source is a stretch.
_STRETCH = re.compile(r":(?:(\d+)-(\d+)|([\d.e+-]+)s-(?:end|([\d.e+-]+)s))$")


class SearchOptions(Options):
    name = "search"

    text: str | None
    top: PositiveInt


def search(
    folder: Source,
    text: str | None = None,
    top: int = 20,
    *,
    like: Like | None = None,
    progress: Progress | None = None,
) -> list[Entry]:
    """Find the stretches of video that best match a sentence, a picture or another stretch.

    The first search writes an index into the folder, as large as its rows, which makes later ones
    quick. It is updated whenever an output is added, replaced or deleted.

    Args:
        folder: An output folder of `embed`. The query goes through the model that made it.
        text: What to look for, such as `"a person waving"`. The model must have a text side.
        top: The most hits to return.
        like: In place of text: an RGB uint8 array `(H, W, 3)`, a Pillow image, an image file, or a
            video or an `Entry` with a stretch, which stands for the mean of its rows.
        progress: A function that is told `(done, total)` outputs while the index is written.

    Returns:
        An entry for each hit, best first, with its source's key, labels and columns. Its
        `frame_range` is a run of neighbouring rows. `columns["score"]` is the cosine similarity of
        its best row, which is at `peak_frame` and `peak_seconds`.

    Example:
        >>> _ = vidkit.run_batch({"name": "embed", "model": "timm/resnet18.a1_in1k"}, "*.mp4", "a")
        >>> [hit] = vidkit.search("a", like=vidkit.open("video.mp4")[90].pixels, top=1)
        >>> hit.key, hit.columns["peak_frame"], round(hit.columns["score"], 3)
        ('video.mp4', 90, 1.0)
    """
    options = SearchOptions(text=text, top=top)
    if (options.text is None) == (like is None):
        raise OptionError("Give either a text to look for, or like: a picture or a video.")
    saved = _read_folder(existing_path(folder))
    job = saved.job()
    query = text_row(job, str(text)) if like is None else like_row(job, like)
    model = job.picture_model()
    space = Space(started(model).name, model.revision(), len(query))
    with progress_or_bar(progress, "indexing", "output") as told:
        scores, counts = score_outputs(saved.path, saved.outputs, space, query, told)
    _check_left_out(saved, counts, space)

    root_of = cache(root_at)
    output = cache(lambda at: _Output(saved, at, int(counts[at]), job, root_of))
    hits = best_hits(scores, counts.clip(0), lambda at: output(at).spans, options.top)
    if stale := [each.source.key for each in {output(h.source) for h in hits} if each.is_stale()]:
        _warn(
            f"Some hits are in sources that have changed or gone since they were embedded: "
            f"{_named(sorted(set(stale)))}. Run embed on the sources again."
        )
    return numbered([output(hit.source).entry_of(hit) for hit in hits])


class _Folder(NamedTuple):
    path: Path
    settings: dict[str, Any]
    records: list[Record]
    #: The path of each record's output.
    outputs: list[str]
    #: Outputs that the manifest has from another model.
    others: list[str]

    def job(self) -> EmbedJob:
        """The job that made the rows, for any source on this machine."""
        kept = (*_MODEL_SETTINGS, "fps", "clip_fps", "as_stored", "start_seconds", "end_seconds")
        try:
            return EmbedJob(**{name: self.settings[name] for name in kept if name in self.settings})
        except OptionError as error:
            raise SourceError(
                f"{self.path} was made with the model {self.settings.get('model')}, which a search "
                f"needs too. Put it back, or run embed again. {error}"
            ) from error


def _read_folder(path: Path) -> _Folder:
    if (job := job_in(path)) != EmbedJob.name:
        is_ours = job_in(path.parent) == EmbedJob.name
        what = f"holds the outputs of {job}" if job else "is not an output folder of embed"
        remedy = f"Give {path.parent}." if is_ours else "Make one: vidkit embed SOURCE... --out DIR"
        raise SourceError(f"{path} {what}, and a search needs embed's folder. {remedy}")
    found = Manifest(path).path.stat()
    return _read_manifest(path, (found.st_size, found.st_mtime_ns, found.st_ctime_ns))


@lru_cache(maxsize=2)
def _read_manifest(path: Path, _stamp: object) -> _Folder:
    manifest = Manifest(path)
    folder = _Folder(path, (manifest.header() or {})["settings"], [], [], [])
    for _, record in sorted(manifest.records().items()):
        made_with = (record.draft_settings or {}).get("settings", folder.settings)
        if record.output and all(
            made_with.get(e) == folder.settings.get(e) for e in _MODEL_SETTINGS
        ):
            folder.records.append(replace(record, facts_json="{}"))
            folder.outputs.append(f"{path}{os.sep}{record.output}")
        elif record.output:
            folder.others.append(record.output)
    if not folder.outputs:
        raise SourceError(f"{path} has no rows. Its manifest.csv says why embed made none.")
    return folder


def _check_left_out(folder: _Folder, counts: Ints, space: Space) -> None:
    def having(count: int) -> list[str]:
        return [str(folder.records[at].output) for at in np.flatnonzero(counts == count)]

    model = space.model + f" at revision {space.revision}" * bool(space.revision)
    others = [name for name in folder.others if exists(folder.path / name)]
    causes = {
        f"are not from {model}": having(OTHER_MODEL) + others,
        "are damaged, or from a later vidkit": having(DAMAGED),
    }
    notes = [
        f"Outputs that {cause} are left out: {_named(names)}. Delete them, and run embed again."
        for cause, names in causes.items()
        if names
    ]
    if counts.max() <= 0:
        why = " ".join(notes) or "Its outputs have been deleted. Run embed again."
        raise SourceError(f"{folder.path} has no rows to search. {why}")
    for note in notes:
        _warn(note)


def _named(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + f" and {len(names) - 3:,} more" * (len(names) > 3)


def _warn(message: str) -> None:
    warnings.warn(message, VidkitWarning, stacklevel=3)


class _Output:
    """The source of one output, and the frames and times that its rows stand for."""

    def __init__(
        self, folder: _Folder, at: int, count: int, job: EmbedJob, root_of: Callable[[str], Root]
    ) -> None:
        self._record, path = folder.records[at], folder.outputs[at]
        try:
            with np.load(path, allow_pickle=False) as saved:
                key, self._seconds = str(saved["ids"]), saved["seconds"].reshape(count)
                windows, stops = saved["window_indices"], saved.get("stop_indices")
                self._ends = saved.get("end_seconds")
        except Exception as error:  # Its rows did load, when they went into the index.
            raise SourceError(
                f"{path} is damaged, or changed during the search. If searching again fails too, "
                "delete it and run embed again."
            ) from error
        self.source = _source_of(self._record, key, root_of).within(job.stretch())
        if stops is None:
            stops, self._ends = self._unsaved_ends(windows, folder.settings.get("decoder"))
        self.spans: tuple[Ints, Ints] = np.ascontiguousarray(windows[:, 0]), stops

    def is_stale(self) -> bool:
        """Whether a local source is no longer what was embedded."""
        then = _STRETCH.sub("", self._record.source_stamp or "")
        return self.source.is_local and self.source.state().stamp not in (then, UNREADABLE)

    def entry_of(self, hit: Hit) -> Entry:
        (firsts, stops), first, last = self.spans, hit.rows[0], hit.rows[-1]
        source, frames = self.source, range(firsts[first], stops[last])
        start, end = (round(float(each), 6) for each in (self._seconds[first], self._ends[last]))
        columns = {
            **source.columns,
            "score": min(max(hit.score, -1.0), 1.0),
            "peak_frame": int(firsts[hit.peak]),
            "peak_seconds": round(float(self._seconds[hit.peak]), 6),
            "start_frame": frames.start,
            "frame_count": len(frames),
            "start_seconds": start,
            "end_seconds": end,
        }
        return replace(source, columns=columns, **Stretch(frames)._asdict())

    def _unsaved_ends(self, windows: Ints, decoder: Any) -> tuple[Ints, NDArray[np.float64]]:
        """Earlier releases did not save where rows end. The source tells, if it is still there."""
        if not self.is_stale():
            with suppress(VidkitError), muted_warnings(), Video(self.source, decoder) as video:
                if windows.max() < len(video):
                    return row_ends(video, windows)
        firsts, lasts = windows[:, 0], windows[:, -1]
        stops = np.maximum(np.append(firsts[1:], 0), lasts + 1)
        return stops, np.interp(stops, firsts, self._seconds)


def _source_of(record: Record, key: str, root_of: Callable[[str], Root]) -> Entry:
    row = json.loads(record.row_json or "{}")
    fields: dict[str, Any] = {"columns": row.get("columns", {})}
    if found := _STRETCH.search(record.source_stamp or ""):
        first, stop, fields["start_seconds"], fields["end_seconds"] = found.groups()
        fields["frame_range"] = first and range(int(first), int(stop))
    pack = row.get("pack")
    if not row and not exists(record.source):  # Earlier releases did not name the pack.
        pack = next((str(e) for e in Path(record.source).parents if listing_of(e)), None)
    entry = Entry(record.source, **fields)
    with suppress(VidkitError):  # Then it is reported as gone.
        entry = root_of(pack).entry(record.source, **fields) if pack else entry
    labels = record.labels
    return replace(entry, key=row.get("key", key), labels=labels, label_names=names_among(labels))
