"""Choosing a loader and gathering its records."""

from pathlib import Path
from typing import Any, cast

from vidkit.components import FeatureLoader
from vidkit.errors import OptionError, SourceError
from vidkit.files import Source, existing_path
from vidkit.jobs.features.result import Features
from vidkit.jobs.features.vocabulary import read_vocabulary
from vidkit.jobs.job import Job, LoaderField, Progress
from vidkit.records import FeatureRecord
from vidkit.registry import feature_loader, installed, resolve


class FeaturesJob(Job):
    """Convert feature files to padded arrays, masks, lengths and labels in .npz files."""

    name = "features"
    output_suffix = ".npz"

    loader: LoaderField | None = None
    """The reader of the files. By default it is chosen by their content."""
    vocabulary: Path | None = None
    """A file that names the labels, such as YouTube-8M's vocabulary.csv."""

    def run(
        self, source: Source, *, key: str | None = None, progress: Progress | None = None
    ) -> Features:
        path = existing_path(source)
        names = {} if self.vocabulary is None else read_vocabulary(self.vocabulary)
        return _load(path, self.loader, names, progress)

    def write(
        self,
        source: Source,
        output: Path,
        *,
        key: str | None = None,
        progress: Progress | None = None,
    ) -> dict[str, Any]:
        features = self.run(source, key=key, progress=progress)
        features.save(output, progress=progress)
        return features.facts()


def load_features(
    path: Source, loader: FeatureLoader | str | None = None, *, vocabulary: Source | None = None
) -> Features:
    """Load a file of one record, a shard, or a folder of such files. A pickle never runs code.

    Without a `loader`, the content chooses one. `vocabulary` is a file that names the labels.
    """
    source = existing_path(path)
    names = {} if vocabulary is None else read_vocabulary(vocabulary)
    return _load(source, None if loader is None else resolve(FeatureLoader, loader), names, None)


def _load(
    source: Path, named: FeatureLoader | None, names: dict[int, str], progress: Progress | None
) -> Features:
    folder = source.is_dir()
    files = _files_in(source, named) if folder else [source]
    chosen = named or _choose_loader(files[0])
    records: list[FeatureRecord] = []
    for done, file in enumerate(files, 1):
        for position, record in enumerate(chosen.load(file)):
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


def feature_suffixes() -> frozenset[str]:
    """The endings of the files that some installed loader takes from a folder."""
    return frozenset(suffix for loader in _loaders() for suffix in loader.suffixes)


def _loaders() -> list[type[FeatureLoader]]:
    usable = [each for each in installed().of_kind(FeatureLoader) if not each.unavailable()]
    return [cast(type[FeatureLoader], each.component) for each in usable]


def _choose_loader(path: Path) -> FeatureLoader:
    names = [loader.name for loader in _loaders() if loader.claims(path)]
    if len(names) > 1:
        raise OptionError(
            f"{path.name} suits the loaders {' and '.join(names)}. Name one with loader=.",
            option="loader",
        )
    return feature_loader(names[0] if names else "youtube8m")


def _files_in(folder: Path, loader: FeatureLoader | None) -> list[Path]:
    from natsort import natsorted

    suffixes = tuple(sorted((loader and loader.suffixes) or feature_suffixes()))
    files = [
        file
        for file in folder.rglob("[!.]*")
        if file.name.lower().endswith(suffixes) and file.is_file()
    ]
    if not files:
        raise SourceError(f"{folder} holds no feature files ({', '.join(suffixes)}).")
    return natsorted(files)
