"""Pictures of a video's features: over time, and against themselves."""

from collections.abc import Mapping

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from numpy.typing import NDArray
from PIL import Image

from vidkit.pictures.features import dark_figure, figure_image, style
from vidkit.pictures.sheet import spread

_MOST_ROWS = 600
_TRACK_SIZE = (900, 28)


def embeddings_picture(
    streams: Mapping[str, NDArray[np.float32]], seconds: NDArray[np.float64]
) -> Image.Image:
    """Each stream that has rows, beside the cosine between the first one's rows."""
    shown = spread(len(seconds), _MOST_ROWS)
    step = np.ptp(seconds) / (len(seconds) - 1) if np.ptp(seconds) else 1
    edges = np.append(seconds[shown], seconds[-1] + step)
    filled = {name: np.array(rows[shown]) for name, rows in streams.items() if len(rows)}
    figure = dark_figure(3.8)
    grid = figure.add_gridspec(len(filled), 2, width_ratios=[5, 4])
    for place, (name, rows) in enumerate(filled.items()):
        axes = figure.add_subplot(grid[place, 0])
        _draw_changes(axes, rows, edges)
        style(axes, ylabel=f"{name} feature", title="" if place else "Features, less their mean")
    style(axes, xlabel="seconds")

    rows = next(iter(filled.values()))
    units = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
    axes = figure.add_subplot(grid[:, 1])
    cosines = axes.pcolorfast(edges, edges, units @ units.T, cmap="magma")
    axes.invert_yaxis()
    style(axes, title="Which moments resemble which", xlabel="seconds", ylabel="seconds")
    style(figure.colorbar(cosines, ax=axes, pad=0.02).ax, ylabel="cosine")
    return figure_image(figure)


def likeness_track(
    cosines: NDArray[np.float32], seconds: NDArray[np.float64], duration_seconds: float
) -> Image.Image:
    """A timeline that is brightest where the cosine is highest."""
    times = np.linspace(0, duration_seconds, _TRACK_SIZE[0], endpoint=False)
    rows = seconds.searchsorted(times, side="right") - 1
    levels = (cosines - cosines.min()) / (np.ptp(cosines) or 1)
    colours = colormaps["magma"](np.where(rows < 0, 0, levels[rows]), bytes=True)
    return Image.fromarray(colours[None, :, :3]).resize(_TRACK_SIZE)


def _draw_changes(axes: Axes, rows: NDArray[np.float32], edges: NDArray[np.float64]) -> None:
    # What is the same throughout would drown what changes.
    changes = rows - rows.mean(axis=0)
    reach = np.percentile(np.abs(changes), 99) or 1
    features = np.arange(rows.shape[1] + 1)
    axes.pcolorfast(edges, features, changes.T, cmap="coolwarm", vmin=-reach, vmax=reach)
    axes.invert_yaxis()
