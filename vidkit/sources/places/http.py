"""Files on web servers.

fsspec's own client is not used: it reports any failure as a missing file, and gives up on a server
without range requests.
"""

import html
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import TYPE_CHECKING, BinaryIO, NamedTuple
from urllib.parse import quote, unquote, urljoin, urlsplit

from vidkit.errors import SourceError
from vidkit.files import writing
from vidkit.sources.places.base import MissingError, Place, State, open_copy, stamped
from vidkit.sources.places.copies import Copy, copy_of
from vidkit.sources.places.remote import BLOCK_BYTES, Remote
from vidkit.sources.places.urls import split_query
from vidkit.sources.suffixes import FILE_SUFFIXES

if TYPE_CHECKING:
    from requests import Response, Session

_TIMEOUTS_SECONDS = (10, 20)  # To connect, and between bytes.
_PROBE_BYTES = 4096
_PASSING_FAULTS = (408, 429, 500, 502, 503, 504)
_RANGE = re.compile(r"bytes (\d+)-\d+/(\d+)")
_LINK = re.compile(r"""<a\s[^>]*?href=(?:"([^"]*)"|'([^']*)')""", re.I)
_LARGEST_INDEX_BYTES = 2**27


class _Probe(NamedTuple):
    size: int | None
    version: str
    head: bytes
    has_ranges: bool


class WebFile(Remote):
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
            return None  # Reading it will say why.
        return self if head.lstrip().lower().startswith((b"<!doctype html", b"<html")) else None

    def children(self) -> dict[str, bool]:
        """What the server's index page links to."""
        url, query = split_query(self.url)
        index = WebFile(f"{url.rstrip('/')}/{query}")

        def attempt() -> tuple[str, bytes]:
            with index._get() as answer:
                return answer.url, answer.raw.read(_LARGEST_INDEX_BYTES, True)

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

    def look(self) -> State:
        return self._state(self.retried(self._probe))

    def open(self) -> BinaryIO:
        probe = self.retried(self._probe)
        if probe.has_ranges:
            return self._open_blocks(self._state(probe))
        return open_copy(self.address, self._download(probe))

    def _state(self, probe: _Probe) -> State:
        size = self._download(probe).size_bytes if probe.size is None else probe.size
        # The version ends the stamp, so that each later answer can be held against it.
        return State(f"{stamped(size, probe.head).stamp}{probe.version}", size)

    def _probe(self) -> _Probe:
        # Signed URLs allow no HEAD.
        with self._get(0, _PROBE_BYTES) as answer:
            head = b"" if answer.status_code == 416 else answer.raw.read(_PROBE_BYTES, True)
            size = _span(answer)[1]
            if answer.status_code == 206:
                answer.raw.drain_conn()  # It can then be used again.
            if size is not None and len(head) < min(size, _PROBE_BYTES):
                raise ConnectionError("the connection ended early")
            return _Probe(size, _version(answer), head, answer.status_code == 206 and bool(size))

    def _chunks(self, state: State, start: int, stop: int) -> Iterator[bytes]:
        with self._get(start, stop) as answer:
            first, size = _span(answer)
            if size not in (None, state.size_bytes) or not str(state.stamp).endswith(
                _version(answer)
            ):
                raise self.changed()
            if first > start:
                raise ConnectionError("the server sent another range than was asked for")
            for chunk in answer.iter_content(BLOCK_BYTES):
                if first >= stop:
                    return
                yield chunk[max(start - first, 0) :]
                first += len(chunk)

    def _download(self, probe: _Probe) -> Copy:
        def attempt(target: BinaryIO) -> None:
            target.seek(0)
            target.truncate()
            with self._get() as answer:
                for chunk in answer.iter_content(2**20):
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
            answer = session.get(self.url, headers=headers, stream=True, timeout=_TIMEOUTS_SECONDS)
        except ValueError:
            raise SourceError(
                f"{self} is not a valid URL. In a password, write / as %2F and # as %23."
            ) from None
        with answer:
            code, said = answer.status_code, f"the server says {answer.status_code} {answer.reason}"
            if code in (404, 410):
                raise FileNotFoundError
            if code in _PASSING_FAULTS:
                raise ConnectionError(said)
            if code not in (200, 206, 416):
                hint = ". Check the password, or sign the URL again" if code in (401, 403) else ""
                raise PermissionError(said + hint)
            yield answer

    def _cause(self, error: BaseException) -> str:
        # The innermost error says what happened, and the outer ones quote the URL.
        while inner := error.__cause__ or error.__context__:
            error = inner
        return super()._cause(error)


@lru_cache(maxsize=64)
def _session(pid: int, thread: int) -> "Session":
    from requests import Session

    return Session()


def _span(answer: "Response") -> tuple[int, int | None]:
    """Where the answer starts in the file, and the file's size if it is told."""
    if answer.status_code == 416:
        return 0, 0
    if answer.status_code == 206:
        found = _RANGE.match(answer.headers.get("Content-Range", ""))
        return (int(found[1]), int(found[2])) if found else (0, None)
    length = answer.headers.get("Content-Length")
    is_plain = answer.headers.get("Content-Encoding", "identity") == "identity"
    return 0, int(length) if length and is_plain else None


def _version(answer: "Response") -> str:
    told = answer.headers.get("ETag") or answer.headers.get("Last-Modified")
    return str(stamped(0, told).stamp)[1:] if told else ""
