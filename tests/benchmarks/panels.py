"""How soon a panel's picture follows an edit, on 720p: `python -m tests.benchmarks.panels [VIDEO]`.

The clock runs from the edit's arrival in the kernel until the new picture is handed to the browser.
"""

import sys
import tempfile
import threading
import time
from pathlib import Path
from statistics import median

import cv2

import vidkit
from vidkit.demo.scene import demo_video
from vidkit.testing import write_video
from vidkit.widgets import ClipsPanel, MotionPanel

# A person's pause between edits. Background work goes on, as it would.
PAUSE_SECONDS = 0.15


def demo_at_720p(folder):
    """With the encoder's usual 250 frames between keyframes, which makes a step back costly."""
    with vidkit.open(demo_video(folder)) as video:
        frames = (cv2.resize(frame.pixels, (1280, 720)) for frame in video)
        return write_video(Path(folder) / "720p.mp4", frames, options={"preset": "veryfast"})


def delays(panel, figure, act, values):
    """Seconds from each `act(value)` until the figure is given a picture of the current frame."""
    shown, show, found = threading.Event(), figure.show, []

    def show_and_tell(*arguments):
        show(*arguments)
        if panel.scrubber.readout.text.startswith(f"frame {panel.scrubber.position},"):
            shown.set()

    figure.show = show_and_tell
    for value in values:
        time.sleep(PAUSE_SECONDS)
        shown.clear()
        start = time.perf_counter()
        act(value)
        assert shown.wait(30), f"{value} drew nothing"
        found.append(time.perf_counter() - start)
    figure.show = show
    return found


def setting(panel, name):
    return lambda value: setattr(panel.controls[name].input, "value", value)


def measure(source):
    rates = (5, 3, 6, 4.5, 3.5, 7, 8)
    with ClipsPanel(source, sampler={"name": "uniform", "short": "repeat"}) as panel:
        panel.wait()
        jump = delays(panel, panel.model_view, panel.scrubber.go, [200])
        yield "clips: a jump to an unread frame", None, jump
        panel.wait()
        yield (
            "clips: a step forward",
            200,
            delays(panel, panel.model_view, panel.scrubber.step, [1] * 15),
        )
        yield (
            "clips: a step back",
            200,
            delays(panel, panel.model_view, panel.scrubber.step, [-1] * 40),
        )
        fps = setting(panel, "sampler.fps")
        yield "clips: a sampler option", 200, delays(panel, panel.timeline, fps, rates)
        strip = delays(panel, panel.strip, fps, [rate + 0.2 for rate in rates])
        yield "  until the whole clip is decoded", None, strip
    with MotionPanel(source, subtractor="mog2") as panel:
        panel.wait()
        panel.scrubber.go(170)
        panel.wait()
        yield (
            "motion: a step",
            200,
            delays(panel, panel.current.overlay, panel.scrubber.step, [1] * 40),
        )
        threshold = setting(panel, "subtractor.variance_threshold")
        # The background is drawn after the mask, and only for a new preview.
        yield (
            "motion: a MOG2 setting",
            1000,
            delays(panel, panel.current.background, threshold, rates),
        )


def main():
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        source = sys.argv[1] if len(sys.argv) > 1 else demo_at_720p(folder)
        print(f"{'':36}{'median':>8}{'worst':>8}{'target':>8}  (ms)")
        for name, target, seconds in measure(source):
            worst = 1000 * max(seconds)
            print(f"{name:36}{1000 * median(seconds):8.0f}{worst:8.0f}{target or '':>8}")
            missed |= bool(target and worst > target)
    return missed


if __name__ == "__main__":
    sys.exit(main())
