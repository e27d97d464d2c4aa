"""The Jupyter Server extension that serves the review page, its media and its decisions.

A request names a row, and never a file. Every JupyterLab loads this, so it imports little.
"""

import asyncio
import json
import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from copy import copy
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
    from vidkit.review.rows import ReviewList, Row

ADDRESS = "/vidkit/review"

# Reports are rewritten once a person pauses for this long.
_PAUSE_SECONDS = 2
_MOST_PAGES = 16
_STORED_TYPES = {".jpg": "image/jpeg", ".png": "image/png", ".mp4": "video/mp4"}


class ReviewExtension(ExtensionApp):
    name = "vidkit_review"

    #: The only list, where `vidkit review` is the server.
    only: ClassVar["ReviewList | None"] = None

    def initialize_handlers(self) -> None:
        self._pages: dict[str, ReviewList] = {}
        #: For each folder that has been opened, why its reports lag behind its decisions.
        self.failures: dict[Path, str] = {}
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

    async def open_page(self, source: str) -> "tuple[str, ReviewList]":
        """Each page keeps the rows that it showed, so that a decision is on what a person saw."""
        from vidkit.review.rows import ReviewList

        if not (self.only or source):
            raise OptionError(f"Name a list or an output folder, as in {ADDRESS}?list=out/motion.")
        path = Path(self.settings["server_root_dir"]).expanduser() / source
        listed = copy(self.only) or await self.in_turn(ReviewList, str(path))
        if listed.folder not in self.failures:
            # The footage or the decisions may have changed, or the tables be an earlier release's.
            self.decided_in(listed.folder)
        await self.apply_decisions()
        await self.in_turn(listed.load)
        self._pages[name := secrets.token_hex(8)] = listed
        if len(self._pages) > _MOST_PAGES:
            del self._pages[next(iter(self._pages))]
        return name, listed

    def page(self, name: str) -> "ReviewList":
        if name not in self._pages:
            raise OptionError("The server no longer knows this page. Load it again.")
        self._pages[name] = self._pages.pop(name)  # It is now the last to be dropped.
        return self._pages[name]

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
                self.failures[folder] = ""
            except Exception as error:
                self.failures[folder] = f"The reports in {folder} lag behind the decisions: {error}"
                self.log.error("%s", self.failures[folder])

        self._due.pop(folder).cancel()
        self._reports.submit(work)


class _Handler(JupyterHandler):
    # A list may name any file, so it takes the right to run code, which could read those anyway.
    auth_resource = "kernels"

    def initialize(self, review: ReviewExtension, name: str = "") -> None:
        self.review = review

    def listed(self) -> "ReviewList":
        self.check_xsrf_cookie()
        return self.review.page(self.get_argument("page"))

    async def state(self, listed: "ReviewList") -> dict[str, Any]:
        decided = await self.review.in_turn(listed.decided)
        return {"decided": decided, "failure": self.review.failures.get(listed.folder)}

    def row(self) -> "tuple[ReviewList, Row]":
        listed = self.listed()
        row = listed.row(self.get_argument("row"))
        if row.other and self.get_argument("other", ""):
            row = row._replace(parts=[row.other])
        return listed, row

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

        name, listed = await self.review.open_page(self.get_argument("list", "", strip=False))
        server = {
            "address": self.base_url.rstrip("/") + ADDRESS,
            "page": name,
            "xsrf": self.xsrf_token.decode(),
            "file": str(listed.decisions.path),
            "state": await self.state(listed),
        }
        page = await self.review.in_turn(served_page, listed.title, listed.lists, server)
        self.set_header("Cache-Control", "no-store")
        self.finish(page.encode(errors="backslashreplace"))


class _Decisions(_Handler):
    @_allowed
    async def get(self) -> None:
        self.finish(await self.state(self.listed()))

    @_allowed
    async def post(self) -> None:
        listed = self.listed()
        asked = self.get_argument("row"), self.get_argument("decision"), self.get_argument("label")
        await self.review.in_turn(listed.decide, *asked)
        self.review.decided_in(listed.folder)
        self.finish()


class _Pieces(_Handler):
    @_allowed
    async def get(self) -> None:
        listed, row = self.row()
        starts = [0.0]
        if not _stored(listed, row, "clip"):
            asked = self.review.media.piece_starts(row.played)
            starts = await asyncio.wrap_future(asked)
        self.set_header("Content-Type", "application/json")
        self.finish(json.dumps(starts))


class _File(_Handler, web.StaticFileHandler):  # type: ignore[misc]
    """Tornado's handler answers the range requests of a video."""

    root = ""

    @_allowed
    async def get(self, path: str, include_body: bool = True) -> None:
        listed, row = self.row()
        media, piece = self.review.media, self.get_argument("piece", "0")
        file = _stored(listed, row, path) or await asyncio.wrap_future(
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


def _stored(listed: "ReviewList", row: "Row", column: str) -> Path | None:
    """The picture or clip that a job has saved for a row, if it lies within the job's folder."""
    if not (listed.home and isinstance(name := row.cells.get(column), str)):
        return None
    path = (listed.home / name).resolve()
    is_safe = path.is_relative_to(listed.home.resolve()) and path.suffix in _STORED_TYPES
    return path if is_safe and path.is_file() else None


def _jupyter_server_extension_points() -> list[dict[str, Any]]:
    return [{"module": __name__, "app": ReviewExtension}]
