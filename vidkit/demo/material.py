"""What a notebook works on when it is given no source."""

from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from vidkit.demo.features import demo_features
from vidkit.files import BATCH_FOLDER, whole

Material = Literal["scene", "edit", "faulty_videos", "features"]

#: Within an output folder: the material, and the output folder of runs on it.
DEMO, DEMO_RESULTS = "demo", "demo/results"


def demo_source(material: Material, output_dir: Path) -> Path:
    """A source within `output_dir`, written unless it is already there."""
    folder = output_dir / DEMO
    if not folder.exists():  # Marked as vidkit's own, so that a search for sources passes it over.
        (folder / BATCH_FOLDER).mkdir(parents=True, exist_ok=True)
    if material == "features":
        return next(folder.glob("*.pkl"), None) or demo_features(folder)
    if material == "edit":
        return _edit(folder / "edit.mp4")
    return _faulty_videos(folder / "videos") if material == "faulty_videos" else _scene(folder)


def _scene(folder: Path) -> Path:
    from vidkit.demo.scene import demo_video

    path = folder / "demo.mp4"
    return path if path.exists() else demo_video(folder)


def _edit(path: Path) -> Path:
    """Four shots: a cut at frame 45, a dissolve in 90 to 109, a flash at 130 and a fade at 165."""
    from vidkit.demo import scene
    from vidkit.demo.numbered import write_video

    street = scene.backdrop(np.random.default_rng(0))

    def view(frame: int, shot: int) -> NDArray[np.float32]:
        left, top, step = [(0, 0, 2), (40, 130, 1), (320, 20, 1), (0, 0, 2)][shot]
        pixels = scene.draw(street, scene.walker(40 + 2.5 * frame, ground=262))
        return pixels[top::step, left::step][:180, :320].astype(np.float32)

    def edited(frame: int) -> NDArray[np.uint8]:
        pixels = view(frame, sum(frame >= start for start in (45, 110, 165)))
        if 90 <= frame < 110:
            pixels += (view(frame, 2) - pixels) * (frame - 89) / 21
        gain = 1.8 if frame == 130 else min(1, abs(frame - 165) / 10)
        return np.asarray((pixels * gain).clip(0, 255), np.uint8)

    if not path.exists():
        with whole(path) as made:
            write_video(made, map(edited, range(210)), options={"preset": "veryfast"})
    return path


def _faulty_videos(folder: Path) -> Path:
    """A sound video, and one for each of several things that an audit finds."""
    from vidkit.demo import scene
    from vidkit.demo.numbered import write_video

    if not folder.exists():
        backdrop = scene.backdrop(np.random.default_rng(0))
        walkers = (scene.walker(20 + 5 * frame, ground=262) for frame in range(120))
        frames = [scene.draw(backdrop, each)[::2, ::2].copy() for each in walkers]
        write = partial(write_video, frames=frames, options={"g": "30", "preset": "veryfast"})
        with whole(folder) as made:
            made.mkdir()
            write(made / "sound.mp4", frames=frames[::-1])  # So that it is no copy of the rest.
            slowing = [frame / 30 + max(0, frame - 60) / 10 for frame in range(120)]
            write(made / "variable-rate.mp4", seconds=slowing)
            write(made / "raw-stream.h264")
            for name, muxing in [("cut-off", {"movflags": "faststart"}), ("unfinished", {})]:
                path = write(made / f"{name}.mp4", container_options=muxing)
                path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    return folder
