"""`Burst`, the place of a source that is some of the photos in a local folder."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO, ClassVar

from vidkit.sources.places.base import LocalFile, Place, SourceState, state_from


@dataclass(frozen=True, slots=True, repr=False)
class Burst(Place):
    """Photos that a camera took together, as one source.

    It has its first photo's name and address, which stay the same as the folder gains photos.
    """

    directory: LocalFile
    #: The photos' file names, in order.
    names: tuple[str, ...]
    #: The first photo's EXIF time; `None` for the photos of a folder that have no times.
    start: datetime | None = None
    #: The same camera's bursts before and after this one, nearest in time first.
    nearby: tuple["Burst", ...] = field(default=(), hash=False)

    decoder: ClassVar[Any] = "images"

    @property
    def address(self) -> str:
        return self._first().address

    @property
    def parts(self) -> tuple[str, ...]:
        return self._first().parts

    def photos(self) -> tuple[Path, ...]:
        return tuple(Path(self.directory.address, name) for name in self.names)

    def neighbours(self) -> tuple[Place, ...]:
        return self.nearby

    def open(self) -> BinaryIO:
        return self._first().open()

    def local_path(self) -> Path:
        return self._first().local_path()

    def look(self) -> SourceState:
        """The stamp covers the neighbours too, as a result may depend on them."""
        own = {name: self.directory.child(name).look() for name in self.names}
        nearby = [each.state().stamp for each in self.nearby]
        return state_from(sum(each.size_bytes for each in own.values()), (own, nearby))

    def _first(self) -> Place:
        return self.directory.child(self.names[0])
