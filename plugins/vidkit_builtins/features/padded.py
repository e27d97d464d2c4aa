"""What the built-in loaders share: their options, and the handling of long records."""

import warnings
from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

import vidkit
from vidkit.errors import SourceError, VidkitWarning
from vidkit_builtins.features.fields import Fields


class PaddedLoader(vidkit.FeatureLoader):
    max_len: int = Field(512, ge=1, le=65_536)
    """The number of rows that every record is padded to."""
    overflow: Literal["truncate", "subsample", "error"] = "truncate"
    """With more rows than max_len: keep the first and warn, keep evenly spaced ones, or refuse."""
    labels: Literal["optional", "required", "ignored"] = "optional"
    """Read labels where a record has them, refuse a record without, or never read them."""
    any_width: bool = False
    """Take rows of any width, as other extractors write them."""

    @abstractmethod
    def _read(self, path: Path) -> Iterator[tuple[Fields, vidkit.FeatureRecord]]:
        """Each stored record, with what `_record` made of it."""

    def load(self, path: Path) -> Iterator[vidkit.FeatureRecord]:
        path, warned = Path(path), False
        try:
            if not path.stat().st_size:
                raise SourceError(f"{path.name} is empty. Fetch it again.")
            for fields, record in self._read(path):
                warned = check_length(fields.where, record, self.overflow, warned)
                yield record
        except OSError as error:
            raise SourceError(f"{path} cannot be read: {error.strerror}.") from error

    def _wants_labels(self, fields: Fields, field: str) -> bool:
        return self.labels == "required" or (self.labels == "optional" and fields.has(field))

    def _record(self, fields: Fields, **content: Any) -> vidkit.FeatureRecord:
        return vidkit.FeatureRecord(
            max_len=self.max_len,
            subsample=self.overflow == "subsample",
            alone=fields.position is None,
            **content,
        )


def check_length(where: str, record: vidkit.FeatureRecord, overflow: str, warned: bool) -> bool:
    """Refuse or warn of a long record, once a file. Returns whether it has warned."""
    name, rows = max(record.streams.items(), key=lambda stream: stream[1].shape[0])
    if rows.shape[0] <= record.max_len or overflow == "subsample" or warned:
        return warned
    problem = f"{where}: {name} has {rows.shape[0]} rows and max_len is {record.max_len}"
    remedy = 'Raise max_len, or set overflow="subsample".'
    if overflow == "error":
        raise SourceError(f"{problem}. {remedy}")
    message = f"{problem}; longer records keep their first {record.max_len}. {remedy}"
    warnings.warn(message, VidkitWarning, stacklevel=3)
    return True
