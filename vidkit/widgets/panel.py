"""What all panels share: the inputs, a stage that follows them, saving and the export."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar, cast

import ipywidgets as ui

from vidkit.demo.material import Material
from vidkit.errors import DamagedFrameError, OptionError
from vidkit.files import Source, printable
from vidkit.host.job import Job
from vidkit.host.registry import installed
from vidkit.host.results import Shown
from vidkit.lab.settings import Batching, NotRun, Settings, Sources, output_folder
from vidkit.runner.trials import setting_at_fault
from vidkit.sources.entry import Entry
from vidkit.widgets import kernel
from vidkit.widgets.controls import Control, State
from vidkit.widgets.inputs import Inputs, Watcher, is_unreadable
from vidkit.widgets.kernel import Memory, make_room_for_bursts
from vidkit.widgets.latest import Later, LatestOnly, in_background
from vidkit.widgets.parts import (
    KeptChoices,
    Note,
    asset,
    box,
    close_widgets,
    descendants,
    explain,
    mark,
    offer,
    on_choice,
    reveal,
    styled,
)
from vidkit.widgets.saving import Export, Saving, made_with

J = TypeVar("J", bound=Job)

_MOST_OFFERED, _MOST_PASSED_OVER = 500, 24


class Panel(ABC, Generic[J]):
    """Controls beside a live preview.

    An edit only asks for a redraw, which happens on a thread and for the newest state alone.

    Args:
        source: A file, folder, URL, archive, list or glob, or several. Without one, the panel works
            on generated material.
        output_dir: Where Save writes. By default, `out/` and the job's name.
        **settings: The job's settings, and `root`, `layout`, `columns`, `workers` and `overwrite`.

    Example:
        >>> from vidkit.widgets import ClipsPanel
        >>> with ClipsPanel("video.mp4", sampler="tsn") as panel:
        ...     [saved] = panel.settings.save(panel.run())
        >>> saved.name
        'video.mp4.npz'
    """

    job_name: ClassVar[str]
    #: The settings under each heading. The rest go under "More".
    sections: ClassVar[Mapping[str, Sequence[str]]] = {}
    #: These two are `Settings`' own.
    _demo: ClassVar[Material | None] = None
    _gives_report: ClassVar[bool] = False

    def __init__(
        self, source: Sources = None, *, output_dir: Source | None = None, **settings: Any
    ) -> None:
        many = {name: settings.pop(name) for name in Batching.model_fields if name in settings}
        job, batching = installed().find(Job, self.job_name)(**settings), Batching(**many)
        folder = output_folder(self.job_name, output_dir)
        given = Settings(job, source, folder, batching, self._demo, self._gives_report)
        self._drawing, self._watcher = LatestOnly(), Watcher()
        self._laters: list[Later[Any]] = []
        self._valid: Settings | None = None
        self._memory: Memory | None = None
        #: What the stage is looking at, to be remembered with the settings. Values are JSON.
        self._view: State = {}
        #: The stage's own filters and positions, which `build_stage` adds. They go in `_view`.
        self._choices = KeptChoices(self.redraw)
        #: The several sources that the preview chooses from, and the errors of those that failed.
        self._among: list[Entry] = []
        self._unreadable: dict[Entry, str] = {}
        self._previewed: Entry | None = None
        self._tried: tuple[object, OptionError | None] = None, None
        self._held = self._closed = self._edited = self._recalled = False
        #: Whether the cell after the one with `run` saves, as in vidkit's notebooks.
        self._is_saved_by_cell = False
        #: Nobody sees a headless run's preview, so it is drawn only on an edit or a `wait`.
        self._is_unseen = kernel.is_headless()

        make_room_for_bursts()
        self.inputs = Inputs(given, self._on_edit, self._on_reset)
        self.status, self.passed_over = Note("error"), Note("notice")
        self.files = styled(ui.Dropdown, "files", description="preview")
        reveal(self.files, False)
        on_choice(self.files, lambda: self._choose(self.files.value))
        self.saving = Saving(
            self.inputs.output, self._pressed_settings, self._on_running, self._on_result
        )
        self.exported = Export(self.job_name, self.export)
        self._stage = box("stage", *self.build_stage())
        main = box("main", self.files, self.passed_over.widget, self.status.widget, self._stage)
        self.widget = box(
            "panel",
            styled(ui.HTML, "style", f"<style>{asset('panel.css')}</style>"),
            self.inputs.widget,
            box("body", main, self.inputs.pages(self.sections)),
            self.saving.widget,
            self.exported.widget,
        )
        self.widget.add_class(f"vk-{self.job_name}")
        if name := kernel.opened(self):
            self._recall(f"{self.job_name} {name}")
        self.redraw()

    @classmethod
    def from_parameters(cls, variables: Mapping[str, Any]) -> Self:
        """The panel for the parameters among `variables`, which are a notebook's `globals()`."""
        given = Settings.from_parameters(cls.job_name, variables)
        options = dict(given.job) | dict(given.batching)
        panel = cls(given.source, output_dir=given.output_dir, **options)
        panel._is_saved_by_cell = True
        return panel

    @property
    def controls(self) -> dict[str, Control]:
        """Every control by name; a component's options are named like `sampler.clips`."""
        return self.inputs.controls

    @property
    def job(self) -> J:
        """The job as the controls stand. While one of them is wrong, this raises its error."""
        return cast(J, self.inputs.job.value())

    @property
    def settings(self) -> Settings:
        """The job, with the source and the output folder."""
        is_rerun = self._memory is not None and not self._edited
        # The cell's `overwrite` was not given for settings that the panel has brought back.
        settings = self.inputs.settings(may_overwrite=not (is_rerun and self._recalled))
        return replace(settings, is_rerun=is_rerun)

    def run(self) -> Shown:
        """Do the whole job as the controls stand. The preview rests meanwhile.

        Returns:
            For one source, its result, which `settings.save` saves. Many sources are run and saved
            as a batch, and give its summary.
        """
        settings = self.settings
        try:
            self._rest()
            with warnings.catch_warnings():  # Python forgets which ones the preview has given.
                result = settings.run(to_save=self._is_saved_by_cell)
            if not isinstance(result, NotRun):
                self._on_result(settings, result)
            return result
        finally:
            self._held = self._closed
            self.redraw()

    def load(self, path: Source) -> None:
        """Set the controls from `path`: a parameters file, a saved result or an output folder."""
        self.inputs.load(path)

    def export(self, path: Source | None = None) -> Path:
        """Write the settings for papermill at `path`, by default a file in `output_dir`."""
        return self.settings.export(path)

    def redraw(self, *_change: object) -> None:
        """Ask for the preview to be drawn again."""
        # Only a person's action looks at the disk, or a growing file would be scanned without end.
        if not in_background():
            self._watcher.look_again()
        self._request_drawing()

    def wait(self) -> None:
        """Return once the pictures show the current state."""
        if self._is_unseen and not self._held:
            self._is_unseen = False
            self.redraw()
        waited_for = None
        while True:  # Each lane may give work to one that has already been waited for.
            lanes = [self.saving.lane, self._drawing, *(later.lane for later in self._laters)]
            if waited_for == (waited_for := [lane.requests for lane in lanes]):
                return
            for lane in lanes:
                lane.wait()

    def close(self) -> None:
        """Stop drawing and release files and widgets. Running the panel's cell again does this."""
        self._closed = True
        self.saving.lane.cancel()
        self._rest()
        self._forget()
        close_widgets([self.widget])
        kernel.closed(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"The {self.job_name} panel. Its controls need a running notebook."

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        return {**self.widget._repr_mimebundle_(**options), "text/plain": repr(self)}

    @abstractmethod
    def build_stage(self) -> list[Any]:
        """Make the preview's widgets, which `draw` fills."""

    @abstractmethod
    def draw(self, job: J, entries: list[Entry]) -> None:
        """Bring the preview up to date with the `job` and its `entries`. It runs on a thread."""

    def _adopt(self, settings: Settings, result: Shown) -> None:
        """Use a whole run's result in the preview."""

    def _resume(self) -> None:
        """Take up the `_view` that was remembered."""

    def _on_reset(self) -> None:
        """All settings have been replaced, by Reset, Load settings or Take back."""

    def _has_opened(self) -> bool:
        """False if drawing has got no further than trying to open the source."""
        return True

    def _release(self) -> None:
        """Close what the preview holds open."""

    def _later(self, keep: int = 1, *, whole_job: bool = False) -> Later[Any]:
        """With `whole_job`, it gives way to Run or Save while they do the same work."""
        held = self._being_run if whole_job else bool
        self._laters.append(Later(self.redraw, keep=keep, held=held))
        return self._laters[-1]

    def _being_run(self) -> bool:
        running = self.saving.running
        return bool(
            running
            and self._valid
            and made_with(running) == made_with(self._valid)
            and running.is_single()
        )

    def _chosen(self, entries: list[Entry]) -> Entry:
        """The source to preview: the one picked in the menu, or else the first that can be read."""
        if entries is not self._among:
            self._among, self._unreadable = entries, {}
        wanted = self._view.get("file")
        picked = (each for each in entries if wanted == _place(each)) if wanted else ()
        readable = (each for each in entries[:_MOST_PASSED_OVER] if each not in self._unreadable)
        entry = next(chain(picked, readable), entries[0])
        self._previewed = entry if len(entries) > 1 else None
        offered = entries[:_MOST_OFFERED]
        menu = [(_label(each), each) for each in offered + [entry] * (entry not in offered)]
        reveal(self.files, len(entries) > 1)
        offer(self.files, menu)
        self.files.value = entry
        self._watch([entry])
        return entry

    def _watch(self, entries: Sequence[Entry]) -> None:
        """Start afresh if one of the files on the stage has been replaced."""
        if self._watcher.replaced(entries):
            self._on_replaced()

    def _on_replaced(self) -> None:
        self.saving.outdate()
        self._forget()

    def _forget(self) -> None:
        """Drop all that was made from the last source, and its pictures."""
        for later in self._laters:
            later.clear()
        self._release()
        for widget in descendants(self._stage):
            if isinstance(widget, ui.Image):
                reveal(widget, False)

    def _request_drawing(self) -> None:
        if not (self._held or self._is_unseen):
            self._drawing.submit(self._draw_or_explain)

    def _rest(self) -> None:
        self._held = True
        self._drawing.cancel()
        self._drawing.wait()
        for later in self._laters:
            later.cancel()
        self.wait()

    def _choose(self, entry: Entry) -> None:
        self._view["file"] = _place(entry)
        self.redraw()

    def _pressed_settings(self) -> Settings:
        """Run and Save delete nothing without asking, whatever the cell's `overwrite`."""
        settings, safe = self.settings, self.inputs.settings(may_overwrite=False)
        return replace(settings, job=safe.job, batching=safe.batching, is_rerun=False)

    def _on_edit(self) -> None:
        self._edited, self._is_unseen = True, False
        self.saving.withdraw_messages()
        for later in self._laters:
            later.cancel()
        self.inputs.tell("")
        self._remember()
        self.redraw()

    def _on_running(self) -> None:
        for later in self._laters:
            if later.held():
                later.cancel()
        self.redraw()

    def _on_result(self, settings: Settings, result: Shown) -> None:
        self.saving.result = result
        self._adopt(settings, result)
        self.redraw()

    def _recall(self, name: str) -> None:
        given = self.inputs.state()
        self._memory = Memory(kernel.notebook_path(), name, given)
        edits = self._memory.recall()
        self._view = edits.pop("view", {})
        self._recalled = bool(edits)
        self.inputs.restore(given | edits)
        self._choices.resume(self._view)
        self._resume()
        self.inputs.tell(self._memory.describe(edits))

    def _remember(self) -> None:
        try:
            if self._memory is not None:
                view = self._view | self._choices.state()
                self._memory.keep(self.inputs.state() | ({"view": view} if view else {}))
        except OSError as error:
            self.inputs.error.show(f"These settings will be lost when the cell runs again. {error}")

    def _entries(self, settings: Settings) -> list[Entry]:
        return self._watcher.entries(settings)

    def _draw_or_explain(self) -> None:
        settings, entries, failure, self._previewed = None, None, None, None
        try:
            self._watcher.start_drawing()
            settings = self.settings
            if settings != self._valid:
                self.exported.show(settings)
                self._valid = settings
            entries = self._entries(settings)
            self.draw(cast(J, settings.job), entries)
            self._choices.take_up()
        except Exception as error:
            failure = error
        if settings and entries and is_unreadable(failure) and self._has_opened():
            failure = self._setting_at_fault(settings.job, failure) or failure
        if self._pass_over(failure):
            self._request_drawing()
            return
        self.status.show(self.inputs.blame(failure, one_of_many=self._previewed is not None))
        self.saving.follow(settings)
        # After a wrong setting, the pictures are dimmed. Those of another source are not shown.
        mark(self._stage, "stale", failure)
        reveal(self._stage, not is_unreadable(failure))
        if failure and not isinstance(failure, DamagedFrameError):
            self._valid = None
            self.exported.show(None)
        self._remember()

    def _setting_at_fault(self, job: Job, failure: Exception | None) -> OptionError | None:
        if self._tried[0] != (key := (job, str(failure))):  # A model may take long to fail.
            self._tried = key, setting_at_fault(job)
        return self._tried[1]

    def _pass_over(self, failure: Exception | None) -> bool:
        """Note how the previewed source has fared. Return whether to go on to another."""
        entry, unreadable = self._previewed, self._unreadable
        is_automatic = entry and _place(entry) != self._view.get("file")
        if (
            entry
            and is_automatic
            and failure
            and is_unreadable(failure)
            and entry not in unreadable
        ):
            unreadable[entry] = explain(failure)
            return True
        if entry in unreadable and not failure:  # What was wrong may be mended for the others too.
            unreadable.clear()
        count, news = len(unreadable), ""
        if is_automatic and count and entry not in unreadable:
            first, *_ = unreadable.values()
            news = f"The preview passed over {count} source{'s' * (count > 1)}. {first}"
        self.passed_over.show(news)
        return False


def _place(entry: Entry) -> str:
    return f"{entry.address}@{entry.stretch}"


def _label(entry: Entry) -> str:
    return printable(entry.key if entry.stretch.is_whole else f"{entry.key}@{entry.stretch}")
