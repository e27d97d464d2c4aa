"""Files behind a URL: read in blocks, tried again when that fails, and never cut short."""

import os
import posixpath
import time
from abc import abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, BinaryIO, TypeVar, cast

from vidkit.errors import SourceError, UnavailableError, VidkitError
from vidkit.sources.places.base import MissingError, Place, State, Window, stamped
from vidkit.sources.places.urls import (
    query_mark,
    scrubbed,
    secrets_in,
    split_query,
    without_secrets,
)
from vidkit.sources.suffixes import FILE_SUFFIXES

T = TypeVar("T")

PAUSES_SECONDS = (0.1, 0.4, 1.5)
BLOCK_BYTES = 2**16
_MOST_BLOCKS_AHEAD, _MOST_BLOCKS_KEPT = 128, 512
# What file systems call the facts that change with a file's content.
_VERSION_FACTS = {
    "etag", "md5hash", "crc32c", "generation", "versionid", "blob_id", "sha", "mtime", "modify",
    "lastmodified", "last_modified", "updated", "created",
}  # fmt: skip

# A decoder opens a source several times, and reads its header each time.
_blocks: OrderedDict[tuple[str, State, int], bytes] = OrderedDict()
# A forked child must not finalize its parent's clients: that would take their sockets out of the
# parent's event loop.
_filesystems: dict[int, Any] = {}


class Remote(Place):
    __slots__ = ("url",)

    def __init__(self, url: str) -> None:
        self.url = url

    @property
    def address(self) -> str:
        return f"{without_secrets(self.url)}{query_mark(self.url)}"

    @property
    def parts(self) -> tuple[str, ...]:
        scheme, _, rest = without_secrets(self.url).rpartition("://")
        return (f"{scheme}:", *filter(None, rest.split("/")))

    @property
    def has_secrets(self) -> bool:
        return bool(secrets_in(self.url))

    def parent(self) -> Place:
        return self._joined("..")

    def child(self, relative: str) -> Place:
        return self._joined(relative)

    def _joined(self, relative: str) -> Place:
        url, query = split_query(self.url)
        start, mark, rest = url.rpartition("://")
        host, _, path = rest.partition("/")
        path = posixpath.normpath(f"/{f'{path}/{relative}'.lstrip('/')}")
        return type(self)(f"{start}{mark}{host}{path}{query}")

    @abstractmethod
    def _chunks(self, state: State, start: int, stop: int) -> Iterator[bytes]:
        """One try at those bytes, of the file as it was in that state."""

    def retried(self, attempt: Callable[[], T], progress: Callable[[], int] = int) -> T:
        """The result of `attempt`. Only failures in a row without `progress` count."""
        failures, reached = 0, progress()
        while True:
            try:
                return attempt()
            except VidkitError:
                raise
            except FileNotFoundError:
                raise MissingError(f"{self} does not exist.") from None
            except Exception as error:
                if progress() > reached:
                    failures, reached = 0, progress()
                if isinstance(error, PermissionError) or failures == len(PAUSES_SECONDS):
                    tries = f" in {failures + 1} tries" if failures else ""
                    # The library's own error would show the whole URL.
                    raise SourceError(
                        f"{self} cannot be read{tries}: {self._cause(error)}."
                    ) from None
            time.sleep(PAUSES_SECONDS[failures])
            failures += 1

    def _cause(self, error: BaseException) -> str:
        return scrubbed(str(error), self.url).rstrip(".") or type(error).__name__

    def changed(self) -> SourceError:
        return SourceError(f"{self} has changed since it was opened. Open it again.")

    def open(self) -> BinaryIO:
        return self._open_blocks(self.look())

    def _open_blocks(self, state: State) -> BinaryIO:
        address = self.address
        run = range(0)  # The blocks that were fetched one after the other.

        def read_at(position: int, count: int) -> bytes:
            nonlocal run
            first, skip = divmod(position, BLOCK_BYTES)
            if (data := _blocks.get((address, state, first))) is None:
                # Reading on earns larger requests, so that little is fetched in vain.
                begun = run.start if first == run.stop else first
                needed = -(-(skip + count) // BLOCK_BYTES)
                run = range(
                    begun, first + max(needed, min((first - begun) // 3, _MOST_BLOCKS_AHEAD))
                )
                stop = min(run.stop * BLOCK_BYTES, state.size_bytes)
                data = self._fetch(state, first * BLOCK_BYTES, stop)
                for number, at in enumerate(range(0, len(data), BLOCK_BYTES), first):
                    keep_block(address, state, number, data[at : at + BLOCK_BYTES])
            return data[skip : skip + count]

        return cast(BinaryIO, Window(address, state.size_bytes, read_at))

    def _fetch(self, state: State, start: int, stop: int) -> bytes:
        data = bytearray()

        def attempt() -> None:
            if start + len(data) < stop:
                for chunk in self._chunks(state, start + len(data), stop):
                    data.extend(chunk)
            if start + len(data) < stop:
                raise ConnectionError("the connection ended early")

        self.retried(attempt, data.__len__)
        return bytes(data[: stop - start])

    def filesystem(self) -> tuple[Any, str]:
        """fsspec's file system for this process, and the path within it."""
        from fsspec.core import url_to_fs

        try:
            system, path = url_to_fs(self.url)
        except ImportError as error:
            raise UnavailableError(f"{self} needs another package. {error}") from None
        except ValueError as error:
            raise SourceError(
                f"{self} cannot be read: {self._cause(error)}. Give a file, or a URL of fsspec's."
            ) from None
        _filesystems[id(system)] = system
        return system, path


def keep_block(address: str, state: State, number: int, data: bytes) -> None:
    _blocks[address, state, number] = data
    with suppress(KeyError):  # Another thread was first.
        while len(_blocks) > _MOST_BLOCKS_KEPT:
            _blocks.popitem(last=False)


class StoredFile(Remote):
    """A file in any of fsspec's file systems."""

    __slots__ = ()

    def folder(self) -> Place | None:
        if self.name.lower().endswith(FILE_SUFFIXES):
            return None
        try:
            return self if self._ask("info")["type"] == "directory" else None
        except MissingError:
            return None

    def children(self) -> dict[str, bool]:
        own = self.filesystem()[1].strip("/")
        return {
            each["name"].rstrip("/").rpartition("/")[2]: each["type"] == "directory"
            for each in self._ask("ls", detail=True)
            if each["name"].strip("/") != own  # The empty object that marks a folder.
        }

    def _ask(self, method: str, **options: Any) -> Any:
        def attempt() -> Any:
            system, path = self.filesystem()
            system.invalidate_cache(path)
            return getattr(system, method)(path, **options)

        return self.retried(attempt)

    def look(self) -> State:
        facts = self._ask("info")
        if facts["type"] == "directory":
            raise SourceError(f"{self} is a folder. Name a file in it.")
        return _state_of(facts)

    def _chunks(self, state: State, start: int, stop: int) -> Iterator[bytes]:
        system, path = self.filesystem()
        system.invalidate_cache(path)  # A listing states the same facts in other words.
        with system.open(path, "rb", cache_type="none") as file:
            if _state_of(getattr(file, "details", None) or system.info(path)) != state:
                raise self.changed()
            file.seek(start, os.SEEK_SET)
            yield file.read(stop - start)


def _state_of(facts: dict[str, Any]) -> State:
    marks = sorted(
        str(each) for name, each in facts.items() if name.lower() in _VERSION_FACTS and each
    )
    return stamped(int(facts["size"]), marks)
