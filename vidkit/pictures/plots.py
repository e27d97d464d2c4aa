"""Plots of feature rows over time, drawn with Matplotlib."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray
from PIL import Image

from vidkit.pictures.sheet import INK, PAPER, spread

#: A label's number, its name (or nothing), and how many records have it.
Label = tuple[int, str, int]

_INK, _PAPER = (f"#{bytes(colour).hex()}" for colour in (INK, PAPER))
_PADDING = "#3a3d44"
_COLOURS = ("#5aa9e6", "#f2a65a", "#7fc8a9", "#d98cb3")
_WIDTH_INCHES = 9
_LONGEST_NAME = 28

_MOST_ROWS = 600
_TRACK_SIZE = (900, 28)


def record_picture(
    title: str,
    data: Mapping[str, NDArray[np.float32]],
    masks: Mapping[str, NDArray[np.float32]],
    labels: Sequence[Label],
) -> Image.Image:
    """Each stream's `(rows, width)` values as a heat map, with its mask in a strip below."""
    figure = dark_figure(0.9 + 2 * len(data))
    grid = figure.subplots(2 * len(data), sharex=True, height_ratios=[7, 1] * len(data))
    for place, (stream, values) in enumerate(data.items()):
        real = masks[stream][:, 0] > 0
        _draw_values(figure, grid[2 * place], stream, values, real)
        _draw_mask(grid[2 * place + 1], real, _COLOURS[place % len(_COLOURS)])
    grid[-1].set_xlabel("row (time)", color=_INK)
    names = ", ".join(_caption(label) for label in labels) or "no labels"
    heading = f"{_drawable(title) or 'record'}: {names}"
    lines = textwrap.fill(heading, 100, max_lines=2)
    figure.suptitle(lines, color=_INK, fontsize=11, parse_math=False)
    return figure_image(figure)


def shard_picture(
    lengths: Mapping[str, NDArray[np.int64]], max_len: int, labels: Sequence[Label]
) -> Image.Image:
    """How long records are, beside their commonest labels."""
    figure = dark_figure(3.8)
    left, right = figure.subplots(1, 2)
    edges = np.histogram_bin_edges([], min(max_len, 24), (0, max_len)).tolist()
    colours = [_COLOURS[place % len(_COLOURS)] for place in range(len(lengths))]
    left.hist(list(lengths.values()), edges, color=colours, label=list(lengths), rwidth=0.9)
    left.legend(frameon=False, labelcolor=_INK)
    left.yaxis.set_major_locator(MaxNLocator(integer=True))
    style(left, title="Lengths", xlabel=f"real rows, of {max_len}", ylabel="records")

    bars = right.barh(range(len(labels)), [count for *_, count in labels], color=_COLOURS[2])
    right.bar_label(bars, color=_INK, fontsize=8, padding=2)
    right.set_yticks(range(len(labels)), [_caption(label) for label in labels], parse_math=False)
    right.invert_yaxis()
    right.xaxis.set_major_locator(MaxNLocator(integer=True))
    style(right, title="Commonest labels" if labels else "No labels", xlabel="records")
    if not labels:
        right.set_axis_off()
    return figure_image(figure)


def _draw_values(
    figure: Figure, axes: Axes, stream: str, values: NDArray[np.float32], real: NDArray[np.bool_]
) -> None:
    shown = np.where(real[:, None] & np.isfinite(values), values, np.nan)
    finite = shown[np.isfinite(shown)]
    low, high = np.percentile(finite.astype(np.float64), [1, 99]) if finite.size else (0, 1)
    image = axes.imshow(
        shown.T,
        aspect="auto",
        cmap="viridis",
        interpolation="nearest",
        vmin=low,
        vmax=high,
        extent=(0, len(values), values.shape[1], 0),
    )
    style(axes, ylabel=f"{stream} feature")
    axes.set_facecolor(_PADDING)
    style(figure.colorbar(image, ax=axes, pad=0.01, aspect=12).ax)


def _draw_mask(axes: Axes, real: NDArray[np.bool_], colour: str) -> None:
    axes.stairs(real.astype(int), fill=True, color=colour)
    count = int(real.sum())
    axes.set(ylim=(0, 1), yticks=[0.5], yticklabels=[f"mask\n{count}/{len(real)}"])
    style(axes)
    axes.tick_params(axis="y", length=0)
    axes.set_facecolor(_PADDING)


def _caption(label: Label) -> str:
    number, name, _ = label
    return f"{shown} #{number}" if (shown := _drawable(name)) else f"label {number}"


def _drawable(text: str) -> str:
    """The text, shortened; nothing if the font would draw boxes for it."""
    font = get_font(findfont(FontProperties()))
    short = text if len(text) <= _LONGEST_NAME else f"{text[: _LONGEST_NAME - 1]}…"
    return short if all(font.get_char_index(ord(letter)) for letter in short) else ""


def dark_figure(height_inches: float) -> Figure:
    return Figure((_WIDTH_INCHES, height_inches), 100, facecolor=_PAPER, layout="constrained")


def style(axes: Axes, **captions: Any) -> None:
    axes.set(facecolor=_PAPER, **captions)
    axes.tick_params(colors=_INK, labelsize=9)
    axes.spines[:].set_visible(False)
    for text in (axes.title, axes.xaxis.label, axes.yaxis.label):
        text.set(color=_INK, fontsize=10)


def figure_image(figure: Figure) -> Image.Image:
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()  # type: ignore[no-untyped-call]
    return Image.frombytes("RGBA", size, pixels).convert("RGB")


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
    # Subtract the mean, which would otherwise hide the changes over time.
    changes = rows - rows.mean(axis=0)
    reach = np.percentile(np.abs(changes), 99) or 1
    features = np.arange(rows.shape[1] + 1)
    axes.pcolorfast(edges, features, changes.T, cmap="coolwarm", vmin=-reach, vmax=reach)
    axes.invert_yaxis()
