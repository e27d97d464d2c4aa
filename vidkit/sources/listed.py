"""Output folders that are themselves lists of sources, as the job that wrote them declares."""

import os
import warnings
from typing import cast

from vidkit.errors import VidkitError, VidkitWarning
from vidkit.host.job import Job, Listing
from vidkit.host.registry import installed
from vidkit.sources.entry import Entry
from vidkit.sources.places.urls import is_url


def listing_of(source: object) -> Listing | None:
    if isinstance(source, Entry) or not isinstance(source, str | os.PathLike):
        return None
    location = os.fspath(source)
    if not is_url(location) and not os.path.isdir(location := os.path.expanduser(location)):  # noqa: PTH111, PTH112
        return None
    for each in installed().of_kind(Job):
        try:
            if (listing := cast(type[Job], each.component).listed_in(location)) is not None:
                return listing
        except VidkitError:
            raise
        except Exception as error:
            owner = f"The job {each.component.name!r} of {each.package}"
            message = f"{owner} failed to check a source and was passed over: {error!r}"
            warnings.warn(message, VidkitWarning, stacklevel=2)
    return None
