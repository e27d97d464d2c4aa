"""Moving through numbered things: frames, clips or records."""

from collections.abc import Callable
from typing import Any

import ipywidgets as ui

from vidkit.widgets.parts import Note, box, button

# Faster than this, a browser and a kernel spend their time on messages.
_SHORTEST_STEP_MS = 40


class Stepper:
    """A slider with step buttons and a readout, and on request a play button."""

    def __init__(self, unit: str, moved: Callable[[], None], *, play: bool = False) -> None:
        self._moved = moved
        self.slider = ui.IntSlider(max=0, readout=False)
        self.readout = Note("readout")
        self.back = button("", "step-backward", lambda: self.step(-1), f"Previous {unit}")
        self.forward = button("", "step-forward", lambda: self.step(1), f"Next {unit}")
        parts = [self.back, self.forward, self.slider, self.readout.widget]
        # Only a clock. If it held the position, it would undo every jump made while it plays.
        self.play = ui.Play(max=2**31, show_repeat=False) if play else None
        if self.play is not None:
            parts.insert(0, self.play)
            self.play.observe(self._on_tick, "value")
            self.play.observe(self._on_playing, "playing")
        self.widget = box("stepper", *parts)
        self.slider.observe(lambda _: moved(), "value")

    @property
    def position(self) -> int:
        return int(self.slider.value)

    @property
    def playing(self) -> bool:
        return self.play is not None and bool(self.play.playing)

    def go(self, position: int) -> None:
        self.slider.value = position

    def step(self, by: int) -> None:
        self.go(self.position + by)

    def span(self, count: int, per_second: float = 1) -> None:
        self.slider.max = count - 1
        if self.play is not None:
            interval = max(1000 / per_second, _SHORTEST_STEP_MS)
            self.play.interval = round(interval)
            self.play.step = max(1, round(interval * per_second / 1000))

    def _on_tick(self, change: Any) -> None:
        if self.playing:
            self.step(change.new - change.old)
            change.owner.playing = self.position < self.slider.max

    def _on_playing(self, change: Any) -> None:
        if change.new and self.position == self.slider.max:
            self.go(0)
        elif not change.new:
            self._moved()
