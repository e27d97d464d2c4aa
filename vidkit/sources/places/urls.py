"""URLs as they may be shown and stored: without passwords, and without query strings."""

import hashlib
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from vidkit.files import Source

_URL = re.compile(r"([a-z]\w+::)*[a-z][\w+.-]+://", re.I)
# Outside HTTP, a user name without a password stays: `container@account` is part of the address.
_LOGIN = re.compile(
    r"(?:(?<=http://)|(?<=https://))[^/?#]*@|(?<=://)[^/:@?\[]*:(?!:|\d*(?:[/?]|$))[^@]*(?:@[^/@]*)*@",
    re.I,
)
# Outside HTTP, a `?` is usually a glob's wildcard, so a query must look like `?name=`.
_QUERY = re.compile(r"(https?://[^?#]*)([?#].*)|(.*?)(\?[\w.-]+=.*)", re.I | re.S)
# These change whenever a URL is signed again, and say nothing about which file it is.
_SIGNING = re.compile(
    r"x-(amz|goog|oss)-.*|.*(sig|signature|token|secret|password|auth|expires|policy|accessid|"
    r"keyid|api_?key|key-pair-id)",
    re.I,
)
# So do Azure's, beside its `sig`. Elsewhere, `st` may be a start time.
_AZURE_SIGNING = re.compile(rf"{_SIGNING.pattern}|s[eprtv]|spr|sr?t|ss|sk(oid|tid|[tesv])", re.I)
_CACHES = ("simplecache", "filecache", "blockcache", "cached")


def is_url(source: object) -> bool:
    return isinstance(source, str) and "://" in source and bool(_URL.match(source))


def path_or_url(source: Source) -> Path | str:
    """A `Path`, or text for a URL, whose `//` a `Path` would turn into `/`."""
    return str(source) if is_url(source) else Path(source)


def is_web(url: str) -> bool:
    return split_cache(url)[1][:8].lower().startswith(("http://", "https://"))


def split_cache(url: str) -> tuple[str, str]:
    """The name of the cache that fsspec's prefix asks for, if any, and the rest of the URL."""
    cache, _, rest = url.partition("::")
    return (cache, rest) if cache in _CACHES else ("", url)


def split_query(url: str) -> tuple[str, str]:
    """The URL up to its query string, and the rest."""
    found = _QUERY.fullmatch(url)
    return (found[1] or found[3], found[2] or found[4]) if found else (url, "")


def without_secrets(value: Any, *, marked: bool = False) -> Any:
    """`value`, with each URL in it, however deep in lists and mappings, made safe to show.

    With `marked`, a URL ends in a digest of its query, so that it can be compared with others.
    """
    if isinstance(value, list | tuple):
        return [without_secrets(each, marked=marked) for each in value]
    if isinstance(value, dict):
        return {name: without_secrets(each, marked=marked) for name, each in value.items()}
    if isinstance(value, str) and "://" in value:
        safe = "\n".join(split_query(_LOGIN.sub("", line))[0] for line in value.split("\n"))
        return safe + _query_mark(value) if marked and is_url(value) else safe
    return value


def secrets_in(value: Any) -> list[str]:
    """The pieces of text that `without_secrets` would leave out."""
    if isinstance(value, list | tuple | dict):
        inner = value.values() if isinstance(value, dict) else value
        return [secret for each in inner for secret in secrets_in(each)]
    if not (isinstance(value, str) and "://" in value):
        return []
    return list(filter(None, (*_LOGIN.findall(value), split_query(_LOGIN.sub("", value))[1])))


def _query_mark(url: str) -> str:
    """A suffix that tells `get?id=1` from `get?id=2`. It is a hash, as a value may be secret."""
    pairs = split_query(_LOGIN.sub("", url))[1].partition("#")[0][1:].split("&")
    signing = _AZURE_SIGNING if any(each.startswith("sig=") for each in pairs) else _SIGNING
    identifying = sorted(e for e in pairs if e and not signing.fullmatch(e.split("=")[0]))
    return f"#{hashlib.sha256(ascii(identifying).encode()).hexdigest()[:12]}" if identifying else ""


def redacted(message: str, url: str) -> str:
    """A library's message, without any piece of the secrets in `url`."""
    wholes = secrets_in(url)
    pieces = (each for whole in wholes for each in re.split("[?&=:@]", whole) if len(each) > 5)
    for secret in (*wholes, *pieces):
        message = message.replace(secret, "").replace(unquote(secret), "")
    return message
