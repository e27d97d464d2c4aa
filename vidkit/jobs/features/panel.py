"""The features panel."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar, cast

import ipywidgets as ui
from natsort import natsorted

from vidkit.demo.material import DEMO
from vidkit.errors import SourceError
from vidkit.files import printable
from vidkit.jobs.features.job import FeaturesJob, loader_for
from vidkit.jobs.features.result import Features
from vidkit.lab.settings import Settings
from vidkit.sources.entry import Entry
from vidkit.sources.places.copies import holding
from vidkit.widgets.controls import ComponentChooser
from vidkit.widgets.latest import Later
from vidkit.widgets.panel import Panel
from vidkit.widgets.parts import Figure, Note, Stepper, box, offer

_ALL_ARE_SAVED = "The label narrows only what is shown here. Every record is saved."
# A damaged file does not tell which loader a folder needs, so a few are asked.
_MOST_ASKED = 8


class FeaturesPanel(Panel[FeaturesJob]):
    """Browse feature records, all of them or those with one label."""

    job_name = "features"
    sections: ClassVar = {"Loader": ["loader", "vocabulary"]}
    #: The sources, with the loader that suits them.
    _suited: tuple[list[Entry], str] = [], ""

    @property
    def job(self) -> FeaturesJob:
        return cast(FeaturesJob, self.settings.job)

    @property
    def settings(self) -> Settings:
        """With the loader that changed options need, and with names for the demo's labels."""
        settings = super().settings
        more: dict[str, object] = {}
        if self._loader.automatic_options:
            with suppress(SourceError):  # Reading the source will tell of it.
                more["loader"] = self._loader.automatic(self._loader_for(self._entries(settings)))
        if not (settings.source or self.controls["vocabulary"].value):
            more["vocabulary"] = settings.output_dir / DEMO / "vocabulary.csv"
        return replace(settings, job=settings.job.model_copy(update=more))

    @property
    def _loader(self) -> ComponentChooser:
        return cast(ComponentChooser, self.controls["loader"])

    def _loader_for(self, entries: list[Entry]) -> str:
        if self._suited[0] is not entries:
            local = [each for each in entries[:_MOST_ASKED] if each.is_local]
            with holding():
                self._suited = entries, loader_for(local or entries[:1])
        return self._suited[1]

    def _offer_options(self, loader: str) -> None:
        self._view["loader"] = loader
        self._loader.show_automatic(loader)

    def _resume(self) -> None:
        if loader := self._view.get("loader"):  # A bad option stops all drawing until it is mended.
            self._offer_options(loader)

    def _on_replaced(self) -> None:
        self._suited = [], ""
        super()._on_replaced()
        self.redraw()

    def build_stage(self) -> list[Any]:
        self.record = Stepper("record", self.redraw)
        self.label = ui.Dropdown()
        self._choices.add(label=self.label, record=self.record.slider)
        self.filtered = Note("notice")
        self.record_view, self.overview = (Figure(lossless=True, tall=True) for _ in range(2))
        self.about = Note("help")
        self._loaded: Later[Features] = self._later()
        return [
            box("bar", self.record.widget, self.label),
            self.filtered.widget,
            self.record_view.widget,
            self.overview.widget,
            self.about.widget,
        ]

    def draw(self, job: FeaturesJob, entries: list[Entry]) -> None:
        self._watch(entries)
        if job.loader and self._loader.automatic_options:
            self._offer_options(job.loader.name)
        features = self._loaded.get(
            (job, entries), lambda: job.gather(entries, self._loaded.lane.check)
        )
        for figure in (self.record_view, self.overview):
            figure.waiting(features is None)
        if features is None:
            self.about.show("Loading...")
            return
        if job.loader is None:
            self._offer_options(features.loader.name)
        labels = features.label_names
        names = natsorted({name for names in labels for name in names})
        label = offer(self.label, [("any label", ""), *((printable(n), n) for n in names)])
        places = [place for place, names in enumerate(labels) if not label or label in names]
        self.filtered.show(_ALL_ARE_SAVED if label else "")
        self.record.span(len(places))
        self.record.readout.show(f"record {self.record.position + 1} of {len(places):,}")
        place = places[self.record.position]
        caption = f"{features.ids[place]}: {', '.join(labels[place]) or 'no labels'}"
        self.record_view.show_once((features, place), features[place].picture, caption)
        if len(features) > 1:
            self.overview.show_once(features, features.picture, "All records")
        else:
            self.overview.show(None, "")
        self.about.show(features.summary())
