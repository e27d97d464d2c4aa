"""The way out of a panel: its settings as a command line and as a parameters file."""

import shutil
import sysconfig
from collections.abc import Callable
from pathlib import Path

from vidkit.errors import VidkitError
from vidkit.host.shell import shell_line
from vidkit.lab.settings import Settings
from vidkit.widgets.lifetime import attended
from vidkit.widgets.parts import Note, box, button, explain


class Export:
    def __init__(self, job_name: str, export: Callable[[], Path]) -> None:
        self._job_name, self._export = job_name, export
        self._program = _program() if attended() else "vidkit"
        self.command, self.saved = Note("command"), Note("command")
        self.caveat = Note("help")
        self.button = button("Export parameters", "download", self._save, "Write a papermill file")
        heading = box("bar", Note("caption", "The same result, unattended").widget, self.button)
        notes = (self.command, self.saved, self.caveat)
        self.widget = box("export", heading, *(note.widget for note in notes))

    def show(self, settings: Settings | None) -> None:
        """Follow the settings; `None` while they are not valid."""
        self.saved.show("")
        self.command.show(settings.command(self._program) if settings else "")
        local = settings.local_components() if settings else []
        self.caveat.show(
            f"Only this notebook knows {' and '.join(local)}. Install it as a plugin first."
            if local
            else ""
        )

    def _save(self) -> None:
        try:
            words = [self._program, "run", self._job_name, "-f", str(self._export())]
            self.saved.show(shell_line(words))
        except (VidkitError, OSError) as error:
            self.caveat.show(f"Nothing was exported. {explain(error)}")


def _program() -> str:
    """How a terminal that was started like this kernel finds this Python's `vidkit`."""
    ours = shutil.which("vidkit", path=sysconfig.get_path("scripts"))
    return ours if ours and ours != shutil.which("vidkit") else "vidkit"
