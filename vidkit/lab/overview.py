"""Records from many feature files, gathered to be looked at together."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import cast

from vidkit.errors import SourceError, VidkitError
from vidkit.host.results import Shown
from vidkit.jobs.features import Features, FeaturesJob
from vidkit.lab.settings import Settings
from vidkit.sources.entry import Entry

# A YouTube-8M record holds about 250 kB.
_MOST_RECORDS = 1000


def gather_records(
    job: FeaturesJob, entries: Sequence[Entry], check: Callable[[], None] = lambda: None
) -> Features:
    """The records of the first files, up to about a thousand. Its name says what was left out."""
    loaded: list[Features] = []
    errors: list[VidkitError] = []
    count = 0
    for entry in entries[:_MOST_RECORDS]:
        check()
        try:
            features = job.run(entry)
            if loaded and features.records[0].layout != loaded[0].records[0].layout:
                raise SourceError(f"{entry.key} has other widths than {loaded[0].name}.")
        except VidkitError as error:
            errors.append(error)
            continue
        loaded.append(features)
        if (count := count + len(features)) >= _MOST_RECORDS:
            break
    if not loaded:
        raise errors[0]
    if len(entries) == 1:
        return loaded[0]
    name = f"{len(loaded):,} of {len(entries):,} files"
    name += f" ({len(errors):,} left out, first: {errors[0]})" if errors else ""
    records = tuple(record for each in loaded for record in each.records)
    return replace(loaded[0], records=records, name=name, single=False)


def views(settings: Settings, result: Shown) -> list[Features]:
    """What a run's result leaves to be shown: a batch's records together, and the first alone."""
    if isinstance(result, Features):
        return [result[0]] if len(result) > 1 else []
    records = gather_records(cast(FeaturesJob, settings.job), settings.entries())
    return [records, records[0]]
