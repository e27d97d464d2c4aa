"""Files behind a URL: what all have in common, and those in fsspec's file systems.

They are read in cached blocks. A failed request is retried, and never passes for a short file.
"""

import hashlib
import os
import posixpath
import re
import time
from abc import abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, TypeVar, cast

from vidkit.errors import SourceError, UnavailableError, VidkitError
from vidkit.files import whole
from vidkit.sources.places.base import (
    MissingError,
    Place,
    RangeFile,
    SourceState,
    open_copy,
    state_from,
)
from vidkit.sources.places.copies import copy_of
from vidkit.sources.places.urls import (
    redacted,
    secrets_in,
    split_cache,
    split_query,
    without_secrets,
)
from vidkit.sources.suffixes import FILE_SUFFIXES

T = TypeVar("T")
#: Requests a byte range once, and raises `changed()` if the file is not the one that was opened.
Chunks = Callable[[int, int], Iterator[bytes]]

PAUSES_SECONDS = (0.1, 0.4, 1.5)
BLOCK_BYTES = 2**14
_MOST_BLOCKS_AHEAD, _MOST_BLOCKS_KEPT = 512, 2048
# The keys of fsspec's `info` that change with a file's content, across file systems.
_VERSION_KEY = re.compile(
    "etag|md5hash|crc32c|generation|versionid|blob_id|sha|mtime|updated|created|.*modif.*", re.I
)

# The block cache. A decoder opens a source several times, and reads its header each time.
_blocks: OrderedDict[tuple[str, SourceState, int], bytes] = OrderedDict()
# A forked child must not finalize its parent's clients: that would take their sockets out of the
# parent's event loop.
_filesystems: dict[int, Any] = {}


