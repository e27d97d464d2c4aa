"""Choosing a source by typing its path or by browsing."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import ipywidgets as ui
from natsort import natsorted

from vidkit.files import printable
from vidkit.lab.settings import Sources
from vidkit.sources.entry import as_entry
from vidkit.widgets.controls import Control
from vidkit.widgets.parts import Note, box, button

_MOST_LISTED = 2000


class SourceChooser(Control):
    """`value` is what was given, then a path or a glob as text, or `None` for the demo."""

    def __init__(self, source: Sources, edited: Callable[[], None]) -> None:
        self.value = source
        path = ui.Text(
            _spelt(source),
            placeholder="A file, folder, URL, archive, list or glob. Empty shows the demo.",
            continuous_update=False,
        )
        super().__init__("source", "", edited, path)
        self.browse = ui.ToggleButton(description="Browse", icon="folder-open")
        self.listing = ui.Select(rows=8)
        self._folder, self._where = Path.cwd(), Note("help")
        take = button("Use this folder", "check", lambda: self._take(self._folder))
        self._browser = box("browser", box("bar", take, self._where.widget), self.listing)
        self._browser.layout.display = "none"
        self.widget.children[0].children += (self.browse,)
        self.widget.children += (self._browser,)
        self.widget.add_class("vk-source")

        self.input.observe(self._on_typed, "value")
        self.browse.observe(self._on_browse, "value")
        self.listing.observe(self._on_picked, "value")

    def _on_typed(self, change: Any) -> None:
        if change.new != _spelt(self.value):
            # File managers put quotes around a copied path.
            self.value = change.new.strip().removeprefix('"').removesuffix('"') or None
            self._edited()

    def _on_browse(self, change: Any) -> None:
        self._browser.layout.display = None if change.new else "none"
        if change.new:
            beside = Path(_spelt(self.value)).parent
            self._list(beside.absolute() if beside.is_dir() else self._folder)

    def _on_picked(self, change: Any) -> None:
        if change.new is not None:
            (self._list if change.new.is_dir() else self._take)(change.new)

    def _take(self, path: Path) -> None:
        self.value = str(path)
        self.input.value = printable(path)
        self.browse.value = False
        self._edited()

    def _list(self, folder: Path) -> None:
        try:
            found = [(not each.is_dir(), each) for each in folder.glob("[!.]*")]
        except OSError as error:
            self._where.show(f"{folder} cannot be listed: {error.strerror}.")
            return
        entries = [
            (printable(path.name) + ("" if is_file else "/"), path)
            for is_file, path in natsorted(found, key=lambda each: (each[0], each[1].name.lower()))
        ]
        cut = f" (the first {_MOST_LISTED} of {len(entries)})" * (len(entries) > _MOST_LISTED)
        self._folder = folder
        self._where.show(f"{folder}{cut}")
        self.listing.index = None
        self.listing.options = [("../", folder.parent), *entries[:_MOST_LISTED]]


def _spelt(source: Sources) -> str:
    given = source if isinstance(source, list | tuple) else [source or ""]
    return ", ".join(
        printable(e if isinstance(e, str | Path) else as_entry(e).address) for e in given
    )
