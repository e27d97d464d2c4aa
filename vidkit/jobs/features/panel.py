"""The features panel."""

from dataclasses import replace
from typing import Any, ClassVar, cast

import ipywidgets as ui
from natsort import natsorted

from vidkit.demo.material import DEMO
from vidkit.files import printable
from vidkit.jobs.features.job import FeaturesJob
from vidkit.jobs.features.result import Features
from vidkit.lab.settings import Settings
from vidkit.sources.entry import Entry
from vidkit.widgets.controls import ComponentChooser
from vidkit.widgets.latest import Later
from vidkit.widgets.panel import Panel
from vidkit.widgets.parts import Figure, Note, Stepper, box, offer, on_choice

_ALL_ARE_SAVED = "The label narrows only what is shown here. Every record is saved."


class FeaturesPanel(Panel[FeaturesJob]):
    """Browse feature records, all of them or those with one label."""

    job_name = "features"
    sections: ClassVar = {"Loader": ["loader", "vocabulary"]}

    @property
    def settings(self) -> Settings:
        """The demo's records come with names for their labels."""
        settings = super().settings
        if settings.source or self.job.vocabulary:
            return settings
        names = {"vocabulary": settings.output_dir / DEMO / "vocabulary.csv"}
        return replace(settings, job=self.job.model_copy(update=names))

    def build_stage(self) -> list[Any]:
        self.record = Stepper("record", self.redraw)
        self.label = ui.Dropdown()
        on_choice(self.label, self.redraw)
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
        features = self._loaded.get(
            (job, entries), lambda: job.gather(entries, self._loaded.lane.check)
        )
        for figure in (self.record_view, self.overview):
            figure.waiting(features is None)
        if features is None:
            self.about.show("Loading...")
            return
        if job.loader is None:
            cast(ComponentChooser, self.controls["loader"]).show_automatic(features.loader.name)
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
