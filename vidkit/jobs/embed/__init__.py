"""The embed job: from a video to a pretrained model's features over time."""

from vidkit.host.hookspecs import hookimpl
from vidkit.jobs.embed.job import EmbedJob, embed
from vidkit.jobs.embed.result import Embeddings

__all__ = ["EmbedJob", "Embeddings", "embed"]


@hookimpl
def vidkit_jobs() -> list[type[EmbedJob]]:
    return [EmbedJob]
