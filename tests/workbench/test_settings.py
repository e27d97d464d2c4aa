import shutil
from pathlib import Path

import nbformat
import papermill.cli
import pytest

import vidkit
from tests.jobs import JOBS, job_class
from vidkit.errors import OptionError
from vidkit.lab import run_notebook, shipped
from vidkit.lab.settings import Batching, Settings
from vidkit.lab.shipped import notebook_folder
from vidkit.lab.unattended import NotebookError, declared_parameters


@pytest.mark.parametrize("name", JOBS)
def test_a_notebooks_parameters_are_its_jobs(name):
    path, job = shipped.find_notebook(name), job_class(name)()
    declared = declared_parameters(path)
    extra = ["ground_truth"] if name == "motion" else []
    assert set(declared) == {"source", "output_dir", *job.parameters(), *dict(Batching()), *extra}
    assert set(papermill.inspect_notebook(str(path))) == set(declared)
    assert Settings.from_parameters(name, declared | {"source": "a"}) == Settings(
        job, "a", Path("out", name).absolute()
    )


@pytest.mark.parametrize("name", JOBS)
def test_a_notebook_is_shipped_without_outputs(name):
    notebook = nbformat.read(shipped.find_notebook(name), 4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    assert "widgets" not in notebook.metadata


@pytest.mark.parametrize("name", ["007", "1.10", "2024_01_31", "1e3", "12", "nan"])
def test_a_name_that_papermill_made_a_number_is_found(name):
    Path(name).touch()
    number = papermill.cli._resolve_type(name)
    settings = Settings.from_parameters("clips", {"source": number, "output_dir": 2025})
    assert (settings.source, settings.output_dir.name) == (name, "2025")


def test_a_number_that_fits_two_names_is_refused():
    Path("7").touch()
    Path("007").touch()
    with pytest.raises(OptionError, match=r"007 or 7.*-r"):
        Settings.from_parameters("clips", {"source": 7})


def test_values_that_papermill_passes_as_text_are_read():
    given = {"frame_range": "[5, 90]", "sampler_options": "{clips: 3}", "seed": "007"}
    job = Settings.from_parameters("clips", given).job
    assert (job.frame_range, job.sampler.clips, job.seed) == ((5, 90), 3, 7)


def test_a_near_miss_among_injected_parameters_is_refused_but_a_stranger_is_not():
    with pytest.raises(OptionError, match=r"'sorce'\. Did you mean 'source'"):
        Settings.from_parameters("clips", {"In": ["", '# Parameters\nsorce = "a.mp4"\n']})
    assert Settings.from_parameters("clips", {"In": ["# Parameters\nrun_id = 4\n"]}).source is None


def test_exported_paths_hold_from_any_folder():
    settings = Settings.from_parameters("motion", {"source": "a.mp4", "watch_image": "m.png"})
    parameters = settings.parameters()
    for name in ("source", "output_dir", "watch_image"):
        assert Path(parameters[name]).is_absolute()
        assert parameters[name] in settings.command()


def test_a_result_is_not_saved_among_a_batch_with_other_settings(numbered):
    vidkit.run_batch("clips", numbered, "out", workers=1, progress=False)
    kept = Path("out/numbered.mp4.npz").read_bytes()
    given = {"source": shutil.copy(numbered, "other.mp4"), "output_dir": "out", "sampler": "tsn"}
    settings = Settings.from_parameters("clips", given)
    with pytest.raises(OptionError, match="other settings"):
        settings.save(settings.run())
    assert Path("out/numbered.mp4.npz").read_bytes() == kept


def test_run_rejects_a_misspelt_parameter_before_anything_runs():
    Path("p.yaml").write_text("samplr: tsn\n")
    with pytest.raises(OptionError, match=r"'samplr'\. Did you mean 'sampler'"):
        run_notebook("clips", parameters_file=Path("p.yaml"))
    with pytest.raises(OptionError, match="Did you mean 'motion'"):
        run_notebook("moton")
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"- a\n- b\n", "must hold lines like"),
        (b"source: [a\n", "line 2, is not YAML"),
        (b"\xff\x00\xfe", "cannot be read as YAML"),
        (b"", "is empty"),
        (b"seed: 1\nsource: a.mp4\nseed: 2\n", "line 3.*seed is given twice"),
        (b"source:\xc2\xa0a.mp4\nseed: 1\n", "no-break spaces"),
        (b"source:\xc2\xa0a.mp4\n", "no-break spaces"),
    ],
)
def test_a_bad_parameters_file_is_named_with_its_cause(content, cause):
    Path("p.yaml").write_bytes(content)
    with pytest.raises(OptionError, match=rf"p\.yaml.*{cause}"):
        run_notebook("clips", parameters_file=Path("p.yaml"))


def test_a_parameters_file_is_read_as_it_was_meant(monkeypatch):
    given = {}
    monkeypatch.setattr("vidkit.lab.unattended._execute", lambda *call: given.update(call[-1]))
    text = "source: 2024-05-01\r\nframe_range: [010, 0100]\r\nseed: 1_000\r\n"
    Path("p.yaml").write_text(text, encoding="utf-8-sig", newline="")
    run_notebook("clips", parameters_file=Path("p.yaml"))
    assert given == {"source": "2024-05-01", "frame_range": [10, 100], "seed": 1000}


@pytest.mark.parametrize("name", ["1.10", "010", "no", "1_000", ".inf"])
def test_paths_in_a_parameters_file_stay_as_typed(monkeypatch, name):
    given = {}
    monkeypatch.setattr("vidkit.lab.unattended._execute", lambda *call: given.update(call[-1]))
    Path("p.yaml").write_text(f"source: [{name}]\noutput_dir: {name}\n")
    run_notebook("clips", parameters_file=Path("p.yaml"))
    assert given == {"source": [name], "output_dir": name}
    assert Path(name).is_dir()


@pytest.mark.parametrize("content", ["", "[]", "{}", "not json"])
def test_a_file_that_is_no_notebook_is_named(content):
    Path("mine.ipynb").write_text(content)
    with pytest.raises(NotebookError, match=r"mine\.ipynb"):
        run_notebook("mine.ipynb")


def test_parameters_that_papermill_overlooks_are_seen():
    cell = nbformat.v4.new_code_cell('a: int | None = None\nb = "x=y"\n%time c = 1\nd = ast.X')
    cell.metadata.tags = ["parameters"]
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), "mine.ipynb")
    assert declared_parameters(Path("mine.ipynb")) == {"a": None, "b": "x=y", "d": None}


def test_run_refuses_a_name_that_a_notebook_cannot_hold():
    with pytest.raises(OptionError, match="not UTF-8"):
        run_notebook("clips", {"source": "caf\udce9.mp4"})


def test_a_notebook_is_not_run_over_itself():
    shutil.copy(shipped.find_notebook("clips"), "mine.ipynb")
    with pytest.raises(OptionError, match="the notebook itself"):
        run_notebook("mine.ipynb", executed=Path("mine.ipynb"))


def test_lab_copies_the_notebooks_but_never_over_an_edit(monkeypatch):
    assert notebook_folder() == shipped.FOLDER
    monkeypatch.setattr(shipped, "IN_CHECKOUT", False)
    folder = notebook_folder()
    (folder / "clips.ipynb").write_text("my edits")
    (folder / "audit.ipynb").unlink()
    assert notebook_folder() == Path("vidkit-notebooks").absolute()
    assert sorted(each.stem for each in folder.iterdir()) == sorted([*JOBS, "training"])
    assert (folder / "clips.ipynb").read_text() == "my edits"
