"""The review page in headless Chromium, and large made-up runs to show on it."""

import os
from contextlib import contextmanager
from datetime import datetime, timedelta

import pytest
from PIL import Image

from tests.workbench.browser import _LOOPBACK_ONLY, CHROMIUM, PATIENCE_MS
from vidkit import Entry
from vidkit.host.outcomes import Record
from vidkit.jobs.motion.review.footage import EventPart, ReviewedEvent, ReviewedSource
from vidkit.jobs.motion.review.report import Review
from vidkit.testing import numbered_video


@contextmanager
def browser():
    if CHROMIUM is None:
        required = os.environ.get("VIDKIT_REQUIRE_BROWSER") == "1"
        (pytest.fail if required else pytest.skip)("browser tests need `chromium` on PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=CHROMIUM, args=_LOOPBACK_ONLY)
        yield chromium
        chromium.close()


def made_up_page(folder, count, cameras=2, doubts=0):
    """The cameras take turns with an event a minute from 23:00. Every third shows a dog.

    The first sources also have a doubt each, and later doubts score higher.
    """
    numbered_video(folder / "clip.mp4")
    Image.effect_noise((640, 360), 10).save(folder / "thumbnail.jpg")
    sources, events = [], []
    for number in range(count):
        name, start = f"{number}.mp4", datetime(2026, 12, 25, 23) + timedelta(minutes=number)
        footage = ReviewedSource(
            Entry(folder / name),
            Record(name=name, source=name, status="done", output="."),
            f"camera {number % cameras}",
            verdict="motion",
            duration_seconds=60,
            start_time=start,
            end_time=start + timedelta(minutes=1),
        )
        os.link(folder / "thumbnail.jpg", folder / f"{number}.jpg")
        labels = {"person": 0.95} if number % 3 else {"dog": 0.8}
        part = EventPart(footage, 0, 1 + number % 10)
        media = f"{number}.jpg", "clip.mp4"
        events.append(ReviewedEvent([part], 0.9, 0.1, *media, labels, None, start_time=start))
        if number < doubts:
            score = 0.49 * number / doubts
            reason = f"Slight movement at 0:30.00, upper left (score {score:.2f})."
            doubt = ReviewedEvent([EventPart(footage, 30, 31)], score, 0, media[0], None, {}, None)
            doubt.kind, doubt.number, doubt.reason = "doubt", doubts - number, reason
            footage.doubts.append(doubt)
        sources.append(footage)
    return Review(folder, sources, events).save(folder / "index.html")
