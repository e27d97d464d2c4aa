"""The Jupyter Server extension that serves the review page, its media and its decisions.

A request names a row, and never a file. Every JupyterLab loads this, so it imports little.
"""

import asyncio
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from jupyter_server.auth.decorator import authorized
from jupyter_server.base.handlers import JupyterHandler
from jupyter_server.extension.application import ExtensionApp
from tornado import web

from vidkit.errors import OptionError, VidkitError

if TYPE_CHECKING:
    from vidkit.review.media import Media
    from vidkit.review.rows import Row, Subject

ADDRESS = "/vidkit/review"

# Reports are rewritten once a person pauses for this long.
_PAUSE_SECONDS = 2
_STORED_TYPES = {".jpg": "image/jpeg", ".png": "image/png", ".mp4": "video/mp4"}


class ReviewExtension(ExtensionApp):
    name = "vidkit_review"

    #: The only subject, where `vidkit review` is the server.
    only: ClassVar["Subject | None"] = None

    def initialize_handlers(self) -> None:
        self._subjects: dict[str, Subject] = {}
        self._due: dict[Path, asyncio.TimerHandle] = {}
        # One thread keeps decisions in order, and another keeps reports from holding them up.
        self._lists, self._reports = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        given = {"review": self}
        self.handlers += [
            (ADDRESS, _Page, given),
            (f"{ADDRESS}/decisions", _Decisions, given),
            (f"{ADDRESS}/pieces", _Pieces, given),
            (f"{ADDRESS}/(thumbnail|picture|clip)", _File, given),
        ]

    async def stop_extension(self) -> None:
        await self.apply_decisions()
        if "media" in vars(self):
            self.media.close()

    @cached_property
    def media(self) -> "Media":
        from vidkit.review.media import Media

        return Media()

    async def in_turn(self, work: Callable[..., Any], *arguments: Any) -> Any:
        return await asyncio.wrap_future(self._lists.submit(work, *arguments))

    async def subject(self, source: str, *, afresh: bool) -> "Subject":
        from vidkit.review.rows import Subject

        if not (self.only or source):
            raise OptionError(f"Name a list or an output folder, as in {ADDRESS}?list=out/motion.")
        subject = self.only or (None if afresh else self._subjects.get(source))
        if subject is None:
            path = Path(self.settings["server_root_dir"]).expanduser() / source
            subject = self._subjects[source] = await self.in_turn(Subject, str(path))
        if afresh or not subject.lists:
            await self.in_turn(subject.load)
        return subject

    def decided_in(self, folder: Path) -> None:
        if folder in self._due:
            self._due[folder].cancel()
        self._due[folder] = asyncio.get_running_loop().call_later(
            _PAUSE_SECONDS, self._apply, folder
        )

    async def apply_decisions(self) -> None:
        """Return once every report has caught up."""
        for folder in list(self._due):
            self._apply(folder)
        await asyncio.wrap_future(self._reports.submit(bool))

    def _apply(self, folder: Path) -> None:
        from vidkit.review.rows import apply_decisions

        loop = asyncio.get_running_loop()

        def work() -> None:
            try:
                if not apply_decisions(folder):  # A run holds the folder.
                    loop.call_soon_threadsafe(self.decided_in, folder)
            except Exception as error:
                self.log.error("The reports in %s do not show the decisions yet: %s", folder, error)

        self._due.pop(folder).cancel()
        self._reports.submit(work)


