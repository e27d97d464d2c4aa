"""What all panels share, mostly seen through the clips panel."""

import os
import shutil
import threading
from pathlib import Path

import ipywidgets as ui
import numpy as np
import pytest
from ipywidgets.widgets.widget import _instances
from pydantic import Field

import vidkit
from tests.workbench.media import edit, pixels, widgets_in
from vidkit.errors import OptionError, SourceError
from vidkit.testing import numbered_video, read_number
from vidkit.widgets import AuditPanel, ClipsPanel, FeaturesPanel, MotionPanel, ShotsPanel

PANELS = [ClipsPanel, MotionPanel, FeaturesPanel, AuditPanel, ShotsPanel]


@pytest.fixture
def panel(numbered):
    with ClipsPanel(numbered) as panel:
        panel.wait()
        yield panel


def test_a_bad_value_is_explained_beside_its_control_and_the_panel_lives_on(panel):
    edit(panel, "sampler.clips", 0)
    assert "clips=0" in panel.controls["sampler.clips"].error.text
    assert panel.exported.command.text == ""
    with pytest.raises(OptionError, match="clips=0"):
        panel.run()
    edit(panel, "sampler.clips", 2)
    assert not any(control.error.text for control in panel.controls.values())
    assert "--sampler-clips 2" in panel.exported.command.text
    assert len(panel.run()) == 2


def test_a_video_that_is_too_short_blames_the_sampler(panel):
    edit(panel, "sampler.frames_per_clip", 500)
    assert "500" in panel.controls["sampler"].error.text


@pytest.mark.parametrize("kind", PANELS)
def test_a_missing_source_is_explained_and_fails_a_run(kind):
    with kind("nowhere.mp4") as panel:
        panel.wait()
        assert "nowhere.mp4 does not exist" in panel.controls["source"].error.text
        with pytest.raises(SourceError, match="does not exist"):
            panel.run()


def test_a_good_source_follows_a_bad_one(panel, numbered):
    Path("junk.mp4").write_text("not a video")
    edit(panel, "source", "junk.mp4")
    assert "junk.mp4" in panel.controls["source"].error.text
    edit(panel, "source", f'"{numbered}"')
    assert panel.controls["source"].error.text == ""
    assert panel.run().name == numbered.name


def test_browsing_to_a_file_and_to_a_folder(panel):
    Path("set").mkdir()
    for name, count in [("clip10.mp4", 130), ("clip2.mp4", 140)]:
        numbered_video(f"set/{name}", count)
    edit(panel, "source", "set")
    assert [label for label, _ in panel.files.options] == ["clip2.mp4", "clip10.mp4"]
    panel.files.index = 1
    panel.wait()
    assert panel.scrubber.slider.max == 129

    browser = panel.controls["source"].browser
    browser.toggle.value = True
    browser.open("set/")
    assert browser.listing.names == ["../", "clip2.mp4", "clip10.mp4"]
    browser.listing.selected = "clip2.mp4"
    assert panel.settings.source == "set"
    browser.open_button.click()
    panel.wait()
    assert (panel.scrubber.slider.max, browser.toggle.value) == (139, False)

    browser.toggle.value = True
    browser.location.value = "nowhere"
    assert "nowhere does not exist" in browser.note.text
    browser.open("../")
    browser.listing.selected = "set/"
    browser.use_folder.click()
    assert panel.settings.source == str(Path("set").absolute())


@pytest.mark.parametrize("kind", PANELS)
def test_file_names_never_become_html(kind, square):
    name = "<img src=x onerror=alert(1)>.mp4"
    shutil.copy(square, name)
    with kind(name) as panel:
        panel.wait()
        shown = [each.value for each in widgets_in(panel.widget) if isinstance(each, ui.HTML)]
    assert any("&lt;img src=x" in text for text in shown)
    assert not any("<img" in text for text in shown)


def test_a_name_that_is_not_utf8_is_shown_and_read(numbered):
    name = os.fsdecode(b"caf\xe9.mp4")
    shutil.copy(numbered, name)
    with ClipsPanel(name) as panel:
        panel.wait()
        assert panel.status.text == panel.controls["source"].error.text == ""
        assert panel.controls["source"].input.value == "caf\\udce9.mp4"
        assert len(panel.run()) == 1


@pytest.mark.usefixtures("own_registry")
def test_a_component_from_a_cell_is_offered_and_an_unavailable_one_explained(numbered):
    @vidkit.register
    class Repeat(vidkit.Sampler):
        """One frame, twice."""

        name = "repeat"
        frame: int = Field(ge=0, description="Which.")

        def indices(self, info, rng):
            return np.array([[self.frame, self.frame]])

    @vidkit.register
    class Absent(Repeat):
        name = "absent"

        @classmethod
        def unavailable(cls):
            return "it needs a flux capacitor"

    with ClipsPanel(numbered) as panel:
        chooser = panel.controls["sampler"]
        assert ("absent (unavailable)", "absent") in chooser.input.options
        assert "flux capacitor" in chooser.missing.text
        edit(panel, "sampler", "absent")
        assert "flux capacitor" in chooser.error.text
        edit(panel, "sampler", "repeat")
        assert "needs the option 'frame'" in panel.controls["sampler.frame"].error.text
        edit(panel, "sampler.frame", 77)
        assert panel.run().indices.tolist() == [[77, 77]]
        panel.wait()
        assert "Only this notebook knows repeat" in panel.exported.caveat.text


def test_a_plugin_that_raises_costs_only_its_picture(numbered):
    class Faulty(vidkit.Sampler):
        name = "faulty"

        def indices(self, info, rng):
            raise KeyError("oops")

    with ClipsPanel(numbered, sampler=Faulty()) as panel:
        panel.wait()
        assert panel.status.text == "KeyError: 'oops'"
        edit(panel, "sampler", "tsn")
        assert panel.status.text == ""


def test_dragging_draws_the_last_position_and_few_others(panel, monkeypatch):
    drawn, release, draw = [], threading.Event(), panel._draw_frame

    def held(job, entry, footage, frame):
        release.wait()
        drawn.append(int(frame.indices))
        return draw(job, entry, footage, frame)

    monkeypatch.setattr(panel, "_draw_frame", held)
    for position in range(1, 200):
        panel.scrubber.slider.value = position
    release.set()
    panel.wait()
    assert len(set(drawn)) <= 2
    assert drawn[-1] == 199


def test_the_picture_is_the_frame_that_the_readout_names(numbered):
    class Whole(vidkit.Transform):
        name = "whole"

        def apply(self, frames, rng):
            return np.moveaxis(frames, -1, 0) / np.float32(255)

    with ClipsPanel(numbered, transform=Whole()) as panel:
        panel.wait()
        for index in (250, 249, 3, 299, 60):
            panel.scrubber.go(index)
            panel.wait()
            shown = [read_number(pixels(each)) for each in (panel.source_view, panel.model_view)]
            assert shown == [index, index]
            assert panel.scrubber.readout.text == f"frame {index}, {index / 30:.2f} s"


@pytest.mark.parametrize("kind", [ClipsPanel, MotionPanel])
def test_closing_leaves_no_widget_thread_or_open_file(kind, square):
    def held():
        open_files = [os.path.realpath(each) for each in Path("/proc/self/fd").glob("*")]
        return len(_instances), open_files.count(str(square))

    before = held()
    with kind(square) as panel:
        edit(panel, "decoder", "pyav")
        assert held() > before
    assert held() == before
    for thread in threading.enumerate():
        if thread.name == "vidkit-panel":
            thread.join(120)
            assert not thread.is_alive()
