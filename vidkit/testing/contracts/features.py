"""The feature loader's contract: the same valid records each time, or a clear error."""

from contextlib import suppress
from pathlib import Path
from typing import cast

import numpy as np

from vidkit.errors import VidkitError
from vidkit.files import Source
from vidkit.host.components import FeatureLoader
from vidkit.host.records import FeatureRecord
from vidkit.sources.entry import as_entry
from vidkit.testing.contracts.common import (
    declared,
    must_work,
    pickled,
    refuses_junk,
    require,
    scratch_folder,
)


def check_feature_loader(loader: FeatureLoader | str, source: Source) -> None:
    """Check a loader on a small valid file of its format, and on spoilt copies of that."""
    loader = declared(FeatureLoader, loader)
    path = as_entry(source).local_path()
    with must_work(f"The loader must read {path.name}."):
        require(isinstance(loader.claims(path), bool), "claims must return True or False.")
        records = list(loader.load(path))
        require(
            records and all(isinstance(record, FeatureRecord) for record in records),
            "load must yield vidkit.FeatureRecord objects, at least one.",
        )
        require(
            len({record.layout for record in records}) == 1,
            "A file's records must agree in their streams, widths, max_len and num_classes.",
        )
        again = list(loader.load(path))
        require(
            len(again) == len(records) and all(map(_same, records, again)),
            "Loading a file twice gave different records.",
        )
    with must_work("A record must pickle, to reach a DataLoader's workers."):
        copy = cast(FeatureRecord, pickled(records[0]))
        require(_same(records[0], copy), "A pickled record differs from the original.")
    refuses_junk(lambda junk: list(loader.load(junk)), path.suffix)
    _check_cut_copies(loader, path)


def _same(first: FeatureRecord, second: FeatureRecord) -> bool:
    return (first.id, first.label_ids, first.layout) == (
        second.id,
        second.label_ids,
        second.layout,
    ) and all(
        np.array_equal(first.data(stream), second.data(stream), equal_nan=True)
        for stream in first.streams
    )


def _check_cut_copies(loader: FeatureLoader, path: Path) -> None:
    content = path.read_bytes()
    with scratch_folder() as folder:
        cut = folder / path.name
        for size in (0, 1, len(content) // 3, len(content) - 1):
            cut.write_bytes(content[:size])
            with must_work("claims sees every file that is loaded, and must never raise."):
                loader.claims(cut)
            rule = f"A file cut to {size} bytes must give records or a VidkitError."
            with must_work(rule), suppress(VidkitError):
                for record in loader.load(cut):
                    for stream in record.streams:
                        record.data(stream)
