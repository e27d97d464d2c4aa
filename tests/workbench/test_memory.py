"""A panel comes back as it was left, and takes settings back from what was saved."""

import json
import os
import shutil
from pathlib import Path

import pytest

import vidkit
from tests.workbench.cells import in_a_cell
from tests.workbench.media import edit
from vidkit.errors import OptionError
from vidkit.widgets import ClipsPanel, FeaturesPanel, MotionPanel

pytestmark = pytest.mark.usefixtures("no_preview")


@pytest.fixture
def cell():
    """Makes a panel as a cell does, with the request that JupyterLab or papermill would send."""
    made = []

    def run(kind=ClipsPanel, *, cell_id="first", person=True, notebook="mine", **parameters):
        with in_a_cell(person=person, cell_id=cell_id, notebook=notebook):
            made.append(kind.from_parameters(parameters))
        return made[-1]

    yield run
    for panel in made:
        panel.close()


def tuned(panel):
    changes = {"source": "mine.mp4", "output_dir": "mine", "sampler.clips": 3, "sampler": "tsn"}
    for name, value in (changes | {"sampler.segments": 5, "seed": 7, "workers": "1"}).items():
        edit(panel, name, value)
    return panel.settings


def stored():
    [path] = Path(".ipynb_checkpoints").iterdir()
    return path


def test_a_panel_comes_back_as_it_was_and_can_be_reset(cell):
    usual = cell().settings
    settings = tuned(cell())
    panel = cell()
    assert panel.settings == settings != usual
    assert "As you left it: source, output_dir, sampler, seed, workers." in panel.inputs.note.text
    edit(panel, "sampler", "uniform")
    assert panel.job.sampler.clips == 3
    edit(panel, "sampler", "tsn")
    assert panel.settings == settings

    panel.inputs.reset_button.click()
    assert panel.settings == usual
    panel.inputs.undo_button.click()
    assert panel.settings == settings
    panel.inputs.reset_button.click()
    assert (cell().settings, cell().inputs.note.text) == (usual, "")


def test_a_changed_parameter_wins_and_the_other_edits_stay(cell):
    tuned(cell())
    panel = cell(seed=2)
    assert (panel.job.seed, panel.job.sampler.segments, panel.settings.source) == (2, 5, "mine.mp4")
    panel = cell(seed=2, source="other.mp4", sampler_options={"clips": 4})
    assert (panel.settings.source, panel.job.sampler.clips) == ("other.mp4", 4)


def test_nothing_else_is_given_a_panels_edits(cell):
    usual = cell().settings
    settings = tuned(cell())
    for other in ({"person": False}, {"cell_id": "second"}, {"notebook": "copy"}):
        assert cell(**other).settings == usual
    with ClipsPanel() as in_script:
        assert in_script.settings == usual
        edit(in_script, "seed", 99)
    edit(cell(person=False), "seed", 99)
    assert cell().settings == settings


@pytest.mark.parametrize("renamed_before", ["the panel", "the tuning", "the restart"])
def test_the_edits_follow_a_renamed_notebook(cell, renamed_before):
    """A kernel knows its notebook by the name that it had when the kernel started."""

    def before(step):
        if step == renamed_before:
            Path("mine.ipynb").rename("yard.ipynb")

    Path("mine.ipynb").touch()
    Path("other.ipynb").touch()
    edit(cell(notebook="other"), "seed", 3)
    before("the panel")
    panel = cell()
    before("the tuning")
    settings = tuned(panel)
    before("the restart")
    Path("mine.ipynb").touch()  # As `vidkit lab` puts back a shipped notebook.
    shutil.copy("yard.ipynb", "copy.ipynb")
    assert (cell(notebook="copy").job.seed, cell(notebook="other").job.seed) == (0, 3)
    assert cell(notebook="yard").settings == settings
    edit(cell(), "seed", 4)
    assert cell(notebook="yard").settings == settings


def test_a_notebook_that_gets_its_old_name_back_has_its_newest_edits(cell):
    Path("mine.ipynb").touch()
    edit(cell(), "seed", 1)
    os.utime(stored(), (1, 1))
    Path("mine.ipynb").rename("yard.ipynb")
    edit(cell(notebook="yard"), "seed", 2)
    Path("yard.ipynb").rename("mine.ipynb")
    assert cell().job.seed == 2


def test_notebooks_that_a_tool_writes_anew_keep_their_own_edits(cell):
    for name, seed in {"mine": 1, "yard": 2}.items():
        Path(f"{name}.ipynb").touch()
        edit(cell(notebook=name), "seed", seed)
    # Each gets the other's inode, as it may from git or an editor.
    for old, new in [("mine", "between"), ("yard", "mine"), ("between", "yard")]:
        Path(f"{old}.ipynb").rename(f"{new}.ipynb")
    assert (cell().job.seed, cell(notebook="yard").job.seed) == (1, 2)