class Remote(Place):
    """A file or folder behind a URL."""

    __slots__ = ("url",)

    def __init__(self, url: str) -> None:
        self.url = url

    @property
    def address(self) -> str:
        return str(without_secrets(self.url, marked=True))

    @property
    def identity(self) -> str:
        return self.url

    @property
    def origin(self) -> str:
        """The URL without a prefix such as `simplecache::`."""
        return split_cache(self.url)[1]

    @property
    def parts(self) -> tuple[str, ...]:
        scheme, _, rest = without_secrets(self.url).rpartition("://")
        return (f"{scheme}:", *filter(None, rest.split("/")))

    @property
    def has_secrets(self) -> bool:
        return bool(secrets_in(self.url))

    @property
    def is_remote(self) -> bool:
        return True

    def parent(self) -> Place:
        return self.joined("..")

    def child(self, relative: str) -> Place:
        return self.joined(relative)

    def joined(self, relative: str, query: str = "") -> "Remote":
        """The place of a relative URL. Without a `query` of its own, it gets this one's."""
        url, shared = split_query(self.url)
        start, mark, rest = url.rpartition("://")
        host, _, path = rest.partition("/")
        path = posixpath.normpath(f"/{f'{path}/{relative}'.lstrip('/')}")
        return type(self)(f"{start}{mark}{host}{path}{query or shared}")

    @abstractmethod
    def _open(self) -> BinaryIO:
        """Open the file at its origin."""

    def retried(self, attempt: Callable[[], T], progress: Callable[[], int] = int) -> T:
        """Call `attempt` until it succeeds. Any growth of `progress()` resets the tries."""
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
                    continue
                if isinstance(error, PermissionError) or failures == len(PAUSES_SECONDS):
                    tries = f" in {failures + 1} tries" if failures else ""
                    # The library's own error would show the whole URL.
                    raise SourceError(
                        f"{self} cannot be read{tries}: {self._cause(error)}."
                    ) from None
            time.sleep(PAUSES_SECONDS[failures])
            failures += 1

    def _cause(self, error: BaseException) -> str:
        return redacted(str(error), self.url).rstrip(".") or type(error).__name__

    def changed(self) -> SourceError:
        return SourceError(f"{self} has changed since it was opened. Open it again.")

    def open(self) -> BinaryIO:
        cache = split_cache(self.url)[0]
        if cache not in ("simplecache", "filecache"):
            return self._open()
        import fsspec

        # fsspec's own caches go by name alone, and so would keep a file that has changed.
        origin, state = type(self)(self.origin), self.look()
        folders = fsspec.config.conf.get(cache, {}).get("cache_storage", "TMP")
        if folders == "TMP":
            copy = copy_of((origin, state), self.name, origin._write, shared=True)
            return open_copy(self.address, copy)
        name = hashlib.sha256(ascii((origin.address, state.stamp)).encode()).hexdigest()
        path = Path(folders[-1] if isinstance(folders, list | tuple) else folders, name)
        if not path.exists():
            with whole(path) as scratch, scratch.open("wb") as file:
                origin._write(file)
        return path.open("rb", buffering=0)

    def _open_blocks(self, state: SourceState, chunks: Chunks) -> BinaryIO:
        run = range(0)  # The blocks that were fetched one after the other.

        def read_at(position: int, count: int) -> bytes:
            nonlocal run
            first, skip = divmod(position, BLOCK_BYTES)
            if (data := _blocks.get((self.url, state, first))) is None:
                # Read ahead by a third of the sequential run, so little is fetched in vain.
                begun = run.start if first == run.stop else first
                needed = -(-(skip + count) // BLOCK_BYTES)
                run = range(
                    begun, first + max(needed, min((first - begun) // 3, _MOST_BLOCKS_AHEAD))
                )
                stop = min(run.stop * BLOCK_BYTES, state.size_bytes)
                data = self._fetch(chunks, first * BLOCK_BYTES, stop)
                for number, at in enumerate(range(0, len(data), BLOCK_BYTES), first):
                    _cache_block(self.url, state, number, data[at : at + BLOCK_BYTES])
            return data[skip : skip + count]

        return cast(BinaryIO, RangeFile(self.address, state.size_bytes, read_at))

    def _fetch(self, chunks: Chunks, start: int, stop: int) -> bytes:
        data = bytearray()

        def attempt() -> None:
            if start + len(data) < stop:
                for chunk in chunks(start + len(data), stop):
                    data.extend(chunk)
            if start + len(data) < stop:
                raise ConnectionError("the connection ended early")

        self.retried(attempt, data.__len__)
        return bytes(data[: stop - start])


def _cache_block(url: str, state: SourceState, number: int, data: bytes) -> None:
    _blocks[url, state, number] = data
    with suppress(KeyError):  # Another thread emptied it first.
        while len(_blocks) > _MOST_BLOCKS_KEPT:
            _blocks.popitem(last=False)


class StoredFile(Remote):
    """A file in any of fsspec's file systems."""

    __slots__ = ()

    def folder(self) -> Place | None:
        if self.name.lower().endswith(FILE_SUFFIXES):
            return None
        try:
            return self if self._call("info")["type"] == "directory" else None
        except MissingError:
            return None

    def children(self) -> dict[str, bool]:
        own = self._filesystem()[1].strip("/")
        return {
            each["name"].rstrip("/").rpartition("/")[2]: each["type"] == "directory"
            for each in self._call("ls", detail=True)
            if each["name"].strip("/") != own  # The empty object that versions a folder.
        }

    def _filesystem(self) -> tuple[Any, str]:
        """fsspec's file system for this process, and the path within it."""
        import fsspec

        try:
            system, path = fsspec.url_to_fs(self.origin)
        except ImportError as error:
            raise UnavailableError(f"{self} needs another package. {error}") from None
        except ValueError as error:
            raise SourceError(
                f"{self} cannot be read: {self._cause(error)}. Give a file, or a URL of fsspec's."
            ) from None
        _filesystems[id(system)] = system
        return system, path

    def _call(self, method: str, **options: Any) -> Any:
        def attempt() -> Any:
            system, path = self._filesystem()
            system.invalidate_cache(path)
            return getattr(system, method)(path, **options)

        return self.retried(attempt)

    def look(self) -> SourceState:
        info = self._call("info")
        if info["type"] == "directory":
            raise SourceError(f"{self} is a folder. Name a file in it.")
        return _state_of(info)

    def _open(self) -> BinaryIO:
        state = self.look()
        return self._open_blocks(state, partial(self._chunks, state))

    def _chunks(self, state: SourceState, start: int, stop: int) -> Iterator[bytes]:
        system, path = self._filesystem()
        system.invalidate_cache(path)  # A cached listing has other keys than `info`.
        with system.open(path, "rb", cache_type="none") as file:
            if _state_of(getattr(file, "details", None) or system.info(path)) != state:
                raise self.changed()
            file.seek(start, os.SEEK_SET)
            yield file.read(stop - start)


def _state_of(info: dict[str, Any]) -> SourceState:
    versions = sorted(
        str(each) for name, each in info.items() if _VERSION_KEY.fullmatch(name) and each
    )
    return state_from(int(info["size"]), versions)
