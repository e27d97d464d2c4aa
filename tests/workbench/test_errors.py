"""A panel's error is about what is at fault, and lasts no longer than the fault."""

import shutil
from pathlib import Path

import pytest

import vidkit
from tests.workbench.media import edit, few_records, press
from vidkit.errors import SourceError
from vidkit.widgets import ClipsPanel, EmbedPanel, FeaturesPanel, MotionPanel, PackPanel


def errors(panel):
    return {name: each.error.text for name, each in panel.controls.items() if each.error.text}


@pytest.fixture
def card(square):
    Path("card").mkdir()
    Path("card/1.mp4").write_text("junk")
    Path("card/2.mp4").touch()
    shutil.copy(square, "card/3.mp4")
    return "card"


@pytest.mark.usefixtures("no_preview")
def test_a_failed_save_is_forgotten_with_its_source(card):
    with ClipsPanel("card/1.mp4") as panel:
        press(panel, panel.saving.save)
        assert "1.mp4" in panel.saving.error.text
        edit(panel, "source", "card/3.mp4")
        assert panel.saving.error.text == ""


@pytest.mark.parametrize("kind", [ClipsPanel, PackPanel])
def test_a_folder_is_previewed_by_its_first_good_file(kind, card):
    with kind(card) as panel:
        panel.wait()
        assert (panel.files.label, panel.scrubber.slider.max) == ("3.mp4", 119)
        assert (errors(panel), panel.status.text, panel._stage.layout.display) == ({}, "", None)
        assert panel.passed_over.text.startswith("The preview passed over 2 sources. 1.mp4")

        panel.files.index = 0
        panel.wait()
        assert (panel.files.label, errors(panel)) == ("1.mp4", {})
        assert ("1.mp4" in panel.status.text, panel._stage.layout.display) == (True, "none")
        edit(panel, "source", "card/3.mp4")
        assert (panel.status.text, panel.passed_over.text) == ("", "")


def test_a_folder_of_bad_files_gives_the_first_ones_error(card):
    Path("card/3.mp4").unlink()
    with ClipsPanel(card) as panel:
        panel.wait()
        assert (panel.files.label, "1.mp4" in panel.status.text) == ("1.mp4", True)


@pytest.fixture
def starts(own_registry):
    starts = []

    @vidkit.register
    class Broken(vidkit.Model):
        name = "broken"

        def start(self):
            starts.append(self)
            raise SourceError("The weights are cut off.")

    return starts


@pytest.mark.parametrize(("kind", "setting"), [(EmbedPanel, "model"), (MotionPanel, "detector")])
def test_a_model_that_does_not_load_is_blamed_and_no_source_is(kind, setting, card, starts):
    with kind("card/1.mp4", **{setting: "broken"}) as panel:
        panel.wait()
        assert (list(errors(panel)), starts) == (["source"], [])
        shutil.copy("card/3.mp4", "card/4.mp4")
        edit(panel, "source", card)
        message = f"{setting} cannot be used. The weights are cut off."
        assert (errors(panel), panel.status.text) == ({setting: message}, message)
        assert (panel.files.label, panel._stage.layout.display) == ("3.mp4", None)


def test_a_vocabulary_that_does_not_load_is_blamed():
    Path("names.json").write_text("{")
    with FeaturesPanel(few_records("a.pkl"), vocabulary="names.json") as panel:
        panel.wait()
        assert list(errors(panel)) == ["vocabulary"]
