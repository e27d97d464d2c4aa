"""The rows of a review's three tables. Each is a list, which any command reads."""

import json
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from vidkit.jobs.motion.review.footage import ReviewedEvent, ReviewedSource
from vidkit.lists.decisions import ROW_COLUMN
from vidkit.lists.tables import FOOTAGE_COLUMN
from vidkit.lists.write import list_row, place_cells

Row = dict[str, Any]


def event_row(event: ReviewedEvent, folder: Path) -> Row:
    """That of an event, or of a doubt."""
    footage, labels = event.footage, event.ranked_labels
    return _shared(event, folder) | {
        "source": footage.key,
        "start_seconds": round(event.start_seconds, 6),
        "end_seconds": round(event.start_seconds + event.duration_seconds, 6),
        "duration_seconds": round(event.duration_seconds, 6),
        event.kind: event.number,
        "camera": footage.camera,
        "time_from": footage.clock and footage.clock.origin,
        "last_source": event.parts[-1].footage.key,
        "peak_score": round(event.peak_score, 6),
        "labels": ";".join(labels),
        "label_scores": ";".join(str(event.labels[each]) for each in labels),
        "clip": event.clip,
        "photos": ";".join(event.photos),
        **dict(zip(("left", "top", "right", "bottom"), event.box, strict=False)),
    }


def source_row(footage: ReviewedSource, folder: Path) -> Row:
    return _shared(footage, folder) | {
        "source": footage.key,
        "events": footage.event_count,
        "camera": footage.camera,
        "time_from": footage.clock and footage.clock.origin,
        "duration_seconds": footage.duration_seconds and round(footage.duration_seconds, 6),
        "follows": footage.previous and footage.previous.key,
        "output": footage.record.output,
        "address": footage.entry.address,
        "doubts": len(footage.doubts),
    }


def list_cells(item: ReviewedEvent | ReviewedSource, folder: Path) -> Row:
    """The cells by which its row reads as entries."""
    if isinstance(item, ReviewedSource):
        entries = [replace(item.entry, key=item.key, labels=(), columns={})]
    else:
        entries = [
            replace(
                footage.entry,
                key=footage.key,
                labels=item.ranked_labels,
                columns={},
                frame_range=None,
                start_seconds=round(start, 6),
                end_seconds=round(end, 6),
            )
            for footage, start, end in item.parts
        ]
    sources = [item] if isinstance(item, ReviewedSource) else [e.footage for e in item.parts]
    marks = {
        place_cells(each.entry, folder, folder)["path"]: [each.record.fingerprint, each.copy]
        for each in sources
        if each.record.fingerprint
    }
    row = list_row(entries, folder) | {FOOTAGE_COLUMN: json.dumps(marks) if marks else None}
    return row | ({"label": item.label} if item.label else {})


def _shared(item: ReviewedEvent | ReviewedSource, folder: Path) -> Row:
    report = (item if isinstance(item, ReviewedSource) else item.footage).report
    has_scores = not report or "score" in report  # Earlier releases gave none.
    return list_cells(item, folder) | {
        "start_time": _iso(item.start_time),
        "end_time": _iso(item.end_time),
        "score": round(item.score, 4) if item.score is not None and has_scores else None,
        "verdict": item.verdict,
        "reason": item.reason,
        "thumbnail": item.thumbnail,
        "picture": item.picture,
        "decision": item.decision,
        ROW_COLUMN: item.row,
    }


def _iso(time: datetime | None) -> str | None:
    return time.isoformat(timespec="milliseconds") if time else None
