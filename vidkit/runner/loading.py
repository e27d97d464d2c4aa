"""Loading a saved result, through the job that it is from."""

from itertools import islice
from pathlib import Path
from typing import Any

from vidkit.errors import SourceError, VidkitError
from vidkit.files import Source, existing_path
from vidkit.host.job import Job
from vidkit.host.registry import installed
from vidkit.runner.manifest import Manifest, job_in


def load_result(path: Source) -> Any:
    """Open a saved result, whichever job or release wrote it.

    Args:
        path: One output, such as `clips/a.mp4.npz` or `motion/a.mp4.motion`, or a pack or an audit.

    Returns:
        That job's `Result`. What an older release did not store is `None`.

    Example:
        >>> saved = vidkit.sample_clips("video.mp4").save("clips.npz")
        >>> vidkit.load_result(saved).data.shape
        (1, 3, 16, 112, 112)
    """
    path = existing_path(path)
    errors = []
    for job in _candidates(path):
        try:
            if (result := job.load(path)) is not None:
                return result
        except Exception as error:  # The file may be another job's.
            errors.append((job, error))
    for job, cause in errors:
        if isinstance(cause, VidkitError):
            raise cause
        what = f"{type(cause).__name__}: {cause}"
        message = f"{path} does not load as a result of {job.name} ({what}). Make it again."
        raise SourceError(message) from cause
    if path.is_dir() and job_in(path):
        outputs = (each.output for each in Manifest(path).records().values() if each.output)
        example = "".join(f", such as {path / name}" for name in islice(outputs, 1))
        raise SourceError(f"{path} is a batch's folder. Give one of its outputs{example}.")
    raise SourceError(
        f"{path} is not a result that an installed job loads. It may be damaged, or its job may "
        "be missing or define no load."
    )


def _candidates(path: Path) -> list[type[Job]]:
    """The job that a manifest names, the built-in ones, which go by content, then any by name."""
    recorded = next(filter(None, map(job_in, path.parents)), None)
    ranked = []
    for each in installed().of_kind(Job):
        job = each.component
        named = path.name.endswith(job.output_suffix) or path.name in job.report_files
        if named or each.is_built_in:
            ranked.append(((not (named and job.name == recorded), not each.is_built_in), job))
    return [job for _, job in sorted(ranked, key=lambda each: each[0])]
