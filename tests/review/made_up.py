"""Large made-up runs of motion, as its page shows them."""

import os
from datetime import datetime, timedelta

from PIL import Image

from vidkit.review.page import write_page
from vidkit.testing import numbered_video


def made_up_page(folder, count, cameras=2, *, dated=True):
    """The cameras take turns with a file a minute from 23:00:58, each with an event at its start.

    Every third shows a dog. Every tenth file is doubtful, with a doubt after 30 s and no event.
    """
    numbered_video(folder / "clip.mp4")
    Image.effect_noise((640, 360), 10).save(folder / "thumbnail.jpg")
    tables = {"events.csv": [], "doubts.csv": [], "sources.csv": []}

    def add(kind, number, start, seconds, **cells):
        time = datetime(2026, 12, 25, 23, 0, 58) + timedelta(minutes=number - 1, seconds=start)
        times = [each.isoformat() for each in (time, time + timedelta(seconds=seconds))]
        row = dict(zip(("start_time", "end_time"), times, strict=True)) if dated else {}
        row |= {"source": f"{number}.mp4", "path": f"{number}.mp4", "duration_seconds": seconds}
        row |= {"camera": f"camera {number % cameras}", "thumbnail": f"{number}.jpg"}
        row |= {"vidkit_row": f"{kind} {number}", "vidkit_list": 1}
        if kind != "source":
            row |= {kind: number, "start_seconds": start, "end_seconds": start + seconds}
        tables[f"{kind}s.csv"].append(row | cells)

    for number in range(1, count + 1):
        os.link(folder / "thumbnail.jpg", folder / f"{number}.jpg")
        if number % 10:
            label = "person" if number % 3 else "dog"
            add("event", number, 0, number % 10, label=label, score=0.9, clip="clip.mp4")
        else:
            add("doubt", number, 30, 1, score=0.3, clip="clip.mp4")
        add("source", number, 0, 60, verdict="motion" if number % 10 else "doubtful", score=0.9)
    write_page(folder / "index.html", folder, tables, [])
    return folder / "index.html"
