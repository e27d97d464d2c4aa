"""How web servers are asked: with which credentials, and how patiently."""

import os
import threading
from contextlib import suppress
from functools import lru_cache

import fsspec
from requests import PreparedRequest, Response, Session
from requests.adapters import HTTPAdapter
from requests.utils import get_auth_from_url
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

BUSY_STATUSES = (408, 429, 500, 502, 503, 504)
_TIMEOUTS_SECONDS = (10, 20)  # To connect, and between bytes.
_LONGEST_WAIT_SECONDS = 60
_PUBLIC_HEADERS = ("accept", "accept-encoding", "range", "referer", "user-agent")


def get(url: str, headers: dict[str, str]) -> Response:
    """Start a request, with the headers of fsspec's configuration too."""
    headers = _configured_headers(url.partition(":")[0]) | headers
    login = get_auth_from_url(url)
    # Without `auth`, requests would put `.netrc` before the URL's login and the header's.
    auth = login if any(login) else (lambda same: same) if "authorization" in headers else None
    session = _session(os.getpid(), threading.get_ident())
    return session.get(url, headers=headers, auth=auth, stream=True, timeout=_TIMEOUTS_SECONDS)


def _configured_headers(scheme: str) -> dict[str, str]:
    given = fsspec.config.conf.get(scheme.lower(), {}).get("headers", {})
    return {name.lower(): value for name, value in given.items()}


class _Retry(Retry):
    def parse_retry_after(self, retry_after: str) -> float:
        with suppress(InvalidHeader):
            return min(super().parse_retry_after(retry_after), _LONGEST_WAIT_SECONDS)
        return 0


class _Session(Session):
    def rebuild_auth(self, request: PreparedRequest, response: Response) -> None:
        """A redirect to another origin takes no configured header along that could be a key."""
        if self.should_strip_auth(response.url, str(request.url)):
            for name in _configured_headers("http") | _configured_headers("https"):
                if name not in _PUBLIC_HEADERS:
                    request.headers.pop(name, None)
            super().rebuild_auth(request, response)


@lru_cache(maxsize=64)
def _session(pid: int, thread: int) -> Session:
    # Lost connections are left to the caller, who can resume. urllib3 would also log their URLs.
    retry = _Retry(
        5, connect=0, read=0, other=0, status_forcelist=BUSY_STATUSES, backoff_factor=0.25,
        raise_on_status=False,
    )  # fmt: skip
    session = _Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=retry))
    return session
