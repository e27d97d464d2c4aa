"""The pack and training notebooks, in real kernels and on their generated clips."""

import re
import shutil
import sys

import nbformat
import pytest

import vidkit
from tests.interpreter import finished
from tests.material import ROOT
from tests.sources.finding import entries_of
from tests.workbench.media import as_demo, outputs
from vidkit.lab import run_notebook

pytestmark = pytest.mark.slow


def test_the_pack_notebook_leaves_a_pack(tmp_path, numbered):
    as_demo(numbered, tmp_path)
    small = {"short_side": 32, "end_seconds": 1}
    [executed] = run_notebook("pack", {"output_dir": str(tmp_path)} | small)
    [entry] = entries_of(tmp_path / "demo/results")
    assert vidkit.open(entry).info.height == 32
    text, pictures = outputs(executed)
    assert ("holds 1 row" in text, pictures) == (True, 1), text


def test_the_training_notebook_learns_from_the_pack_and_from_the_originals(tmp_path):
    pytest.importorskip("torch")
    small = {"short_side": 36, "crop_size": 32, "frames": 4, "stride": 4, "epochs": 10}
    [executed] = run_notebook("training", {"output_dir": str(tmp_path)} | small)
    text, pictures = outputs(executed)
    accuracies = dict(re.findall(r"(pack|originals): accuracy ([\d.]+)%", text))
    assert (list(accuracies), pictures) == (["pack", "originals"], 1), text
    assert min(map(float, accuracies.values())) > 50, text  # Guessing gets 25.


def test_the_training_notebook_packs_each_dataset_alone(tmp_path, numbered, inline):
    pytest.importorskip("torch")
    cells = nbformat.read(ROOT / "notebooks/training.ipynb", 4).cells
    parameters, packing, *_ = (cell.source for cell in cells if cell.cell_type == "code")
    for name in "ABA":
        (tmp_path / name / "walk").mkdir(parents=True, exist_ok=True)
        shutil.copy2(numbered, tmp_path / name / f"walk/{name}.mp4")
        exec(parameters, variables := {})
        variables |= {"source": tmp_path / name, "output_dir": tmp_path / "out", "short_side": 16}
        exec(packing, variables)
        assert [row["key"] for row in variables["pack"].rows] == [f"walk/{name}.mp4"]
    assert len(list(tmp_path.glob("out/*.pack"))) == 2


def test_the_training_notebook_says_what_to_install(tmp_path):
    cells = nbformat.read(ROOT / "notebooks/training.ipynb", 4).cells
    code = "\n".join(cell.source for cell in cells if cell.cell_type == "code")
    without_torch = f"import sys; sys.modules['torch'] = None\n{code}"
    done = finished([sys.executable, "-c", without_torch], cwd=tmp_path)
    assert "needs torch. Install it" in done.stderr
