"""Which of a table's columns holds what."""

import re
import shlex
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from vidkit.errors import OptionError, SourceError, VidkitWarning
from vidkit.host.options import suggest

#: A column's name for each role: a mapping, or text such as "path=video_id,label=verb".
Columns = Mapping[str, str] | str

#: The names that give a column its role unasked, in order of preference and as `plain` has them.
USUAL_NAMES = {
    "path": (
        "path", "filepath", "videopath", "filename", "file", "video", "source", "folder",
        "videoname", "url", "videourl",
    ),
    "label": (
        "label", "labels", "class", "classname", "category", "labelid", "classid", "target", "tag",
    ),
    "start_seconds": ("startseconds",),
    "end_seconds": ("endseconds",),
    "start_frame": ("startframe",),
    "frame_count": ("framecount",),
}  # fmt: skip
KINETICS_NAMES = ("youtubeid", "timestart", "timeend")

_SECONDS, _FRAMES = {"start_seconds", "end_seconds"}, {"start_frame", "frame_count"}
_BOUND = re.compile(
    r"(?:time|frame|clip|segment|seg|event|action|t)?(?:(start|begin|onset)|end|stop|offset)"
    r"(?:time|timestamp|ts|frame|seconds?|secs?|s|ms)?(?:\(\w+\))?"
)


def plain(name: str) -> str:
    """A column's name without case, spaces or underscores."""
    return re.sub(r"[\s_#-]", "", name).lower()


def checked_columns(columns: Any) -> dict[str, str]:
    if isinstance(columns, str):
        pairs = [re.split("[=:]", each, maxsplit=1) for each in columns.strip("{ }").split(",")]
        if all(len(pair) == 2 for pair in pairs):
            columns = {role.strip(" \"'"): name.strip(" \"'") for role, name in pairs}
    if not isinstance(columns or {}, Mapping):
        raise OptionError(
            f"columns={columns!r:.200} must name a column for each role, like "
            "path=video_id,label=verb.",
            option="columns",
        )
    for role in columns or ():
        if role not in USUAL_NAMES:
            hint = suggest(str(role), USUAL_NAMES)
            raise OptionError(f"columns has no role {role!r}. {hint}", option="columns")
    return {role: str(name) for role, name in (columns or {}).items()}


def as_text(columns: Mapping[str, str]) -> str:
    return ",".join(f"{role}={name}" for role, name in columns.items())


def positions(title: str, header: Sequence[str], named: Mapping[str, str]) -> dict[str, int]:
    """The position of each role's column. Those of Kinetics stand in for a column of paths."""
    names = [plain(each) for each in header]
    chosen = {
        role: found
        for role, usual in USUAL_NAMES.items()
        if (found := next((each for each in usual if each in names), None))
    }
    for role, name in named.items():
        if plain(name) not in names:
            message = f"{title} has no column {name!r}. {suggest(name, header)}"
            raise OptionError(message, option="columns")
        chosen[role] = plain(name)
    if "path" not in chosen and set(KINETICS_NAMES) <= set(names):
        chosen |= {name: name for name in KINETICS_NAMES}
    elif "path" not in chosen:
        raise no_path_column(title, header)
    if named.keys() & _FRAMES and not chosen.keys() >= _FRAMES:
        raise OptionError("start_frame and frame_count only work together.", option="columns")
    if named.keys() & _SECONDS or not chosen.keys() >= _FRAMES:
        chosen = {role: name for role, name in chosen.items() if role not in _FRAMES}
    elif named.keys() & _FRAMES:
        chosen = {role: name for role, name in chosen.items() if role not in _SECONDS}
    for name in chosen.values():
        if names.count(name) > 1:
            raise SourceError(f"{title}: Two columns are named {name}. Rename one.")
    found_at = {role: names.index(name) for role, name in chosen.items()}
    if "path" in chosen:
        _warn_of_unused(title, header, found_at, named)
    return found_at


def no_path_column(title: str, header: Sequence[str]) -> OptionError:
    likely = [each for each in header if re.search("video|file|path|url|clip", plain(each))]
    return OptionError(
        f"{title} has no column named path, only {', '.join(header):.300}. Name the one with the "
        f"files: {_how({'path': (likely or ['NAME'])[0]} | _likely_times(header))}.",
        option="columns",
    )


def _warn_of_unused(
    title: str, header: Sequence[str], used: Mapping[str, int], named: Mapping[str, str]
) -> None:
    """Such columns may refer to an uncut original, so they are never used unasked."""
    if used.keys() >= _SECONDS or used.keys() >= _FRAMES:
        return
    spare = [each for position, each in enumerate(header) if position not in used.values()]
    times = {role: name for role, name in _likely_times(spare).items() if role not in used}
    half = bool(used.keys() & _SECONDS)
    unused = list(times.values()) if half else [e for e in spare if _BOUND.fullmatch(plain(e))]
    if half and not unused:
        unused = [each for each in spare if plain(each).startswith(("duration", "length"))]
    if not unused:
        return
    remedy = (
        f"If they are times within these files, give {_how({**named, **times})}."
        if times
        else "Give the columns start_seconds and end_seconds, or start_frame and frame_count."
    )
    effect = "stretches have only one bound" if half else "whole files are used"
    message = f"{title}: {effect}, whatever {' and '.join(unused)} say. {remedy}"
    warnings.warn(message, VidkitWarning, stacklevel=2)


def _likely_times(header: Sequence[str]) -> dict[str, str]:
    times: dict[str, str] = {}
    for name in header:
        if (bound := _BOUND.fullmatch(plain(name))) and not re.search("frame|ms", plain(name)):
            times.setdefault("start_seconds" if bound[1] else "end_seconds", name)
    return times


def _how(columns: dict[str, str]) -> str:
    return f"columns={columns}, or --columns {shlex.quote(as_text(columns))} to a command"
