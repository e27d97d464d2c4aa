"""What opening found out, as bytes for the cache: JSON and arrays, never a pickle."""

import io
import json
import platform
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

import vidkit
from vidkit_builtins.decoders.pyav import cache
from vidkit_builtins.decoders.pyav.convert import Layout
from vidkit_builtins.decoders.pyav.index import Index
from vidkit_builtins.decoders.pyav.packets import Packets, Settings
from vidkit_builtins.decoders.pyav.recipe import Recipe
from vidkit_builtins.decoders.pyav.source import SourceFile

#: Raise it with any change to what opening finds, or to how that is stored.
_FORMAT_VERSION = 2


@dataclass(frozen=True)
class Findings:
    info: vidkit.VideoInfo
    index: Index
    layout: Layout
    recipe: Recipe | None


_PARTS = {
    each.__name__: each for each in (Findings, vidkit.VideoInfo, Index, Packets, Layout, Recipe)
} | {"Settings": Settings}
_FIELDS = {name: [f.name for f in fields(part) if f.init] for name, part in _PARTS.items()}


def place_of(file: SourceFile, details: object) -> Path | None:
    """Where this very version of the file has its index; `None` if it can have none."""
    if (version := file.version()) is None:
        return None
    # Checksums of pixels hold only for one FFmpeg on one kind of processor.
    maker = _FORMAT_VERSION, _FIELDS, av.library_versions, platform.machine()
    return cache.place_for((maker, file.entry.address, file.name, version, details))


def save(place: Path, findings: Findings) -> None:
    arrays: dict[str, Any] = {}
    outline = json.dumps(_outline(findings, arrays)).encode()
    np.savez(packed := io.BytesIO(), outline=np.frombuffer(outline, np.uint8), **arrays)
    cache.save(place, packed.getvalue())


def load(place: Path) -> Findings | None:
    if (data := cache.load(place)) is None:
        return None
    with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
        findings: Findings = _rebuilt(json.loads(arrays["outline"].tobytes()), arrays)
    return findings


def _outline(value: Any, arrays: dict[str, Any]) -> Any:
    """`value` for JSON, with its arrays moved to `arrays`."""
    if isinstance(value, np.ndarray):
        name, is_steps = str(len(arrays)), value.dtype == np.int64 and len(value) > 1
        arrays[name] = _narrowed(np.diff(value)) if is_steps else value
        return {"array": name, "first": int(value[0]) if is_steps else None}
    if (part := type(value).__name__) in _PARTS:
        return {
            "part": part,
            "fields": [_outline(getattr(value, n), arrays) for n in _FIELDS[part]],
        }
    if isinstance(value, dict):
        return {"items": list(value.items())}
    return {"list": value} if isinstance(value, list) else value


def _rebuilt(value: Any, arrays: Any) -> Any:
    match value:
        case {"array": name, "first": None}:
            return arrays[name]
        case {"array": name, "first": first}:
            return np.concatenate([[first], arrays[name]], dtype=np.int64).cumsum()
        case {"part": part, "fields": values}:
            named = zip(_FIELDS[part], values, strict=True)
            return _PARTS[part](**{name: _rebuilt(each, arrays) for name, each in named})
        case {"items": items}:
            return dict(items)
        case {"list": items}:
            return items
        case list():
            return tuple(_rebuilt(each, arrays) for each in value)
    return value


def _narrowed(steps: NDArray[np.int64]) -> NDArray[np.signedinteger]:
    reach = max(int(steps.max()), -int(steps.min()))
    return steps.astype(np.min_scalar_type(max(-reach - 1, -(2**63))))
