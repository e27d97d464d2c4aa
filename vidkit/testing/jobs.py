"""The job's contract: a result that saves, shows and describes itself, or a clear error."""

import json

from PIL.Image import Image

from vidkit.demo.features import demo_features
from vidkit.demo.numbered import numbered_video
from vidkit.files import Source
from vidkit.host.flags import flags_of
from vidkit.host.job import Job
from vidkit.runner.run import Runner
from vidkit.runner.work import result_of
from vidkit.sources.entry import Entry, as_entry
from vidkit.testing.checks import (
    declared,
    must_work,
    refuses_junk,
    require,
    scratch_folder,
)

_TAKEN = {
    *Runner.model_fields,
    "source",
    "output_dir",
    "out",
    "root",
    "layout",
    "columns",
    "timeout",
    "quiet",
}


def check_job(job: Job | str, source: Source | None = None) -> None:
    """Check a job on a small `source` (default: a generated video or feature file)."""
    job = declared(Job, job)
    taken = _TAKEN.intersection(flag.setting for flag in flags_of(type(job)))
    require(not taken, f"Every job's command has the options {sorted(taken)}. Rename yours.")
    with scratch_folder() as folder, must_work("The job must run, and save its result in a batch."):
        if source is None:
            video = job.reads == "video"
            source = (
                numbered_video(folder / "numbered.mp4", 150) if video else demo_features(folder)
            )
        entry = as_entry(source)
        result = result_of(job, entry, lambda done, total: None)
        require(isinstance(result.summary(), str), "summary must return text.")
        require(isinstance(result.picture(), Image | None), "picture must return a PIL image.")
        json.dumps(result.facts())
        Runner(progress=False).batch(job, [entry], folder / "out").raise_if_failed()
    if not job.report_is_result:
        refuses_junk(lambda junk: job.run(Entry(junk)), "." + entry.name.rpartition(".")[2])
