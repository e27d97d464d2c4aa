"""Tone mapping from HDR (HLG and PQ, ITU-R BT.2100) to BT.709 SDR."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

HDR_TRANSFERS = _PQ, _HLG = 16, 18

# Light is counted in units of HDR's reference white (ITU-R BT.2408), which becomes SDR's white.
_WHITE_NITS, _HLG_PEAK_NITS, _PQ_PEAK_NITS = 203, 1000, 10_000
_HLG_SYSTEM_GAMMA, _SDR_GAMMA = 1.2, 2.4
# Below the knee light is kept as it is. Above, it bends towards white and never reaches it.
_KNEE = 0.7
_BT709, _BT2020 = 1, 9
_P3 = ((0.68, 0.32), (0.265, 0.69), (0.15, 0.06))
_PRIMARIES = {
    _BT709: ((0.64, 0.33), (0.3, 0.6), (0.15, 0.06)),
    _BT2020: ((0.708, 0.292), (0.17, 0.797), (0.131, 0.046)),
    11: _P3,
    12: _P3,
}
_D65 = (0.3127, 0.329)
# A strip's float copies stay in the processor's cache.
_STRIP_PIXELS = 2**15


def tone_mapped(signal: NDArray[Any], transfer: int, primaries: int) -> NDArray[np.uint8]:
    """Map HDR to BT.709 SDR, by a fixed curve that depends on no other frame and no metadata.

    Args:
        signal: Full-range RGB `(H, W, 3)`, as uint16 or, less exactly, as uint8.
        transfer: The ITU-T H.273 code: 16 for PQ, or 18 for HLG.
        primaries: The H.273 code. An unknown one counts as BT.2020.

    Example:
        >>> import numpy as np
        >>> from vidkit.support import tone_mapped
        >>> tone_mapped(np.full((1, 1, 3), 128, np.uint8), 18, 9).tolist()
        [[[144, 144, 144]]]
    """
    import cv2

    to_xyz = _to_xyz(primaries if primaries in _PRIMARIES else _BT2020)
    to_bt709 = np.linalg.solve(_to_xyz(_BT709), to_xyz)
    pixels = np.empty(signal.shape, np.uint8)
    rows = max(1, _STRIP_PIXELS // signal.shape[1])
    for top in range(0, len(signal), rows):
        light = _light(transfer, 256**signal.itemsize).take(signal[top : top + rows])
        gain: NDArray[Any] = np.ones(light.shape[:2], np.float32)
        if transfer == _HLG:
            luminance = np.maximum(cv2.transform(light, to_xyz[1:2]), 1e-9)
            gain = luminance ** (_HLG_SYSTEM_GAMMA - 1) * (_HLG_PEAK_NITS / _WHITE_NITS)
        light = np.maximum(cv2.transform(light, to_bt709), 1e-9)
        # One gain for all three channels keeps the hue.
        peak = np.maximum(np.maximum(light[..., 0], light[..., 1]), light[..., 2]) * gain
        over = np.maximum(peak - _KNEE, 0)
        gain *= (peak - over + over / (1 + over / (1 - _KNEE))) / peak
        light *= cv2.merge([gain] * 3)
        pixels[top : top + rows] = cv2.convertScaleAbs(light ** (1 / _SDR_GAMMA), alpha=255)
    return pixels


@cache
def _light(transfer: int, codes: int) -> NDArray[np.float32]:
    """Return a table from code to linear light: scene light for HLG, display for PQ."""
    signal = np.linspace(0, 1, codes)
    if transfer == _HLG:
        high = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        return np.where(signal <= 0.5, signal**2 / 3, high).astype(np.float32)
    root = signal ** (32 / 2523)
    ratio = np.maximum(root - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * root)
    return np.asarray(ratio ** (8192 / 1305) * _PQ_PEAK_NITS / _WHITE_NITS, np.float32)


def _to_xyz(primaries: int) -> NDArray[np.float64]:
    xyz = np.array([(x / y, 1, (1 - x - y) / y) for x, y in (*_PRIMARIES[primaries], _D65)]).T
    return np.asarray(xyz[:, :3] * np.linalg.solve(xyz[:, :3], xyz[:, 3]))
