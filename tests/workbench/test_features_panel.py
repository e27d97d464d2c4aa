"""Second passes through the features panel."""

from pathlib import Path

import pytest

import vidkit
from tests.features.records import football_record, pickled
from tests.workbench.cells import in_a_cell
from tests.workbench.media import edit, few_records, press, widgets_in
from vidkit.widgets import FeaturesPanel


@pytest.fixture
def cell():
    """Runs a cell that makes the panel. Each run closes the panel of the last."""
    made = []
    few_records("three.pkl", (100, 9, 20))
    pickled(Path("football.pkl"), football_record())

    def run(source="three.pkl"):
        with in_a_cell():
            made.append(FeaturesPanel(source))
        return made[-1]

    yield run
    made[-1].close()


@pytest.fixture
def panel(cell):
    panel = cell()
    panel.wait()
    return panel


def test_labels_sort_as_numbers_and_a_filter_says_that_all_are_saved(panel):
    assert [label for label, _ in panel.label.options] == ["any label", "9", "20", "100"]
    panel.label.value = "20"
    panel.wait()
    assert "Every record is saved" in panel.filtered.text


def test_the_filter_and_the_record_come_back(panel, cell):
    few_records("more.pkl", (1, 2, 1, 2, 2))
    edit(panel, "source", "more.pkl")
    panel.label.value = "2"
    press(panel, panel.record.forward)
    for _ in range(2):
        (panel := cell()).wait()
        assert (panel.label.value, panel.record.readout.text) == ("2", "record 2 of 3")
    (panel := cell("football.pkl")).wait()
    assert (panel.label.value, panel.record.readout.text) == ("", "record 1 of 1")


def test_max_len_is_offered_without_naming_a_loader(panel):
    assert panel.controls["loader.max_len"].widget in widgets_in(panel.widget)
    assert panel.job.loader is None
    exported = panel.export()
    for go_back in (panel.inputs.reset_button.click, lambda: panel.load(exported)):
        edit(panel, "loader.max_len", 600)
        assert panel.run()["rgb_data"].shape[:2] == (3, 600)
        go_back()
        assert (panel.job.loader, panel.controls["loader.max_len"].value) == (None, 512)


def test_changed_options_go_to_whichever_loader_the_file_needs(panel):
    edit(panel, "loader.max_len", 600)
    edit(panel, "loader.num_classes", 200)
    edit(panel, "source", "football.pkl")
    assert panel.status.text == panel.controls["source"].error.text == ""
    assert (panel.controls["loader"].input.label, "loader.num_classes" in panel.controls) == (
        "not set",
        False,
    )
    assert panel.run().loader == vidkit.feature_loader("football_action", max_len=600)
    assert "--loader football_action --loader-max-len 600" in panel.exported.command.text
    edit(panel, "source", "three.pkl")
    assert panel.job.loader == vidkit.feature_loader("youtube8m", max_len=600, num_classes=200)


def test_a_run_straight_after_a_restart_has_those_options(panel, cell):
    edit(panel, "loader.max_len", 600)
    wanted = vidkit.feature_loader("football_action", max_len=600)
    assert cell("football.pkl").run().loader == wanted


def test_a_bad_option_comes_back_with_its_control(panel, cell):
    edit(panel, "loader.max_len", 0)
    (panel := cell()).wait()
    assert "max_len=0" in panel.controls["loader.max_len"].error.text
    edit(panel, "loader.max_len", 512)
    assert (panel.status.text, panel.job.loader) == ("", None)


def test_a_chosen_loader_stays_and_names_the_one_that_suits_the_file(panel):
    edit(panel, "loader.max_len", 600)
    edit(panel, "loader", "youtube8m")
    edit(panel, "source", "football.pkl")
    assert panel.job.loader == vidkit.feature_loader("youtube8m", max_len=600)
    assert "choose 'football_action'" in panel.controls["source"].error.text
