"""The way out of a panel: its settings as a command line and as a parameters file."""

import shlex
from collections.abc import Callable
from pathlib import Path

from vidkit.errors import VidkitError
from vidkit.lab.settings import Settings
from vidkit.widgets.parts import Note, box, button, explain


class Export:
    def __init__(self, job_name: str, export: Callable[[], Path]) -> None:
        self._job_name, self._export = job_name, export
        self.command, self.saved = Note("command"), Note("command")
        self.caveat = Note("help")
        self.button = button("Export parameters", "download", self._save, "Write a papermill file")
        heading = box("bar", Note("caption", "The same result, unattended").widget, self.button)
        notes = (self.command, self.saved, self.caveat)
        self.widget = box("export", heading, *(note.widget for note in notes))

    def show(self, settings: Settings | None) -> None:
        """Follow the settings; `None` while they are not valid."""
        self.saved.show("")
        self.command.show(settings.command() if settings else "")
        local = settings.local_components() if settings else []
        self.caveat.show(
            f"Only this notebook knows {' and '.join(local)}. Install it as a plugin first."
            if local
            else ""
        )

    def _save(self) -> None:
        try:
            self.saved.show(
                shlex.join(["vidkit", "run", self._job_name, "-f", str(self._export())])
            )
        except (VidkitError, OSError) as error:
            self.caveat.show(f"Nothing was exported. {explain(error)}")