class _Handler(JupyterHandler):
    # A list may name any file, so it takes the right to run code, which could read those anyway.
    auth_resource = "kernels"

    def initialize(self, review: ReviewExtension, name: str = "") -> None:
        self.review = review

    async def subject(self, *, afresh: bool = False) -> "Subject":
        if not afresh:
            self.check_xsrf_cookie()
        return await self.review.subject(self.get_argument("list", "", strip=False), afresh=afresh)

    async def row(self) -> "tuple[Subject, Row]":
        subject = await self.subject()
        row = subject.row(self.get_argument("row"))
        if row.other and self.get_argument("other", ""):
            row = row._replace(parts=[row.other])
        return subject, row

    def log_exception(self, typ: Any, value: Any, tb: Any) -> None:
        if not isinstance(value, VidkitError):
            super().log_exception(typ, value, tb)

    def write_error(self, status_code: int, **kwargs: Any) -> None:
        error = kwargs.get("exc_info", (None, None))[1]
        self.set_status(409 if isinstance(error, VidkitError) else status_code)
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        told = error if isinstance(error, VidkitError | web.HTTPError) else "See the server's log."
        self.finish(str(told).encode(errors="backslashreplace"))


def _allowed(method: Any) -> Any:
    return web.authenticated(authorized("execute")(method))


class _Page(_Handler):
    @_allowed
    def head(self) -> None:
        """A panel asks whether there is a page."""

    @_allowed
    async def get(self) -> None:
        from vidkit.review.page import served_page

        await self.review.apply_decisions()
        subject = await self.subject(afresh=True)
        server = {
            "address": self.base_url.rstrip("/") + ADDRESS,
            "list": self.get_argument("list", "", strip=False),
            "xsrf": self.xsrf_token.decode(),
            "file": str(subject.decisions.path),
            "decided": await self.review.in_turn(subject.decided),
        }
        page = await self.review.in_turn(served_page, subject.title, subject.lists, server)
        self.set_header("Cache-Control", "no-store")
        self.finish(page.encode(errors="backslashreplace"))


class _Decisions(_Handler):
    @_allowed
    async def get(self) -> None:
        self.finish(await self.review.in_turn((await self.subject()).decided))

    @_allowed
    async def post(self) -> None:
        subject = await self.subject()
        asked = self.get_argument("row"), self.get_argument("decision"), self.get_argument("label")
        await self.review.in_turn(subject.decide, *asked)
        self.review.decided_in(subject.folder)
        self.finish()


class _Pieces(_Handler):
    @_allowed
    async def get(self) -> None:
        subject, row = await self.row()
        starts = [0.0]
        if not _stored(subject, row, "clip"):
            asked = self.review.media.piece_starts(row.played)
            starts = await asyncio.wrap_future(asked)
        self.set_header("Content-Type", "application/json")
        self.finish(json.dumps(starts))


class _File(_Handler, web.StaticFileHandler):  # type: ignore[misc]
    """Tornado's handler answers the range requests of a video."""

    root = ""

    @_allowed
    async def get(self, path: str, include_body: bool = True) -> None:
        subject, row = await self.row()
        media, piece = self.review.media, self.get_argument("piece", "0")
        file = _stored(subject, row, path) or await asyncio.wrap_future(
            media.piece(row.played, int(piece) if piece.isdecimal() else 0)
            if path == "clip"
            else media.picture(row.parts)
        )
        self._file = file
        await web.StaticFileHandler.get(self, file.name, include_body)

    def validate_absolute_path(self, root: str, absolute_path: str) -> str:
        return str(self._file)

    def get_content_type(self) -> str:
        return _STORED_TYPES[self._file.suffix]

    def compute_etag(self) -> None:
        """Tornado's would read the whole file, and remember it after it has changed."""

    def set_extra_headers(self, path: str) -> None:
        self.set_header("Cache-Control", "private, no-cache")


def _stored(subject: "Subject", row: "Row", column: str) -> Path | None:
    """The picture or clip that a job has saved for a row, if it lies within the job's folder."""
    if not (subject.home and isinstance(name := row.cells.get(column), str)):
        return None
    path = (subject.home / name).resolve()
    is_safe = path.is_relative_to(subject.home.resolve()) and path.suffix in _STORED_TYPES
    return path if is_safe and path.is_file() else None


def _jupyter_server_extension_points() -> list[dict[str, Any]]:
    return [{"module": __name__, "app": ReviewExtension}]
