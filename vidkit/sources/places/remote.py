"""Files behind a URL, on web servers and in fsspec's file systems.

They are read in cached blocks. A failed request is retried, and never passes for a short file.
"""

import html
import os
import posixpath
import re
import threading
import time
from abc import abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, TypeVar, cast
from urllib.parse import quote, unquote, urljoin, urlsplit

from vidkit.errors import SourceError, UnavailableError, VidkitError
from vidkit.files import writing
from vidkit.sources.places.base import (
    MissingError,
    Place,
    RangeFile,
    SourceState,
    open_copy,
    state_from,
)
from vidkit.sources.places.copies import Copy, copy_of
from vidkit.sources.places.urls import (
    query_mark,
    redacted,
    secrets_in,
    split_query,
    without_secrets,
)
from vidkit.sources.suffixes import FILE_SUFFIXES

if TYPE_CHECKING:
    from requests import Response, Session


T = TypeVar("T")

PAUSES_SECONDS = (0.1, 0.4, 1.5)
BLOCK_BYTES = 2**16
_MOST_BLOCKS_AHEAD, _MOST_BLOCKS_KEPT = 128, 512
# The keys of fsspec's `info` that change with a file's content, across file systems.
_VERSION_KEYS = {
    "etag", "md5hash", "crc32c", "generation", "versionid", "blob_id", "sha", "mtime", "modify",
    "lastmodified", "last_modified", "updated", "created",
}  # fmt: skip

