"""A drop-in replacement for OpenCV's `VideoCapture`, for files."""

import math
import warnings
from collections.abc import Iterator, Sequence
from fractions import Fraction
from numbers import Integral
from typing import Any

import numpy as np

from vidkit.compat.reading import UnsupportedError, average_fps, open_video
from vidkit.errors import OptionError, SourceError, VidkitWarning
from vidkit.host.components import Pixels
from vidkit.video.video import Video

# The values of cv2's CAP_ and CAP_PROP_ constants.
_ANY, _FFMPEG = 0, 1900
_POS_MSEC, _POS_FRAMES, _POS_AVI_RATIO, _WIDTH, _HEIGHT, _FPS, _FOURCC, _COUNT, _FORMAT = range(9)
_CONVERT_RGB, _SAR_NUM, _SAR_DEN, _BACKEND = 16, 40, 41, 42
_BITRATE, _ORIENTATION_META, _ORIENTATION_AUTO, _HW_ACCELERATION, _N_THREADS = 47, 48, 49, 50, 70
#: Settings that OpenCV can change for a file, and the only value that each has here.
_FIXED = {_CONVERT_RGB: 1, _ORIENTATION_AUTO: 1, _HW_ACCELERATION: 0}
#: Up to this one, the other properties are a camera's, and no file has them.
_LAST_OF_CAMERAS = 45
_NO_SUCH_PROPERTY = -1.0

_FRAMES_PER_REQUEST = 256
_LIVE = ("rtsp://", "rtsps://", "rtmp://", "rtp://", "udp://", "tcp://", "srt://", "/dev/video")
_FOURCCS = {
    "mpeg4": "FMP4", "mjpeg": "MJPG", "vp8": "VP80", "vp9": "VP90", "av1": "AV01",
    "mpeg1video": "mpg1", "mpeg2video": "mpg2", "msmpeg4v3": "MP43",
}  # fmt: skip