def test_what_a_release_kept_comes_back_and_then_follows_a_rename(cell):
    shutil.copytree(Path(__file__).parents[1] / "released/1d894d6/panel", ".ipynb_checkpoints")
    Path("mine.ipynb").touch()
    for name in ("mine", "yard"):
        next(Path().glob("*.ipynb")).rename(f"{name}.ipynb")
        panel = cell(FeaturesPanel, notebook=name, source="a.pkl", output_dir="/out")
        assert panel.settings.source == "b.pkl"
        assert panel.job.loader == vidkit.feature_loader("youtube8m", max_len=300)


def test_no_secret_is_stored(cell):
    given = "https://me:given-word@127.0.0.1/get?id=1&token=given-token"
    edit(cell(source=given), "source", "https://me:typed-word@127.0.0.1/a.mp4?sig=typed-token")
    assert not any(word in stored().read_text() for word in ("-word", "-token"))
    edit(cell(source=given), "seed", 1)
    panel = cell(source=given)
    assert panel.settings.source == "https://127.0.0.1/a.mp4"
    assert "Paste it again" in panel.inputs.note.text
    other = given.replace("id=1", "id=2")
    assert cell(source=other).settings.source == other


def test_what_cannot_be_recalled_is_passed_over(cell):
    usual = cell().settings
    edit(cell(), "seed", 7)
    good = json.loads(stored().read_text())
    gone = {"dropped": 1, "device": "abacus", "epoch": "many"}
    for content in ("{", "[]", json.dumps(good | {"format_version": 2})):
        stored().write_text(content)
        assert cell().settings == usual
    stored().write_text(json.dumps(good | {"edits": good["edits"] | gone}))
    assert cell().job == usual.job.model_copy(update={"seed": 7})


def test_a_folder_that_cannot_hold_the_edits_is_named(cell):
    Path(".ipynb_checkpoints").touch()
    panel = cell()
    edit(panel, "seed", 7)
    assert "will be lost" in panel.inputs.error.text


def test_the_kept_side_of_a_comparison_is_remembered(cell):
    panel = cell(MotionPanel)
    edit(panel, "padding_seconds", 2)
    kept, panel.compare.toggle.value = panel.job, True
    edit(panel, "padding_seconds", 3)
    assert cell(MotionPanel).compare.job == kept


def test_exported_parameters_are_loaded():
    with ClipsPanel() as first, ClipsPanel() as second, MotionPanel() as other:
        tuned(first)
        path = first.export()
        second.inputs.loader.toggle.value = True
        second.inputs.loader.location.value = str(path)
        assert second.settings.parameters() == first.settings.parameters()
        with pytest.raises(OptionError, match="motion has no 'sampler'"):
            other.load(path)


def test_each_saved_result_gives_the_source_and_settings_that_made_it(square):
    saved = {}
    with ClipsPanel(sampler="tsn", output_dir="out") as panel:
        for name, segments in {"a.mp4": 3, "b.mp4": 5}.items():
            edit(panel, "source", str(Path(shutil.copy(square, name)).absolute()))
            edit(panel, "sampler.segments", segments)
            edit(panel, "output_dir", f"out{segments}")
            saved[panel.settings.save(panel.run())[0]] = panel.settings
        for path, settings in saved.items():
            panel.inputs.reset_button.click()
            panel.load(path)
            assert (panel.job, panel.settings.source) == (settings.job, settings.source)
    with MotionPanel() as other, pytest.raises(OptionError, match="from clips, not motion"):
        other.load("out3")


@pytest.mark.parametrize("path", ["batch", "batch/manifest.csv"])
def test_a_released_batch_gives_its_settings(path):
    shutil.copytree(Path(__file__).parents[1] / "released/0.1.0/clips", "batch")
    header = json.loads(Path("batch/manifest.jsonl").read_text().split("\n")[0])
    with ClipsPanel("mine.mp4", sampler="sliding", seed=41) as panel:
        panel.load(path)
        assert panel.job == type(panel.job)(**header["settings"])
        assert panel.settings.source == "mine.mp4"


def test_a_result_saved_by_hand_gives_its_settings_and_other_files_are_refused(square):
    vidkit.detect_motion(square, padding_seconds=0.5).save("found")
    with MotionPanel() as panel:
        panel.load("found")
        assert (panel.job.padding_seconds, panel.settings.source) == (0.5, str(square))
        panel.inputs.loader.location.value = str(square)
        assert "records no settings" in panel.inputs.error.text
