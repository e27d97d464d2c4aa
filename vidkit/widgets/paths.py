"""Choosing a source or a folder by typing its path or by browsing."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import ipywidgets as ui

from vidkit.files import printable
from vidkit.sources.entry import as_entry
from vidkit.sources.places.urls import is_url, without_secrets
from vidkit.widgets.browser import Browser
from vidkit.widgets.controls import Control
from vidkit.widgets.parts import unquoted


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
