"""Holding samplers and transforms, which anyone may write, to their contracts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidkit.errors import OptionError, PluginError
from vidkit.host.components import Component, Sampler, Transform
from vidkit.video.info import VideoInfo

_GIB = 2**30
MOST_BYTES = 8 * _GIB
MOST_FRAMES = 1_000_000


def checked_indices(sampler: Sampler, returned: object, info: VideoInfo) -> NDArray[np.int64]:
    rule = "whole frame numbers shaped (clips, T)"
    indices = _array(sampler, returned, rule)
    if indices.ndim != 2 or not indices.size or indices.dtype.kind not in "iu":
        raise _broken(sampler, f"{indices.dtype} {indices.shape} for {info.name}", rule)
    if indices.size > MOST_FRAMES:
        raise OptionError(
            f"{len(indices):,} clips of {indices.shape[1]:,} frames pass the limit of "
            f"{MOST_FRAMES:,} frames from one video. Ask for fewer or shorter clips.",
            option="sampler",
        )
    outside = indices[(indices < 0) | (indices >= info.frame_count)]
    if outside.size:
        rule = f"frames from 0 to {info.frame_count - 1}"
        raise _broken(sampler, f"frame {outside[0]} for {info.name}", rule)
    return indices.astype(np.int64)


def checked_crops(
    transform: Transform, returned: object, length: int, like: tuple[int, ...] | None
) -> NDArray[Any]:
    """One clip as `(crops, 3, T, h, w)`. `like` is the shape of the video's earlier clips."""
    rule = f"numbers shaped (3, {length}, h, w) or (crops, 3, {length}, h, w)"
    array = _array(transform, returned, rule)
    crops = array[None] if array.ndim == 4 else array
    shaped = crops.ndim == 5 and crops.size and crops.shape[1:3] == (3, length)
    if not shaped or crops.dtype.kind not in "biuf":
        raise _broken(transform, f"{array.dtype} {array.shape}", rule)
    if like is not None and crops.shape != like:
        raise _broken(transform, f"{like} and then {crops.shape}", "one shape for all clips")
    if crops.dtype.kind == "f" and not np.isfinite(crops).all():
        raise _broken(transform, "NaN or infinity", "finite numbers")
    return crops


def stacked_clips(transform: Transform, returned: list[Any]) -> NDArray[Any]:
    """What a callable returned for each clip, as one array."""
    rule = "a tensor or an array of one shape, outside a ClipDataset"
    data = _array(transform, [_array(transform, each, rule) for each in returned], rule)
    if data.dtype.kind not in "biufc":
        raise _broken(transform, f"a {type(returned[0]).__name__}", rule)
    return data


def check_size(size: int, what: str) -> None:
    if size > MOST_BYTES:
        raise OptionError(
            f"{what} would take {size / _GIB:,.1f} GiB; the limit is {MOST_BYTES // _GIB} GiB. "
            "Ask for fewer clips, fewer frames or a smaller size.",
            option="sampler",
        )


def _array(component: Component, returned: object, rule: str) -> NDArray[Any]:
    try:
        return np.asarray(returned)
    except (TypeError, ValueError) as error:
        raise _broken(component, f"a {type(returned).__name__} that is no array", rule) from error


def _broken(component: Component, returned: str, rule: str) -> PluginError:
    name = getattr(component, "name", type(component).__name__)
    return PluginError(f"The {component.kind} {name!r} returned {returned}; it must return {rule}.")
