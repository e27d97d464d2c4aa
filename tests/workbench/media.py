"""Material for the panels' tests, and reading what a panel or a notebook shows."""

import io
import shutil
from pathlib import Path

import nbformat
import numpy as np
from nbformat.v4 import new_code_cell, new_notebook
from PIL import Image

from tests.features.records import pickled, youtube8m_record
from vidkit.testing import write_video

SQUARE_FRAMES = range(40, 80)


def moving_square(path):
    """120 grey frames of 160x96 at 20 fps. A white square crosses the upper half of some."""
    frames = np.full((120, 96, 160, 3), 90, np.uint8)
    for index in SQUARE_FRAMES:
        left = 3 * (index - SQUARE_FRAMES.start)
        frames[index, 10:34, left : left + 24] = 250
    return write_video(path, frames, fps=20)


def few_records(path, labels=(0, 1, 2)):
    """A feature file with a short record for each label. The demo's 40 take a second to load."""
    Path(path).parent.mkdir(exist_ok=True)
    return pickled(Path(path), [youtube8m_record(seed=each, label=[each]) for each in labels])


def as_demo(video, output_dir, name="demo.mp4"):
    """A notebook makes its demo only if it is not there, and that takes two seconds."""
    (path := Path(output_dir, "demo", name)).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(video, path)


def widgets_in(widget):
    return [widget, *(each for c in getattr(widget, "children", ()) for each in widgets_in(c))]


def pixels(figure):
    return np.asarray(Image.open(io.BytesIO(bytes(figure.image.value))))


def edit(panel, name, value):
    """Change a control as the browser does, and wait for the pictures."""
    panel.controls[name].input.value = value
    panel.wait()


def outputs(path):
    """An executed notebook's text, and how many PNGs a static viewer shows of it."""
    found = [out for cell in nbformat.read(path, 4).cells for out in cell.get("outputs", [])]
    texts = [out.get("text") or out.get("data", {}).get("text/plain", "") for out in found]
    return "\n".join(texts), sum("image/png" in out.get("data", {}) for out in found)


def press(panel, button):
    button.click()
    panel.wait()


def notebook_of(*code):
    kernel = {"name": "python3", "language": "python", "display_name": "Python"}
    notebook = new_notebook(cells=list(map(new_code_cell, code)), metadata={"kernelspec": kernel})
    nbformat.write(notebook, "own.ipynb")
    return "own.ipynb"