_TIMEOUTS_SECONDS = (10, 20)  # To connect, and between bytes.
_PROBE_BYTES = 4096
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
_RANGE = re.compile(r"bytes (\d+)-\d+/(\d+)")
_LINK = re.compile(r"""<a\s[^>]*?href=(?:"([^"]*)"|'([^']*)')""", re.I)
_LARGEST_INDEX_BYTES = 2**27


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
    def _chunks(self, state: SourceState, start: int, stop: int) -> Iterator[bytes]:
        """Request a byte range once. Raise `changed()` if the file is no longer in that `state`."""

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
        return self._open_blocks(self.look())

    def _open_blocks(self, state: SourceState) -> BinaryIO:
        address = self.address
        run = range(0)  # The blocks that were fetched one after the other.

        def read_at(position: int, count: int) -> bytes:
            nonlocal run
            first, skip = divmod(position, BLOCK_BYTES)
            if (data := _blocks.get((address, state, first))) is None:
                # Read ahead by a third of the sequential run, so little is fetched in vain.
                begun = run.start if first == run.stop else first
                needed = -(-(skip + count) // BLOCK_BYTES)
                run = range(
                    begun, first + max(needed, min((first - begun) // 3, _MOST_BLOCKS_AHEAD))
                )
                stop = min(run.stop * BLOCK_BYTES, state.size_bytes)
                data = self._fetch(state, first * BLOCK_BYTES, stop)
                for number, at in enumerate(range(0, len(data), BLOCK_BYTES), first):
                    _cache_block(address, state, number, data[at : at + BLOCK_BYTES])
            return data[skip : skip + count]

        return cast(BinaryIO, RangeFile(address, state.size_bytes, read_at))

    def _fetch(self, state: SourceState, start: int, stop: int) -> bytes:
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


def _cache_block(address: str, state: SourceState, number: int, data: bytes) -> None:
    _blocks[address, state, number] = data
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
        own = self.filesystem()[1].strip("/")
        return {
            each["name"].rstrip("/").rpartition("/")[2]: each["type"] == "directory"
            for each in self._call("ls", detail=True)
            if each["name"].strip("/") != own  # The empty object that versions a folder.
        }

    def _call(self, method: str, **options: Any) -> Any:
        def attempt() -> Any:
            system, path = self.filesystem()
            system.invalidate_cache(path)
            return getattr(system, method)(path, **options)

        return self.retried(attempt)

    def look(self) -> SourceState:
        info = self._call("info")
        if info["type"] == "directory":
            raise SourceError(f"{self} is a folder. Name a file in it.")
        return _state_of(info)

    def _chunks(self, state: SourceState, start: int, stop: int) -> Iterator[bytes]:
        system, path = self.filesystem()
        system.invalidate_cache(path)  # A cached listing has other keys than `info`.
        with system.open(path, "rb", cache_type="none") as file:
            if _state_of(getattr(file, "details", None) or system.info(path)) != state:
                raise self.changed()
            file.seek(start, os.SEEK_SET)
            yield file.read(stop - start)


def _state_of(info: dict[str, Any]) -> SourceState:
    versions = sorted(
        str(each) for name, each in info.items() if name.lower() in _VERSION_KEYS and each
    )
    return state_from(int(info["size"]), versions)


class _WebProbe(NamedTuple):
    """What a request for a file's first bytes tells about it."""

    size: int | None
    version: str
    head: bytes
    has_ranges: bool


class WebFile(Remote):
    """A file or folder on a web server.

    fsspec's HTTP client is not used: it reports any failure as a missing file, and gives up on a
    server without range requests.
    """

    __slots__ = ()

    @property
    def parts(self) -> tuple[str, ...]:
        return tuple(map(unquote, super().parts))

    def folder(self) -> Place | None:
        if self.name.lower().endswith(FILE_SUFFIXES):
            return None
        if split_query(self.url)[0].endswith("/"):
            return self
        try:
            head = self.retried(self._probe).head
        except SourceError:
            return None  # The error is reported when it is read.
        return self if head.lstrip().lower().startswith((b"<!doctype html", b"<html")) else None

    def children(self) -> dict[str, bool]:
        """What the server's index page links to."""
        url, query = split_query(self.url)
        index = WebFile(f"{url.rstrip('/')}/{query}")

        def attempt() -> tuple[str, bytes]:
            with index._get() as response:
                return response.url, response.raw.read(_LARGEST_INDEX_BYTES, True)

        try:
            base, page = self.retried(attempt)
        except MissingError:
            raise MissingError(f"{self} has no index page. Name its files in a list.") from None
        own, children = urlsplit(base), {}
        for spellings in _LINK.findall(page.decode(errors="replace")):
            with suppress(ValueError):
                link = urlsplit(urljoin(base, html.unescape("".join(spellings))))
                name = unquote(link.path.removeprefix(own.path).removesuffix("/"))
                is_below = link.hostname == own.hostname and link.path.startswith(own.path)
                if is_below and name.strip(".") and "/" not in name:
                    children[name] = link.path.endswith("/")
        return children

    def child(self, relative: str) -> Place:
        return super().child(quote(relative))

    def look(self) -> SourceState:
        return self._state(self.retried(self._probe))

    def open(self) -> BinaryIO:
        probe = self.retried(self._probe)
        if probe.has_ranges:
            return self._open_blocks(self._state(probe))
        return open_copy(self.address, self._download(probe))

    def _state(self, probe: _WebProbe) -> SourceState:
        size = self._download(probe).size_bytes if probe.size is None else probe.size
        # The stamp ends with the version, so that each later response can be checked against it.
        return SourceState(f"{state_from(size, probe.head).stamp}{probe.version}", size)

    def _probe(self) -> _WebProbe:
        # Signed URLs allow no HEAD.
        with self._get(0, _PROBE_BYTES) as response:
            head = b"" if response.status_code == 416 else response.raw.read(_PROBE_BYTES, True)
            size = _content_range(response)[1]
            if response.status_code == 206:
                response.raw.drain_conn()  # So that the connection is reused.
            if size is not None and len(head) < min(size, _PROBE_BYTES):
                raise ConnectionError("the connection ended early")
            return _WebProbe(
                size, _version(response), head, response.status_code == 206 and bool(size)
            )

    def _chunks(self, state: SourceState, start: int, stop: int) -> Iterator[bytes]:
        with self._get(start, stop) as response:
            first, size = _content_range(response)
            if size not in (None, state.size_bytes) or not str(state.stamp).endswith(
                _version(response)
            ):
                raise self.changed()
            if first > start:
                raise ConnectionError("the server sent another range than was asked for")
            for chunk in response.iter_content(BLOCK_BYTES):
                if first >= stop:
                    return
                yield chunk[max(start - first, 0) :]
                first += len(chunk)

    def _download(self, probe: _WebProbe) -> Copy:
        def attempt(target: BinaryIO) -> None:
            target.seek(0)
            target.truncate()
            with self._get() as response:
                for chunk in response.iter_content(2**20):
                    with writing(target.name):  # type: ignore[arg-type]
                        target.write(chunk)
            if target.tell() != (probe.size or target.tell()):
                raise ConnectionError("the connection ended early")

        return copy_of(
            (self.address, probe),
            self.name,
            lambda target: self.retried(lambda: attempt(target)),
            shared=True,
        )

    @contextmanager
    def _get(self, start: int = 0, stop: int | None = None) -> Iterator["Response"]:
        from fsspec.config import conf

        given = conf.get(self.url.partition(":")[0].lower(), {})
        headers = {**given.get("headers", {}), "Accept-Encoding": "identity"}
        if stop is not None:
            headers["Range"] = f"bytes={start}-{stop - 1}"
        session = _session(os.getpid(), threading.get_ident())
        try:
            response = session.get(
                self.url, headers=headers, stream=True, timeout=_TIMEOUTS_SECONDS
            )
        except ValueError:
            raise SourceError(
                f"{self} is not a valid URL. In a password, write / as %2F and # as %23."
            ) from None
        with response:
            code, status = (
                response.status_code,
                f"the server says {response.status_code} {response.reason}",
            )
            if code in (404, 410):
                raise FileNotFoundError
            if code in _TRANSIENT_STATUSES:
                raise ConnectionError(status)
            if code not in (200, 206, 416):
                hint = ". Check the password, or sign the URL again" if code in (401, 403) else ""
                raise PermissionError(status + hint)
            yield response

    def _cause(self, error: BaseException) -> str:
        # The innermost error says what happened, and the outer ones quote the URL.
        while inner := error.__cause__ or error.__context__:
            error = inner
        return super()._cause(error)


@lru_cache(maxsize=64)
def _session(pid: int, thread: int) -> "Session":
    from requests import Session

    return Session()


def _content_range(response: "Response") -> tuple[int, int | None]:
    """The response's offset in the file, and the file's size if the server states it."""
    if response.status_code == 416:
        return 0, 0
    if response.status_code == 206:
        found = _RANGE.match(response.headers.get("Content-Range", ""))
        return (int(found[1]), int(found[2])) if found else (0, None)
    length = response.headers.get("Content-Length")
    is_plain = response.headers.get("Content-Encoding", "identity") == "identity"
    return 0, int(length) if length and is_plain else None


def _version(response: "Response") -> str:
    version = response.headers.get("ETag") or response.headers.get("Last-Modified")
    return str(state_from(0, version).stamp)[1:] if version else ""
