"""Generated material for a notebook that is given no source."""

from pathlib import Path

from vidkit.errors import OptionError
from vidkit.files import whole
from vidkit.jobs.job import Job
from vidkit.testing import demo_features, numbered_video


def demo_source(job_name: str, folder: Path) -> Path:
    """A source for that job in `folder`, written unless it is already there."""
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


def demo_job(job: Job, folder: Path) -> Job:
    """The job, with the names of the demo's labels unless it has others."""
    if job.name == "features" and dict(job)["vocabulary"] is None:
        return job.model_copy(update={"vocabulary": folder / "vocabulary.csv"})
    return job


def _scene(folder: Path) -> Path:
    from vidkit.demo import demo_video

    path = folder / "demo.mp4"
    return path if path.exists() else demo_video(folder)


def _mixed_bag(folder: Path) -> Path:
    """A sound video, and one for each of several things that an audit finds."""
    if not folder.exists():
        with whole(folder) as made:
            made.mkdir()
            numbered_video(made / "sound.mp4")
            slowing = [frame / 30 + max(0, frame - 60) / 10 for frame in range(120)]
            numbered_video(made / "variable-rate.mp4", seconds=slowing)
            numbered_video(made / "raw-stream.h264")
            for name, muxing in [("cut-off", {"movflags": "faststart"}), ("unfinished", {})]:
                path = numbered_video(made / f"{name}.mp4", container_options=muxing)
                path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    return folder
