"""The embed job: from a video to a pretrained model's features over time."""

from vidkit.host.hookspecs import hookimpl
from vidkit.jobs.embed.job import EmbedJob


@hookimpl
def vidkit_jobs() -> list[type[EmbedJob]]:
    return [EmbedJob]


@hookimpl
def vidkit_panel(job_name: str) -> type:
    from vidkit.jobs.embed.panel import EmbedPanel

    return EmbedPanel
