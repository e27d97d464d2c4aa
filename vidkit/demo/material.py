"""Generated material for a notebook that is given no source."""

from functools import partial
from pathlib import Path

import numpy as np

from vidkit.errors import OptionError
from vidkit.files import whole
from vidkit.host.job import Job
from vidkit.testing import demo_features, write_video

_FOLDER = "demo"


def demo_source(job_name: str, output_dir: Path) -> Path:
    """A source for that job within `output_dir`, written unless it is already there."""
    folder = output_dir / _FOLDER
    try:
        if job_name == "features":
            return next(folder.glob("*.pkl"), None) or demo_features(folder)
        if job_name == "audit":
            return _mixed_bag(folder / "videos")
        return _scene(folder)
    except OSError as error:
        raise OptionError(
            f"The demo cannot be written in {folder}: {error.strerror}. Name another output_dir.",
            option="output_dir",
        ) from error


def demo_job(job: Job, output_dir: Path) -> Job:
    """The job, with the names of the demo's labels unless it has others."""
    if job.name == "features" and dict(job)["vocabulary"] is None:
        return job.model_copy(update={"vocabulary": output_dir / _FOLDER / "vocabulary.csv"})
    return job


def _scene(folder: Path) -> Path:
    from vidkit.demo.scene import demo_video

    path = folder / "demo.mp4"
    return path if path.exists() else demo_video(folder)


def _mixed_bag(folder: Path) -> Path:
    """A sound video, and one for each of several things that an audit finds."""
    from vidkit.demo import street

    if not folder.exists():
        backdrop = street.backdrop(np.random.default_rng(0))
        walkers = (street.walker(20 + 5 * frame, ground=262) for frame in range(120))
        frames = [street.draw(backdrop, each)[::2, ::2].copy() for each in walkers]
        write = partial(write_video, frames=frames, options={"g": "30", "preset": "veryfast"})
        with whole(folder) as made:
            made.mkdir()
            write(made / "sound.mp4")
            slowing = [frame / 30 + max(0, frame - 60) / 10 for frame in range(120)]
            write(made / "variable-rate.mp4", seconds=slowing)
            write(made / "raw-stream.h264")
            for name, muxing in [("cut-off", {"movflags": "faststart"}), ("unfinished", {})]:
                path = write(made / f"{name}.mp4", container_options=muxing)
                path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    return folder
