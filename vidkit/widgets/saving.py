"""The ways out of a panel: Run and Save, and its settings as a command or a file."""

import html
import shutil
import sysconfig
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from urllib.parse import quote

import anywidget
import ipywidgets as ui
import traitlets

from vidkit.errors import OverwriteError, VidkitError, recorded_warnings
from vidkit.files import printable
from vidkit.host.results import Shown
from vidkit.host.shell import shell_line
from vidkit.lab.settings import Settings, batch_of, origin_of
from vidkit.runner.manifest import Manifest
from vidkit.widgets.controls import Control
from vidkit.widgets.kernel import attended, notebook_path
from vidkit.widgets.latest import LatestOnly, Superseded
from vidkit.widgets.parts import Figure, Note, asset, box, button, explain, mark, reveal, styled

_MOST_LINKS = 12
_PROGRESS_SECONDS = 0.1
_OPENED_BY_JUPYTER = (".csv", ".jpg", ".json", ".png", ".yaml")
_OUT_OF_DATE = "Out of date: the source or the settings have changed since this was made."


class _ReviewLink(anywidget.AnyWidget):
    _esm = asset("review_link.js")
    folder = traitlets.Unicode().tag(sync=True)
    command = traitlets.Unicode().tag(sync=True)


class Saving:
    """The output folder, Run, Save and Cancel.

    `changed` is told of each press and of each change of `running`, and `ran` of each result.
    """

    def __init__(
        self,
        output: Control,
        settings: Callable[[], Settings],
        changed: Callable[[], None],
        ran: Callable[[Settings, Shown], None],
    ) -> None:
        self._settings, self._changed, self._ran = settings, changed, ran
        self.lane = LatestOnly()
        self.running: Settings | None = None
        #: The newest result, which Save takes if it is still current.
        self.result: Shown | None = None
        self._made_with: object = None
        self._shown_at = 0.0
        #: The settings that were refused, with the outputs that Replace would delete for them.
        self._asked: Settings | None = None

        start = partial(partial, self._start)
        self.run = button("Run", "play", start(save=False), "Many sources are saved as they finish")
        self.save = button("Save", "save", start(save=True), "Run if need be, and save")
        self.save.button_style = "primary"
        self.replace = button("Replace", "trash", self._replace, "Delete those outputs, and save")
        self.replace.button_style = "danger"
        self.cancel = button("Cancel", "stop", self.lane.cancel)
        self.bar, self.progress = ui.FloatProgress(max=1), Note("help")
        self._busy = box("bar", self.bar, self.cancel, self.progress.widget)
        self.error, self.outdated, self.summary = Note("error"), Note("notice"), Note("text")
        self.warnings = Note("notice")
        # JupyterLab resolves the links in an output, but not those in an HTML widget.
        self.links = styled(ui.Output, "links")
        self.review = _ReviewLink(_dom_classes=["vk-review"])
        self.picture = Figure(tall=True)
        self._outcome = box("natural", self.summary.widget, self.picture.widget)

        output.row.children += (self.run, self.save)
        notes = (self.error.widget, self.replace, self.warnings.widget, self.outdated.widget)
        self.widget = box(
            "saving", output.widget, self._busy, *notes, self.links, self.review, self._outcome
        )
        self._show_busy(False)
        self._ask(None)

    def follow(self, settings: Settings | None) -> None:
        """Mark the outcome on show if it is not that of these settings."""
        outdated = bool(self.summary.text) and made_with(settings) != self._made_with
        self.outdated.show(_OUT_OF_DATE if outdated else "")
        mark(self._outcome, "stale", outdated)

    def withdraw_messages(self) -> None:
        """After an edit, they are about other settings, and Replace would not do what it says."""
        self._ask(None)
        self.error.show("")
        self.warnings.show("")

    def outdate(self) -> None:
        self._made_with = None

    def _ask(self, question: Settings | None) -> None:
        self._asked = question
        reveal(self.replace, question)

    def _start(self, *, save: bool) -> None:
        self._changed()
        try:
            self.lane.submit(partial(self._work, self._settings(), save=save))
        except Exception as error:
            self.error.show(explain(error))

    def _replace(self) -> None:
        if self._asked:
            self.lane.submit(partial(self._work, self._asked, save=True))

    def _work(self, settings: Settings, *, save: bool) -> None:
        self.withdraw_messages()
        self.outdated.show("")
        self.summary.show("")
        self.picture.show(None)
        self.links.outputs, self.review.folder = (), ""
        self._show_busy(True)
        try:
            self.running = settings
            self._changed()
            with recorded_warnings() as told:
                self._run(settings, told, save=save)
        except Superseded:
            self.error.show("Cancelled. Sources that were already saved stay so.")
        except OverwriteError as error:
            self.error.show(
                f"Nothing was saved: {error.cause}. Choose another output_dir, or press Replace, "
                f"which deletes {error.description}."
            )
            self._ask(replace(settings, agreed=frozenset(error.outputs)))
        except Exception as error:
            self.error.show(explain(error))
        finally:
            self.running = None
            self._show_busy(False)
            self._changed()

    def _run(self, settings: Settings, told: list[str], *, save: bool) -> None:
        result = self.result
        if result is None or not (save and settings.would_give(result)):
            result = settings.run(partial(self._tick, "Running"), to_save=save)
        self._made_with, origin, batch = made_with(settings), origin_of(result), batch_of(result)
        self.summary.show((batch or result).summary())
        self._ran(settings, result)
        self.picture.show(None if save else result.picture())
        if batch:
            # Jupyter would show a page without its pictures.
            names = (name for name in settings.job.report_files if not name.endswith(".html"))
            reports = [batch.folder / name for name in names]
            reports.append(Manifest(batch.folder).table)
            self._link(batch.folder, [*filter(Path.exists, reports), *batch.outputs])
        elif save:
            batch = settings.save_one(result, partial(self._tick, "Saving"))
            first, *_ = batch.outputs
            self._link(first if first.is_dir() else first.parent, _files(batch.outputs))
        if batch and settings.job.reads == "video":
            self.review.command = printable(shell_line(["vidkit", "review", str(batch.folder)]))
            self.review.folder = printable(batch.folder)
        warnings = dict.fromkeys([*(origin.warnings if origin else ()), *told])
        self.warnings.show("\n".join(f"warning: {each}" for each in warnings))
        self.error.show("\n".join(f"error: {each}" for each in batch.errors) if batch else "")

    def _tick(self, verb: str, done: int, total: int) -> None:
        self.lane.check()
        if time.monotonic() > self._shown_at + _PROGRESS_SECONDS:
            self._shown_at = time.monotonic()
            self.bar.value = done / max(total, 1)
            self.progress.show(f"{verb}: {done:,} of {total:,}")

    def _show_busy(self, busy: bool) -> None:
        self.run.disabled = self.save.disabled = busy
        self.bar.value = self._shown_at = 0
        self.progress.show("Starting..." if busy else "")
        reveal(self._busy, busy)

    def _link(self, folder: Path, written: Iterable[Path]) -> None:
        files = [_link(each, each.name) for each in islice(written, _MOST_LINKS + 1)]
        files[_MOST_LINKS:] = ["..."] * (len(files) > _MOST_LINKS)
        page = f"Saved in {_link(folder, str(folder))}: {', '.join(files)}"
        data = {"text/html": f"<p>{page}</p>"}
        self.links.outputs = ({"output_type": "display_data", "data": data, "metadata": {}},)


def made_with(settings: Settings | None) -> object:
    """All that decides a result."""
    return (settings.job, settings.listing()) if settings else ()


def _files(written: list[Path]) -> Iterator[Path]:
    """Those paths, or what they hold: first the files that Jupyter opens."""
    for path in written:
        inside = (
            (each for each in path.iterdir() if each.name[0] != ".") if path.is_dir() else [path]
        )
        yield from sorted(inside, key=lambda each: (each.suffix not in _OPENED_BY_JUPYTER, each))


def _link(path: Path, label: str) -> str:
    """Jupyter serves only what lies below its own folder. Any other path is plain text."""
    text, top = html.escape(printable(label)), notebook_path().parent
    if not path.is_relative_to(top):
        return text
    address = quote(path.relative_to(top).as_posix(), errors="replace")
    fetched = path.is_file() and path.suffix not in _OPENED_BY_JUPYTER
    return f'<a href="./{address}"{" download" * fetched}>{text}</a>'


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
