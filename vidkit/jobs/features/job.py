"""Choosing a loader and gathering its records."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from vidkit.errors import PluginError, SourceError, VidkitError
from vidkit.files import Source
from vidkit.host.components import FeatureLoader, Progress
from vidkit.host.job import Job
from vidkit.host.records import FeatureRecord
from vidkit.host.registry import claimant, claimants, feature_loader
from vidkit.host.results import open_npz
from vidkit.jobs.features.result import FORMAT_VERSION, Features
from vidkit.jobs.features.vocabulary import read_vocabulary
from vidkit.lists.find import find_sources
from vidkit.sources.entry import Entry, Readable, as_entry
from vidkit.sources.places.archives import is_archive
from vidkit.sources.places.copies import holding

# A YouTube-8M record holds about 250 kB.
_MOST_GATHERED = 1000


class FeaturesJob(Job):
    """Convert feature files to padded arrays, masks, lengths and labels in .npz files."""

    name = "features"
    output_suffix = ".npz"
    reads = "features"

    loader: FeatureLoader | None = None
    """The reader of the files. By default it is chosen by their content."""
    vocabulary: Path | None = None
    """A file that names the labels, such as YouTube-8M's vocabulary.csv."""

    def run(self, source: Entry, *, progress: Progress | None = None) -> Features:
        if not source.stretch.is_whole:
            raise SourceError(
                f"The stretch {source.stretch} was asked of {source.name}, but feature files have "
                "no clock and are loaded whole. Leave the stretch out."
            )
        names = {} if self.vocabulary is None else read_vocabulary(self.vocabulary)
        with holding():
            return _load(source, self.loader, names, progress)

    @classmethod
    def load(cls, path: Path) -> Features | None:
        with open_npz(path, "loader", FORMAT_VERSION) as saved:
            return None if saved is None else _load(Entry(path), feature_loader("numpy"), {}, None)

    def trials(self) -> dict[str, Callable[[], object]]:
        return {"vocabulary": partial(read_vocabulary, self.vocabulary)} if self.vocabulary else {}

    def gather(
        self, entries: Sequence[Entry], check: Callable[[], None] = lambda: None
    ) -> Features:
        """The first files' records, up to about a thousand. Its name says what was left out."""
        loaded: list[Features] = []
        errors: list[VidkitError] = []
        count = 0
        for entry in entries[:_MOST_GATHERED]:
            check()
            try:
                features = self.run(entry)
                if loaded and features.records[0].layout != loaded[0].records[0].layout:
                    raise SourceError(f"{entry.key} has other widths than {loaded[0].name}.")
            except VidkitError as error:
                errors.append(error)
                continue
            loaded.append(features)
            if (count := count + len(features)) >= _MOST_GATHERED:
                break
        if not loaded:
            raise errors[0]
        if len(entries) == 1:
            return loaded[0]
        name = f"{len(loaded):,} of {len(entries):,} files"
        name += f" ({len(errors):,} left out, first: {errors[0]})" if errors else ""
        records = tuple(record for each in loaded for record in each.records)
        return replace(loaded[0], records=records, name=name, single=False)


def load_features(
    path: Readable, loader: FeatureLoader | str | None = None, *, vocabulary: Source | None = None
) -> Features:
    """Load precomputed features as padded arrays. A pickle never runs code.

    Args:
        path: A file of one record, a shard, or a folder of such files.
        loader: A feature loader or its name. By default, the content chooses one.
        vocabulary: A file that names the labels, such as YouTube-8M's `vocabulary.csv`.

    Example:
        >>> vidkit.load_features("features.pkl")[0]["rgb_data"].shape
        (512, 1024)
    """
    return FeaturesJob(loader=loader, vocabulary=vocabulary).run(as_entry(path))


def loader_for(files: Sequence[Entry]) -> str:
    """The name of the loader that claims the first of these files that any claims."""
    claimed = (claimant(FeatureLoader, each.local_path()) for each in files)
    return next(filter(None, claimed), "youtube8m")


def _records_in(file: Entry, loader: FeatureLoader) -> Iterator[FeatureRecord]:
    """A file's records. One that is another loader's is not called damaged."""
    try:
        yield from loader.load(file.local_path())
    except SourceError as error:
        suited = claimants(FeatureLoader, file.local_path())
        if not suited or loader.name in suited:
            raise
        if not loader.suffixes or file.name.lower().endswith(loader.suffixes):
            hint = f"If it is not for the loader {loader.name!r}, choose {suited[0]!r}."
            raise SourceError(f"{error} {hint}") from error
        message = f"{file.name} is not read by the loader {loader.name!r}. Choose {suited[0]!r}."
        raise SourceError(message) from error


def _load(
    source: Entry, named: FeatureLoader | None, names: dict[int, str], progress: Progress | None
) -> Features:
    folder = source.place.folder() or is_archive(source.place)
    files = find_sources(source.place, kind="features") if folder else [source]
    chosen = named or feature_loader(loader_for(files[:1]))
    records: list[FeatureRecord] = []
    for done, file in enumerate(files, 1):
        for position, record in enumerate(_records_in(file, chosen)):
            if not isinstance(record, FeatureRecord):
                raise PluginError(f"The loader {chosen.name!r} must yield vidkit.FeatureRecord.")
            if records and record.layout != records[0].layout:
                raise SourceError(
                    f"{file.name}, record {position}: its widths, max_len and num_classes are "
                    f"{record.layout}, but the first record's are {records[0].layout}."
                )
            records.append(record)
        if progress:
            progress(done, len(files))
    if not records:
        raise SourceError(f"{source.name} holds no records.")
    single = len(records) == 1 and records[0].alone and not folder
    return Features(tuple(records), source.name, chosen, names, single)
