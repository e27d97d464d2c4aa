"""Comparing two thumbnails in ways that motion and light do not disturb."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

#: What compression leaves in a flat area, in levels of 255.
NOISE = 1.5


def detail_of(pixels: NDArray[Any]) -> Floats:
    """An RGB picture less its local mean."""
    pixels = pixels.astype(np.float32)
    return np.asarray(pixels - cv2.blur(pixels, (9, 9)))


def correlation(covariance: Any, energy: Any, other_energy: Any, noise: float = NOISE) -> Any:
    """Two pictures that hold nothing but noise count as the same."""
    return (covariance + noise**2) / np.sqrt((energy + noise**2) * (other_energy + noise**2))


def relit(pixels: NDArray[np.uint8], like: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The picture with the other's histogram in each channel, and so with its clipping too."""
    one, other = pixels.reshape(-1, 3), like.reshape(-1, 3)
    matched = np.empty_like(one)
    np.put_along_axis(matched, one.argsort(0, kind="stable"), np.sort(other, 0, kind="stable"), 0)
    return matched.reshape(pixels.shape)


def mismatch(detail: Floats, other: Floats) -> float:
    """Near 0 where motion and light explain the change, and over 0.5 for unrelated pictures."""
    fixed, moving = _levelled(detail), _levelled(other)
    left = _left_after_flow(fixed, moving, shift := _shift(fixed, moving))
    # The shift may have followed a subject, and not the camera.
    if left > 0.2 and shift != (0, 0):
        return min(left, _left_after_flow(fixed, moving, (0, 0)))
    return left


def _left_after_flow(fixed: Floats, moving: Floats, shift: tuple[int, int]) -> float:
    (height, width), (x, y) = fixed.shape, shift
    origins = np.empty((height, width, 2), np.float32)
    origins[..., 0], origins[..., 1] = np.arange(x, x + width), np.arange(y, y + height)[:, None]
    shifted = cv2.remap(moving, origins, None, cv2.INTER_NEAREST)
    solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    solver.setFinestScale(0)
    grey = (cv2.convertScaleAbs(each, None, 50, 128) for each in (fixed, shifted))
    origins += solver.calc(*grey, None)  # type: ignore[call-overload]
    moved = cv2.remap(moving, origins, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    shared = slice(max(0, -y), height - y), slice(max(0, -x), width - x)
    a, b = fixed[shared].ravel(), moved[shared].ravel()
    return 1 - float(correlation(a @ b / len(a), a @ a / len(a), b @ b / len(a), noise=0.15))


def _levelled(detail: Floats) -> Floats:
    """Grey detail with the same contrast everywhere, so that no logo or lamp outweighs the rest."""
    grey = cv2.cvtColor(detail, cv2.COLOR_RGB2GRAY)
    power = grey * grey
    floor = 0.15 * cv2.mean(power)[0] + NOISE**2
    return np.asarray(grey / np.sqrt(cv2.blur(power, (11, 11)) + floor))


def _shift(fixed: Floats, moving: Floats) -> tuple[int, int]:
    """How far the picture has moved: up to half its width and a third of its height."""
    rows, columns = fixed.shape[0] // 3, fixed.shape[1] // 2
    padded = cv2.copyMakeBorder(moving, rows, rows, columns, columns, cv2.BORDER_CONSTANT)
    *_, (x, y) = cv2.minMaxLoc(cv2.matchTemplate(padded, fixed, cv2.TM_CCORR))
    return x - columns, y - rows
