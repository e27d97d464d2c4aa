"""All that a person sets in a panel, and the ways back to earlier settings."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import ipywidgets as ui

from vidkit.errors import DamagedFrameError, OptionError, SourceError, TooShortError, VidkitError
from vidkit.files import Source
from vidkit.lab.parameters import recorded_parameters
from vidkit.lab.settings import Settings, output_folder
from vidkit.sources.entry import Entry
from vidkit.widgets.controls import Control, Form, State, is_for_automatic, state_of
from vidkit.widgets.parts import Note, box, button, explain, reveal, styled
from vidkit.widgets.paths import Browser, PathChooser

_SOURCE_HINT = "A file, folder, URL, archive, list or glob. Empty shows the demo."
_SOURCE_REMEDY = "Correct it, or choose another source. An empty box shows the demo."

# A folder that takes longer to list is listed again only when the source is edited.
_QUICK_CPU_SECONDS = 0.03
_MOST_WATCHED = 1000


class Inputs:
    """The source, the output folder and the forms. They start from `given`.

    `edited` is told of every change, and `reset` of those that replace all settings at once.
    """

    def __init__(
        self, given: Settings, edited: Callable[[], None], reset: Callable[[], None]
    ) -> None:
        self._start, self._job_name = given, given.job.name
        self._edited, self._on_reset = edited, reset
        self.source = PathChooser("source", given.source, _SOURCE_HINT, edited)
        usual = f"out/{self._job_name}"
        self.output = PathChooser("output_dir", str(given.output_dir), usual, edited)
        self.job = Form(given.job, edited, "forget")
        self.batching = Form(given.batching, edited, "overwrite")  # The buttons ask each time.
        self._fields: dict[str, Control] = {"source": self.source, "output_dir": self.output}
        self._fields |= {**self.job.fields, **self.batching.fields}
        self._given = self._replaced = self.state()

        self.note, self.error = Note("notice"), Note("error")
        self.loader = Browser("Load settings", lambda: Path(self.output.value or ""), self._load)
        self.loader.toggle.tooltip = "From a parameters file, a saved result or an output folder"
        self.reset_button = button("Reset", "refresh", self._reset, "Back to the cell's parameters")
        self.undo_button = button("Take back", "undo", self._undo)
        self.source.row.children += (self.loader.toggle, self.reset_button)
        notice = box("row", self.note.widget, self.undo_button)
        self.widget = box("top", self.source.widget, self.loader.widget, self.error.widget, notice)
        self.tell("")

    @property
    def controls(self) -> dict[str, Control]:
        return self._fields | self.job.controls

    def settings(self, *, may_overwrite: bool) -> Settings:
        job, folder = self.job.value(), output_folder(self._job_name, self.output.value)
        # `overwrite` and `forget` hold only for the folder that they were given with.
        may_overwrite &= folder == self._start.output_dir
        overwrite = may_overwrite and self._start.batching.overwrite
        if may_overwrite and getattr(self._start.job, "forget", False):
            job = job.model_copy(update={"forget": True})
        batching = self.batching.value().model_copy(update={"overwrite": overwrite})
        source = self.source.value
        return replace(self._start, job=job, source=source, output_dir=folder, batching=batching)

    def state(self) -> State:
        return {k: v for name, each in self._fields.items() for k, v in each.state(name).items()}

    def restore(self, state: State) -> None:
        """Show a whole state, without counting that as an edit."""
        now = self.state()
        keys = (key for key in now | state if now.get(key, ...) is not state.get(key, ...))
        for name in {key.split(".")[0] for key in keys} & self._fields.keys():
            self._fields[name].restore(name, state)

    def change(self, state: State) -> None:
        """Change some settings as one edit."""
        self.restore(self.state() | state)
        self._edited()

    def load(self, path: Source) -> None:
        found = recorded_parameters(path, self._job_name)
        kept = {"source": self.source.value, "output_dir": self.output.value}
        loaded = Settings.from_parameters(self._job_name, kept | found)
        state = state_of(loaded.job) | state_of(loaded.batching)
        state |= {"source": loaded.source, "output_dir": str(loaded.output_dir)}
        now = {key: value for key, value in self.state().items() if not is_for_automatic(key)}
        self._replace(now | state, f"These are the settings of {path}.")

    def tell(self, news: str, *, undo: bool = False) -> None:
        self.error.show("")
        self.note.show(news)
        reveal(self.undo_button, undo)

    def pages(self, sections: Mapping[str, Sequence[str]]) -> Any:
        """The forms, folded under those headings."""
        placed = {name for names in sections.values() for name in names}
        sections = {
            **sections,
            "More" if placed else "Settings": [n for n in self.job.fields if n not in placed],
            "Many sources": list(self.batching.fields),
        }
        pages = {
            title: box("section", *(self._fields[name].widget for name in names))
            for title, names in sections.items()
            if names
        }
        return styled(ui.Accordion, "form", [*pages.values()], titles=[*pages], selected_index=0)

    def blame(self, error: Exception | None, *, one_of_many: bool) -> str:
        """Show an error beside its control. Return it if that control may be out of sight.

        A bad file that is `one_of_many` is no fault of the source that names them all.
        """
        controls, at, message = self.controls, None, explain(error) if error else ""
        if is_unreadable(error) and not one_of_many:
            at, message = "source", f"{message}\n{_SOURCE_REMEDY}"
        elif isinstance(error, TooShortError):
            at = "sampler"
        elif isinstance(error, OptionError):
            named = (name for name in controls if error.option in (name, name.split(".")[-1]))
            at = error.option if error.option in controls else next(named, None)
        for name, control in controls.items():
            control.error.show(message if name == at else "")
        return "" if at == "source" else message

    def _load(self, path: Path) -> None:
        try:
            self.load(path)
        except VidkitError as error:
            self.error.show(f"Nothing was loaded. {error}")

    def _reset(self) -> None:
        self._replace(self._given, "These are the cell's parameters.")

    def _undo(self) -> None:
        self._replace(self._replaced, "")

    def _replace(self, state: State, news: str) -> None:
        self._replaced = self.state()
        self.restore(state)
        self._on_reset()
        self._edited()
        self.tell(news, undo=bool(news))


def is_unreadable(error: Exception | None) -> bool:
    """Whether the error is about a source as a whole."""
    return isinstance(error, SourceError) and not isinstance(error, DamagedFrameError)


class Watcher:
    """Looks at local files only, since asking a server would hold up every step."""

    def __init__(self) -> None:
        self._asked = self._looking = self._quick = False
        self._key: object = None
        self._entries: list[Entry] = []
        self._stamps: dict[str, str | None] = {}

    def look_again(self) -> None:
        """Have the next drawing look at the disk."""
        self._asked = True

    def start_drawing(self) -> None:
        self._looking, self._asked = self._asked, False

    def entries(self, settings: Settings) -> list[Entry]:
        """The settings' sources. While they stay the same, so does the list object."""
        key = settings.listing()
        if key != self._key or (self._looking and self._quick):
            self._key = None  # So that a failure is met again.
            began, found = time.thread_time(), settings.entries()
            quick = time.thread_time() - began < _QUICK_CPU_SECONDS
            self._key, self._quick = key, quick and all(each.is_local for each in found)
            self._entries = self._entries if found == self._entries else found
        return self._entries

    def replaced(self, entries: Sequence[Entry]) -> bool:
        """Whether any of these differs from when it was last looked at."""
        now = {
            each.address: each.state().stamp
            for each in entries[:_MOST_WATCHED]
            if each.is_local and (self._looking or each.address not in self._stamps)
        }
        changed = any(self._stamps.get(address, stamp) != stamp for address, stamp in now.items())
        self._stamps |= now
        return changed
