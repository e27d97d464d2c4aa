"""What all panels share: a source, a job's settings, a stage to draw on, and the export."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar, cast

import ipywidgets as ui

from vidkit.demo.material import demo_settings
from vidkit.errors import DamagedFrameError, OptionError, SourceError, TooShortError
from vidkit.files import Source, printable
from vidkit.host.job import Job
from vidkit.host.registry import installed
from vidkit.host.shown import Shown
from vidkit.lab.settings import Batching, Settings, Sources, output_folder
from vidkit.sources.entry import Entry
from vidkit.widgets import lifetime
from vidkit.widgets.controls import Control
from vidkit.widgets.delivery import make_room_for_bursts
from vidkit.widgets.export import Export
from vidkit.widgets.form import Form
from vidkit.widgets.latest import Later, LatestOnly
from vidkit.widgets.parts import Note, asset, box, close_widgets, explain, offer, styled
from vidkit.widgets.source import SourceChooser

J = TypeVar("J", bound=Job)

_MOST_OFFERED = 500


class Panel(ABC, Generic[J]):
    """Controls beside a live preview. Keyword arguments are the job's settings.

    An edit only asks for a redraw, which happens on a thread and for the newest state alone.
    """

    job_name: ClassVar[str]
    #: The settings under each heading. The rest go under "More".
    sections: ClassVar[Mapping[str, Sequence[str]]]

    def __init__(
        self, source: Sources = None, *, output_dir: Source | None = None, **settings: Any
    ) -> None:
        many = {name: settings.pop(name) for name in Batching.model_fields if name in settings}
        job, batching = installed().find(Job, self.job_name)(**settings), Batching(**many)
        self._output_dir = output_folder(self.job_name, output_dir)
        self._drawing = LatestOnly()
        self._laters: list[Later[Any]] = []
        self._valid: Settings | None = None
        self._listed: tuple[object, list[Entry]] = (None, [])
        self._held = self._closed = False

        make_room_for_bursts()
        self._source = SourceChooser(source, self._on_edit)
        self._job_form, self._batch_form = Form(job, self._on_edit), Form(batching, self._on_edit)
        self.status = Note("error")
        self.files = styled(ui.Dropdown, "files", description="preview")
        self.files.layout.display = "none"
        self.files.observe(self.redraw, "index")
        self.exported = Export(self.job_name, self.export)
        self._stage = box("stage", *self._build_stage())
        self.widget = box(
            "panel",
            styled(ui.HTML, "style", f"<style>{asset('panel.css')}</style>"),
            self._source.widget,
            box("body", box("main", self.files, self.status.widget, self._stage), self._pages()),
            self.exported.widget,
        )
        self.widget.add_class(f"vk-{self.job_name}")
        lifetime.opened(self)
        self._on_edit()

    @classmethod
    def from_parameters(cls, variables: Mapping[str, Any]) -> Self:
        """The panel for a notebook's parameters, given its `globals()`."""
        given = Settings.from_parameters(cls.job_name, variables)
        options = dict(given.job) | dict(given.batching)
        return cls(given.source, output_dir=given.output_dir, **options)

    @property
    def controls(self) -> dict[str, Control]:
        """Every control by name; a component's options are named like `sampler.clips`."""
        return {"source": self._source} | self._job_form.controls | self._batch_form.controls

    @property
    def job(self) -> J:
        """The job as the controls stand. While one of them is wrong, this raises its error."""
        return cast(J, self._job_form.value())

    @property
    def settings(self) -> Settings:
        """The job, with the source and the output folder."""
        source, job = self._source.value, self.job
        if not source:
            extras = demo_settings(job.demo_material, self._output_dir).items()
            job = job.model_copy(update={k: v for k, v in extras if getattr(job, k, ...) is None})
        return Settings(job, source, self._output_dir, self._batch_form.value())

    def run(self) -> Shown:
        """Do the whole job as the controls stand. The preview rests meanwhile."""
        settings = self.settings
        self._rest()
        try:
            result = settings.run()
            self._adopt(settings, result)
            return result
        finally:
            self._held = self._closed
            self.redraw()

    def export(self, path: Source | None = None) -> Path:
        """Write the settings as a papermill parameters file, by default in `output_dir`."""
        return self.settings.export(path)

    def redraw(self, *_change: object) -> None:
        if not self._held:
            self._drawing.submit(self._draw_or_explain)

    def wait(self) -> None:
        """Return once the pictures show the current state."""
        lanes = [self._drawing, *(later.lane for later in self._laters), self._drawing]
        while any(lane.busy for lane in lanes):
            for lane in lanes:
                lane.wait()

    def close(self) -> None:
        """Stop drawing and release files and widgets. Running the panel's cell again does this."""
        self._closed = True
        self._rest()
        for later in self._laters:
            later.clear()
        self._release()
        close_widgets([self.widget])
        lifetime.closed(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"The {self.job_name} panel. Its controls need a running notebook."

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        return {**self.widget._repr_mimebundle_(**options), "text/plain": repr(self)}

    @abstractmethod
    def _build_stage(self) -> list[Any]:
        """Make the widgets that `_draw` fills."""

    @abstractmethod
    def _draw(self, job: J, entries: list[Entry]) -> None:
        """Bring the stage up to date, quickly: what is slow goes to a `_later`."""

    def _adopt(self, settings: Settings, result: Shown) -> None:
        """Use a whole run's result in the preview."""

    def _release(self) -> None:
        """Close what the preview holds open."""

    def _later(self, keep: int = 1) -> Later[Any]:
        self._laters.append(Later(self.redraw, keep=keep))
        return self._laters[-1]

    def _chosen(self, entries: list[Entry]) -> Entry:
        """The one source to preview, with a menu of them where there are several."""
        menu = [(printable(entry.key), entry) for entry in entries[:_MOST_OFFERED]]
        self.files.layout.display = None if len(entries) > 1 else "none"
        entry: Entry = offer(self.files, menu)
        return entry

    def _pages(self) -> Any:
        fields = self._job_form.fields | self._batch_form.fields
        placed = {name for names in self.sections.values() for name in names}
        sections = {
            **self.sections,
            "More" if placed else "Settings": [
                name for name in self._job_form.fields if name not in placed
            ],
            "Many sources, and saving": list(self._batch_form.fields),
        }
        sections = {title: names for title, names in sections.items() if names}
        pages = [box("section", *(fields[n].widget for n in names)) for names in sections.values()]
        return styled(ui.Accordion, "form", pages, titles=list(sections), selected_index=0)

    def _rest(self) -> None:
        self._held = True
        self._drawing.cancel()
        self._drawing.wait()
        for later in self._laters:
            later.cancel()
        self.wait()

    def _on_edit(self) -> None:
        for later in self._laters:
            later.cancel()
        self.redraw()

    def _draw_or_explain(self) -> None:
        try:
            settings = self.settings
            if settings != self._valid:
                self.exported.show(settings)
                self._valid = settings
            self._draw(cast(J, settings.job), self._entries(settings))
        except Exception as error:
            self._blame(error)
        else:
            self._blame(None)

    def _entries(self, settings: Settings) -> list[Entry]:
        many = settings.batching
        key = (settings.source, many.root, many.layout, many.columns)
        if key != self._listed[0]:
            self._listed = (key, settings.entries())
        return self._listed[1]

    def _blame(self, error: Exception | None) -> None:
        """Show an error beside its control, and dim the pictures that it leaves out of date."""
        controls = self.controls
        at = "source" if isinstance(error, SourceError) else None
        if isinstance(error, TooShortError):
            at = "sampler"
        elif isinstance(error, OptionError):
            named = (name for name in controls if error.option in (name, name.split(".")[-1]))
            at = error.option if error.option in controls else next(named, None)
        message = explain(error) if error else ""
        for name, control in controls.items():
            control.error.show(message if name == at else "")
        # The control at fault may be in a folded section.
        self.status.show("" if at == "source" else message)
        (self._stage.add_class if error else self._stage.remove_class)("vk-stale")
        if error and not isinstance(error, DamagedFrameError):
            self._valid = None
            self.exported.show(None)
