"""Material for the panels' tests, and reading what a panel or a notebook shows."""

import io

import nbformat
import numpy as np
from PIL import Image

from vidkit.testing import write_video

SQUARE_FRAMES = range(40, 80)


def moving_square(path):
    """120 grey frames of 160x96 at 20 fps. A white square crosses the upper half of some."""
    frames = np.full((120, 96, 160, 3), 90, np.uint8)
    for index in SQUARE_FRAMES:
        left = 3 * (index - SQUARE_FRAMES.start)
        frames[index, 10:34, left : left + 24] = 250
    return write_video(path, frames, fps=20)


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
