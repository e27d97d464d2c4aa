"""Keeping one set of motion settings beside those on the controls."""

from collections.abc import Callable

import ipywidgets as ui

from vidkit.jobs.motion import MotionJob
from vidkit.widgets.form import State, state_of
from vidkit.widgets.parts import Note, box, button, reveal

# These are in one video's pixels, and mean nothing in a video of another size.
_OF_ONE_SIZE = ("watch", "ignore", "watch_image", "ignore_image", "resume")


class Comparison:
    """`toggle` keeps the job that `current` gives. `take` gets the kept settings, if preferred."""

    def __init__(
        self,
        current: Callable[[], MotionJob | None],
        take: Callable[[State], None],
        changed: Callable[[], None],
    ) -> None:
        self._current, self._take, self._changed = current, take, changed
        self.job: MotionJob | None = None
        self._size: tuple[int, int] | None = None
        self.toggle = ui.ToggleButton(
            description="Compare", icon="columns", tooltip="Keep these settings beside the next"
        )
        self.toggle.observe(self._on_toggle, "value")
        self.take_now = button("Take Now", "check", lambda: self.keep(None))
        self.take_kept = button("Take Kept", "check", self._on_take_kept)
        self.differences = Note("help")
        saved = Note("notice", "Now is what will be saved.")
        bar = box("tools", self.take_now, saved.widget, self.take_kept)
        self.widget = box("comparison", bar, self.differences.widget)
        reveal(self.widget, False)

    def keep(self, job: MotionJob | None) -> None:
        self.job, self.toggle.value = job, job is not None
        reveal(self.widget, job)
        self._changed()

    def beside(self, now: MotionJob, size: tuple[int, int]) -> MotionJob | None:
        """The kept job, for a video of that size."""
        kept, resized, self._size = self.job, self._size not in (None, size), size
        if kept is not None:
            if resized:
                self.job = kept = kept.model_copy(update={n: getattr(now, n) for n in _OF_ONE_SIZE})
            self.differences.show(_differences(kept, now))
        return kept

    def _on_toggle(self, _: object) -> None:
        if self.toggle.value != (self.job is not None):
            self.keep(self._current() if self.toggle.value else None)

    def _on_take_kept(self) -> None:
        if (kept := self.job) is not None:
            self.keep(None)
            self._take(state_of(kept))


def _differences(kept: MotionJob, now: MotionJob) -> str:
    before, after = state_of(kept), state_of(now)
    lines = [
        f"{name.rpartition('.')[2]}: {value!s:.60} (now {after[name]!s:.60})"
        for name, value in before.items()
        if name in after and value != after[name]
    ]
    return f"Kept has {'; '.join(lines)}" if lines else "The same so far. Change a setting."
