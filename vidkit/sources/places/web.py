"""Files and folders on web servers."""

import html
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, BinaryIO, NamedTuple
from urllib.parse import quote, unquote, urljoin, urlsplit

from vidkit.errors import SourceError
from vidkit.files import writing
from vidkit.sources.places.base import MissingError, Place, SourceState, open_copy, state_from
from vidkit.sources.places.copies import Copy, copy_of
from vidkit.sources.places.remote import Remote
from vidkit.sources.places.urls import split_query
from vidkit.sources.suffixes import FILE_SUFFIXES

if TYPE_CHECKING:
    from requests import Response

_PROBE_BYTES = 4096
_RANGE = re.compile(r"bytes (\d+)-\d+/(\d+)")
_LINK = re.compile(r"""<a\s[^>]*?href=(?:"([^"]*)"|'([^']*)')""", re.I)
_LARGEST_INDEX_BYTES = 2**27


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

    def _open(self) -> BinaryIO:
        probe = self.retried(self._probe)
        if probe.has_ranges:
            return self._open_blocks(self._state(probe), partial(self._chunks, probe))
        return open_copy(self.address, self._download(probe))

    def _state(self, probe: _WebProbe) -> SourceState:
        size = self._download(probe).size_bytes if probe.size is None else probe.size
        return SourceState(f"{state_from(size, probe.head).stamp}{probe.version}", size)

    def _probe(self) -> _WebProbe:
        # Signed URLs allow no HEAD.
        with self._get(0, _PROBE_BYTES) as response:
            head = b"" if response.status_code == 416 else response.raw.read(_PROBE_BYTES, True)
            size, is_range = _content_range(response)[1], response.status_code == 206
            return _WebProbe(size, _version(response), head, is_range and bool(size))

    def _chunks(self, probe: _WebProbe, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        with self._get(start, stop) as response:
            first, size = _content_range(response)
            is_resized = None not in (size, probe.size) and size != probe.size
            if is_resized or _version(response) not in ("", probe.version):
                raise self.changed()
            if first > start:
                raise ConnectionError("the server sent another range than was asked for")
            # Unlike `iter_content`, this hands over what came before a connection dropped.
            while (stop is None or first < stop) and (chunk := response.raw.read1(2**20, True)):
                yield chunk[max(start - first, 0) :]
                first += len(chunk)

    def _download(self, probe: _WebProbe) -> Copy:
        def attempt(target: BinaryIO) -> None:
            target.seek(0)
            target.truncate()
            for chunk in self._chunks(probe):
                with writing(target.name):  # type: ignore[arg-type]
                    target.write(chunk)
            if target.tell() < (probe.size or 0):
                raise ConnectionError("the connection ended early")

        return copy_of(
            (self, probe), self.name, lambda file: self.retried(partial(attempt, file)), shared=True
        )

    def _get(self, start: int = 0, stop: int | None = None) -> "Response":
        from vidkit.sources.places.session import BUSY_STATUSES, get

        part = {} if stop is None else {"range": f"bytes={start}-{stop - 1}"}
        try:
            response = get(self.origin, {"accept-encoding": "identity", **part})
        except ValueError:
            raise SourceError(
                f"{self} is not a valid URL. In a password, write / as %2F and # as %23."
            ) from None
        if (code := response.status_code) in (200, 206, 416):
            return response
        response.close()
        if code in (404, 410):
            raise FileNotFoundError
        hint = " Check the password, or sign the URL again." * (code in (401, 403))
        hint += " Try again later." * (code in BUSY_STATUSES)
        raise SourceError(f"{self} cannot be read: the server says {code} {response.reason}.{hint}")

    def _cause(self, error: BaseException) -> str:
        # The innermost error says what happened, and the outer ones quote the URL.
        while inner := error.__cause__ or error.__context__:
            error = inner
        return super()._cause(error)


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
