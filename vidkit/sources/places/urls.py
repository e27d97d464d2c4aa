"""URLs as they may be shown and stored: without passwords, and without query strings."""

import hashlib
import re
from typing import Any
from urllib.parse import unquote

_URL = re.compile(r"([a-z]\w+::)*[a-z][\w+.-]+://", re.I)
# A user alone is kept outside HTTP, where `container@account` is part of the address.
_LOGIN = re.compile(
    r"(?:(?<=http://)|(?<=https://))[^/?#]*@|(?<=://)[^/:@?\[]*:(?!:|\d*(?:[/?]|$))[^@]*(?:@[^/@]*)*@",
    re.I,
)
# Outside HTTP, a `?` is more often part of a pattern.
_QUERY = re.compile(r"(https?://[^?#]*)([?#].*)|(.*?)(\?[\w.-]+=.*)", re.I | re.S)
# These change whenever a URL is signed again, and say nothing about which file it is.
_SIGNING = re.compile(
    r"x-(amz|goog|oss)-.*|.*(sig|signature|token|secret|password|auth|expires|policy|accessid|"
    r"keyid|api_?key|key-pair-id)|s[eprtv]|spr|sr?t|ss|sk(oid|tid|[tesv])",
    re.I,
)


def is_url(source: object) -> bool:
    return isinstance(source, str) and "://" in source and bool(_URL.match(source))


def is_web(url: str) -> bool:
    return url[:8].lower().startswith(("http://", "https://"))


def split_query(url: str) -> tuple[str, str]:
    """The URL up to its query string, and the rest."""
    found = _QUERY.fullmatch(url)
    return (found[1] or found[3], found[2] or found[4]) if found else (url, "")


def without_secrets(value: Any) -> Any:
    """`value`, with each URL in it, however deep in lists and mappings, made safe to show."""
    if isinstance(value, list | tuple):
        return [without_secrets(each) for each in value]
    if isinstance(value, dict):
        return {name: without_secrets(each) for name, each in value.items()}
    if isinstance(value, str) and "://" in value:
        return "\n".join(split_query(_LOGIN.sub("", line))[0] for line in value.split("\n"))
    return value


def query_mark(url: str) -> str:
    """What tells `get?id=1` from `get?id=2`. It is a digest, as any parameter may be a secret."""
    pairs = split_query(_LOGIN.sub("", url))[1].partition("#")[0][1:].split("&")
    telling = sorted(each for each in pairs if each and not _SIGNING.fullmatch(each.split("=")[0]))
    return f"#{hashlib.sha256(ascii(telling).encode()).hexdigest()[:12]}" if telling else ""


def scrubbed(message: str, url: str) -> str:
    """A library's message about `url`, which may quote any piece of it."""
    login, query = _LOGIN.search(url), split_query(url)[1]
    secrets = [query, *(each.partition("=")[2] for each in query.split("&") if len(each) > 8)]
    secrets += [login[0], login[0][:-1].split(":", 1)[-1]] if login else []
    for secret in filter(None, secrets):
        message = message.replace(secret, "").replace(unquote(secret), "")
    return message