class VideoCapture:
    """OpenCV's reader of BGR frames, with an exact count and exact seeking.

    >>> from vidkit.compat import VideoCapture
    >>> ok, frame = VideoCapture("video.mp4").read()
    >>> ok
    True
    """

    def __init__(
        self, filename: Any = None, apiPreference: int = _ANY, params: Sequence[int] = ()
    ) -> None:
        self._video: Video | None = None
        self._raises = self._has_grabbed = False
        self._position = 0
        self._last_decoded = -1
        self._ahead: Iterator[tuple[int, Pixels]] = iter(())
        if filename is not None:
            self.open(filename, apiPreference, params)

    def open(self, filename: Any, apiPreference: int = _ANY, params: Sequence[int] = ()) -> bool:
        """False, with a warning that gives the cause, if the file cannot be read."""
        self.release()
        if isinstance(filename, Integral) or (
            isinstance(filename, str) and filename.startswith(_LIVE)
        ):
            raise UnsupportedError(
                "vidkit reads files, not cameras or live streams. Use cv2.VideoCapture for those."
            )
        if apiPreference not in (_ANY, _FFMPEG):
            raise UnsupportedError(f"apiPreference={apiPreference} must be CAP_ANY or CAP_FFMPEG.")
        if len(params) % 2:
            raise OptionError(f"params={params} must be pairs of a property and its value.")
        settings = dict(zip(params[::2], params[1::2], strict=True))
        threads = settings.pop(_N_THREADS, 0)
        for prop, value in settings.items():
            _check_fixed(prop, value)
        try:
            self._video = open_video(filename, threads)
        except SourceError as error:
            if self._raises:
                raise
            warnings.warn(str(error), VidkitWarning, stacklevel=3)
        return self.isOpened()

    def isOpened(self) -> bool:
        return self._video is not None

    def release(self) -> None:
        if self._video is not None:
            self._video.close()
        self._video, self._position, self._has_grabbed = None, 0, False
        self._last_decoded, self._ahead = -1, iter(())

    def grab(self) -> bool:
        """Move to the next frame. Only `retrieve` decodes it."""
        self._has_grabbed = self._video is not None and self._position < len(self._video)
        self._position += self._has_grabbed
        if self._raises and not self._has_grabbed:
            raise SourceError("There is no next frame.")
        return self._has_grabbed

    def retrieve(self, image: Pixels | None = None, flag: int = 0) -> tuple[bool, Any]:
        """A lost frame raises `DamagedFrameError`, as `False` would pass for the end."""
        import cv2

        if flag:
            raise UnsupportedError(f"flag={flag} must be 0: vidkit retrieves only the frame.")
        if self._video is None or not self._has_grabbed:
            return False, None
        pixels = self._decode(self._video, self._position - 1)
        return True, cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR, pixels if image is None else image)

    def _decode(self, video: Video, index: int) -> Pixels:
        """Frames that are read in order come from one request, which is quicker."""
        follows, self._last_decoded = index == self._last_decoded + 1, index
        if follows:
            found = next(self._ahead, None)
            if found is None:
                stop = min(index + _FRAMES_PER_REQUEST, len(video))
                self._ahead = video.reader.stream(range(index, stop))
                found = next(self._ahead, None)
            if found and found[0] == index:
                return found[1]
        self._ahead = iter(())
        return video[index].pixels

    def read(self, image: Pixels | None = None) -> tuple[bool, Any]:
        self.grab()
        return self.retrieve(image)

    def get(self, propId: int) -> float:
        if self._video is None:
            return _NO_SUCH_PROPERTY
        info = self._video.info
        aspect = Fraction(info.pixel_aspect).limit_denominator(2**16)
        fourcc = _FOURCCS.get(str(info.codec), str(info.codec))
        known: dict[int, float] = {
            _POS_MSEC: 1000 * info.seconds[max(self._position - 1, 0)],
            _POS_FRAMES: self._position,
            _POS_AVI_RATIO: self._position / info.frame_count,
            _WIDTH: info.width,
            _HEIGHT: info.height,
            _FPS: average_fps(info),
            _FOURCC: int.from_bytes(fourcc.encode(), "little") if len(fourcc) == 4 else 0,
            _COUNT: info.frame_count,
            _SAR_NUM: aspect.numerator,
            _SAR_DEN: aspect.denominator,
            _BACKEND: _FFMPEG,
            _ORIENTATION_META: -info.rotation_degrees % 360,
            **_FIXED,
        }
        if bit_rate := info.header.get("bit_rate"):
            known[_BITRATE] = bit_rate // 1000
        if propId not in known and (propId == _FORMAT or propId > _LAST_OF_CAMERAS):
            raise UnsupportedError(f"vidkit cannot get property {propId}. See vidkit.open().info.")
        return float(known.get(propId, _NO_SUCH_PROPERTY))

    def set(self, propId: int, value: float) -> bool:
        """Seek. A property that no file can take, such as a camera's width, gives `False`."""
        if self._video is None:
            return False
        info = self._video.info
        if propId not in (_POS_MSEC, _POS_FRAMES, _POS_AVI_RATIO):
            if propId not in (_FORMAT, _CONVERT_RGB) and propId <= _LAST_OF_CAMERAS:
                warnings.warn(
                    f"A file's property {propId} cannot be set.", VidkitWarning, stacklevel=2
                )
                return False
            _check_fixed(propId, value)
            return True
        if math.isnan(value):
            raise OptionError("A position must be a number; it is NaN.")
        if propId == _POS_MSEC:
            seconds = max(value / 1000, 0)
            is_past = seconds >= (info.seconds[-1] + info.duration_seconds) / 2
            value = info.frame_count if is_past else int(info.indices_at(seconds, nearest=True))
        elif propId == _POS_AVI_RATIO:
            value = value * info.frame_count + 0.5
        self._position = int(np.clip(value, 0, info.frame_count))
        self._has_grabbed = self._position > 0
        return True

    def getBackendName(self) -> str:
        return "FFMPEG"

    def getExceptionMode(self) -> bool:
        return self._raises

    def setExceptionMode(self, enable: bool) -> None:
        self._raises = bool(enable)


def _check_fixed(prop: int, value: float) -> None:
    if _FIXED.get(prop) != value:
        raise UnsupportedError(
            f"vidkit cannot set property {prop} to {value}: it gives upright BGR frames, "
            "decoded on the CPU. Leave the property out."
        )
