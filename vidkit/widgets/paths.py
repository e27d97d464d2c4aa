"""Choosing a source or a folder, by typing its path or by browsing the kernel's disk."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import anywidget
import ipywidgets as ui
import traitlets
from natsort import natsorted

from vidkit.files import exists, printable
from vidkit.sources.entry import as_entry
from vidkit.sources.places.urls import is_url, without_secrets
from vidkit.widgets.controls import Control
from vidkit.widgets.parts import Note, asset, box, button, reveal, unquoted

_MOST_LISTED = 2000


class _Listing(anywidget.AnyWidget):
    """ipywidgets' own list reports neither a double click nor Enter."""

    _esm = asset("browser.js")
    names = traitlets.List(traitlets.Unicode()).tag(sync=True)
    selected = traitlets.Unicode().tag(sync=True)


class Browser:
    """`toggle` unfolds `widget`, in the folder that `start` gives. `picked` gets the choice."""

    def __init__(
        self, label: str, start: Callable[[], Path], picked: Callable[[Path], None]
    ) -> None:
        self._start, self._picked = start, picked
        self._folder = Path.cwd()
        self._paths: dict[str, Path] = {}
        self.toggle = ui.ToggleButton(description=label, icon="folder-open")
        self.location, self.note = ui.Text(continuous_update=False), Note("help")
        self.listing = _Listing(_dom_classes=["vk-listing"])
        self.open_button = button("Open", "level-down", lambda: self.open(self.listing.selected))
        self.use_folder = button("Use this folder", "check", self._take_folder)
        bar = box("row", self.location, self.open_button, self.use_folder)
        self.widget = box("browser", bar, self.listing, self.note.widget)
        reveal(self.widget, False)

        self.toggle.observe(self._on_toggle, "value")
        self.location.observe(self._on_typed, "value")
        self.listing.on_msg(lambda _, content, __: self.open(content["open"]))

    def open(self, name: str | None) -> None:
        """Enter the listed folder of that name, or pick the file. `None` closes the dialog."""
        if name is None:
            self.toggle.value = False
        elif name in self._paths:
            self._go(self._paths[name])

    def _go(self, path: Path) -> None:
        if not exists(path):
            self.note.show(f"{path} does not exist.")
        else:
            (self._list if path.is_dir() else self._take)(path)

    def _on_toggle(self, change: Any) -> None:
        reveal(self.widget, change.new)
        self.listing.names = []
        if change.new:
            start = self._start().expanduser().absolute()
            self._list(next(p for p in (start, *start.parents) if exists(p) and p.is_dir()))

    def _on_typed(self, change: Any) -> None:
        if change.new != printable(self._folder):
            self._go(self._folder / Path(unquoted(change.new)).expanduser())

    def _take_folder(self) -> None:
        name = self.listing.selected
        inside = name.endswith("/") and name != "../"
        self._take(self._paths.get(name, self._folder) if inside else self._folder)

    def _take(self, path: Path) -> None:
        self.toggle.value = False
        self._picked(path)

    def _list(self, folder: Path) -> None:
        try:
            found = [(not each.is_dir(), each) for each in folder.iterdir() if each.name[0] != "."]
        except OSError as error:
            self.note.show(f"{folder} cannot be listed: {error.strerror}.")
            return
        found = natsorted(found, key=lambda each: (each[0], each[1].name.lower()))
        self._folder = folder
        self._paths = {"../": folder.parent} | {
            printable(path.name) + ("" if is_file else "/"): path
            for is_file, path in found[:_MOST_LISTED]
        }
        cut = f"These are the first {_MOST_LISTED:,} of {len(found):,}. Type any other's name."
        self.note.show(cut if len(found) > _MOST_LISTED else "")
        self.location.value = printable(folder)
        self.listing.names, self.listing.selected = list(self._paths), ""


class PathChooser(Control):
    """`value` is what was given, then a path, a glob or a URL as text, or `None` if emptied."""

    def __init__(self, name: str, value: Any, hint: str, edited: Callable[[], None]) -> None:
        super().__init__(name, "", edited, ui.Text(placeholder=hint, continuous_update=False))
        self.show(value)
        self.browser = Browser("Browse", self._beside, lambda path: self.set(str(path)))
        self.row.children += (self.browser.toggle,)
        self.widget.children += (self.browser.widget,)
        self.widget.add_class("vk-path")
        self.input.observe(self._on_typed, "value")

    def show(self, value: Any) -> None:
        self.value = value
        self._showing = True
        several = value if isinstance(value, list | tuple) else [value or ""]
        self.input.value = ", ".join(map(_spelt, several))
        self._showing = False

    def _on_typed(self, change: Any) -> None:
        if not self._showing:
            self.value = unquoted(change.new) or None
            self._edited()

    def _beside(self) -> Path:
        local = isinstance(self.value, str | Path) and not is_url(self.value)
        return Path(self.value).parent if local else Path()


def _spelt(source: Any) -> str:
    text = source if isinstance(source, str | Path) else as_entry(source).address
    return printable(without_secrets(text))
