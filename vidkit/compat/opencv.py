"""Drop-in replacements for OpenCV's `VideoCapture` (for files) and its MOG2 subtractor."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from numbers import Integral
from typing import Any, Protocol, cast

import numpy as np

from vidkit.compat.reading import UnsupportedError, average_fps, open_video
from vidkit.errors import OptionError, SourceError, VidkitWarning
from vidkit.host.components import BackgroundSubtractor, Pixels
from vidkit.host.registry import subtractor
from vidkit.video.video import Video

# The values of cv2's CAP_ and CAP_PROP_ constants.
_ANY, _FFMPEG = 0, 1900
_POS_MSEC, _POS_FRAMES, _POS_AVI_RATIO, _WIDTH, _HEIGHT, _FPS, _FOURCC, _COUNT, _FORMAT = range(9)
_CONVERT_RGB, _SAR_NUM, _SAR_DEN, _BACKEND = 16, 40, 41, 42
_BITRATE, _ORIENTATION_META, _ORIENTATION_AUTO, _HW_ACCELERATION, _N_THREADS = 47, 48, 49, 50, 70
#: Settings that OpenCV can change for a file, and the only value that each has here.
_FIXED = {_CONVERT_RGB: 1, _ORIENTATION_AUTO: 1, _HW_ACCELERATION: 0}
#: Any other property up to this number belongs to cameras, and no file has it.
_LAST_CAMERA_PROPERTY = 45
_NO_SUCH_PROPERTY = -1.0

_FRAMES_PER_REQUEST = 256
_LIVE = ("rtsp://", "rtsps://", "rtmp://", "rtp://", "udp://", "tcp://", "srt://", "/dev/video")
_FOURCCS = {
    "mpeg4": "FMP4", "mjpeg": "MJPG", "vp8": "VP80", "vp9": "VP90", "av1": "AV01",
    "mpeg1video": "mpg1", "mpeg2video": "mpg2", "msmpeg4v3": "MP43",
}  # fmt: skip


class VideoCapture:
    """A drop-in replacement for `cv2.VideoCapture` on files. It gives BGR frames, as that does.

    Unlike OpenCV's, its frame count and seeking are exact, and a damaged frame raises
    `DamagedFrameError` in place of looking like the end. `filename` may be anything that
    `vidkit.open` takes. Cameras, live streams and other backends raise `NotImplementedError`.

    Example:
        >>> import cv2
        >>> from vidkit.compat import VideoCapture
        >>> capture = VideoCapture("video.mp4")
        >>> capture.set(cv2.CAP_PROP_POS_FRAMES, 10)
        True
        >>> ok, frame = capture.read()
        >>> ok, frame.shape
        (True, (96, 128, 3))
    """

    def __init__(
        self, filename: Any = None, apiPreference: int = _ANY, params: Sequence[int] = ()
    ) -> None:
        self._video: Video | None = None
        self._raises = self._has_grabbed = False
        self._position = 0
        self._last_decoded = -1
        self._read_ahead: Iterator[tuple[int, Pixels]] = iter(())
        if filename is not None:
            self.open(filename, apiPreference, params)

    def open(self, filename: Any, apiPreference: int = _ANY, params: Sequence[int] = ()) -> bool:
        """Open a file. If it cannot be read, warn with the cause and return `False`."""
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
        self._last_decoded, self._read_ahead = -1, iter(())

    def grab(self) -> bool:
        """Move to the next frame. Only `retrieve` decodes it."""
        self._has_grabbed = self._video is not None and self._position < len(self._video)
        self._position += self._has_grabbed
        if self._raises and not self._has_grabbed:
            raise SourceError("There is no next frame.")
        return self._has_grabbed

    def retrieve(self, image: Pixels | None = None, flag: int = 0) -> tuple[bool, Any]:
        """Decode the grabbed frame. A damaged one raises, as `False` would pass for the end."""
        import cv2

        if flag:
            raise UnsupportedError(f"flag={flag} must be 0: vidkit retrieves only the frame.")
        if self._video is None or not self._has_grabbed:
            return False, None
        pixels = self._decode(self._video, self._position - 1)
        return True, cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR, pixels if image is None else image)

    def _decode(self, video: Video, index: int) -> Pixels:
        """Decode one frame. Consecutive frames are served from one stream, which is faster."""
        follows, self._last_decoded = index == self._last_decoded + 1, index
        if follows:
            found = next(self._read_ahead, None)
            if found is None:
                stop = min(index + _FRAMES_PER_REQUEST, len(video))
                self._read_ahead = video.reader.stream(range(index, stop))
                found = next(self._read_ahead, None)
            if found and found[0] == index:
                return found[1]
        self._read_ahead = iter(())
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
        if propId not in known and (propId == _FORMAT or propId > _LAST_CAMERA_PROPERTY):
            raise UnsupportedError(f"vidkit cannot get property {propId}. See vidkit.open().info.")
        return float(known.get(propId, _NO_SUCH_PROPERTY))

    def set(self, propId: int, value: float) -> bool:
        """Seek. A property that no file can take, such as a camera's width, gives `False`."""
        if self._video is None:
            return False
        info = self._video.info
        if propId not in (_POS_MSEC, _POS_FRAMES, _POS_AVI_RATIO):
            if propId not in (_FORMAT, _CONVERT_RGB) and propId <= _LAST_CAMERA_PROPERTY:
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


class _Mog2Model(Protocol):
    """The methods of the `mog2` subtractor's model that are used here."""

    def apply(self, frame: Any, learning_rate: float) -> Any: ...
    def apply_except(self, frame: Any, foreground: Any, learning_rate: float) -> Any: ...
    def background(self) -> Any: ...
    def retune(self, settings: BackgroundSubtractor) -> None: ...


def _float32(value: float) -> float:
    return float(np.float32(value))


def _accessors(
    option: str, stored_as: Callable[[Any], Any]
) -> tuple[Callable[[Any], Any], Callable[[Any, Any], None]]:
    """A getter, which gives the value as OpenCV stores it, and a setter."""

    def getter(self: "BackgroundSubtractorMOG2") -> Any:
        return stored_as(getattr(self._settings, option))

    def setter(self: "BackgroundSubtractorMOG2", value: Any) -> None:
        self._settings = subtractor("mog2", **self._settings.model_dump() | {option: value})
        self._model.retune(self._settings)

    return getter, setter


class BackgroundSubtractorMOG2:
    """OpenCV's methods, with its masks. Setters keep what the model has learnt."""

    def __init__(self, settings: BackgroundSubtractor) -> None:
        self._settings = settings
        self._model = cast(_Mog2Model, settings.start())

    def apply(self, image: Any, *arguments: Any, **keywords: Any) -> Any:
        """`apply(image[, knownForegroundMask][, fgmask[, learningRate]])`: the frame's mask."""
        # As in OpenCV, a second argument is `fgmask` unless the third cannot be a rate.
        names_known = len(arguments) > 1 and not np.isscalar(arguments[1])
        if names_known and (arguments[1] is not None or len(arguments) > 2):
            keywords["knownForegroundMask"], arguments = arguments[0], arguments[1:]
        return self._apply(image, *arguments, **keywords)

    def _apply(
        self,
        image: Any,
        fgmask: Any = None,
        learningRate: float = -1,
        *,
        knownForegroundMask: Any = None,
    ) -> Any:
        if knownForegroundMask is None:
            return _into(fgmask, self._model.apply(image, learningRate))
        known = np.asarray(knownForegroundMask) != 0
        return _into(fgmask, self._model.apply_except(image, known, learningRate))

    def getBackgroundImage(self, backgroundImage: Any = None) -> Any:
        """The scene without its foreground, in the frames' type."""
        image = self._model.background()
        return _into(backgroundImage, image[..., 0] if image.shape[2:] == (1,) else image)

    def getDefaultName(self) -> str:
        return "BackgroundSubtractor_MOG2"

    getBackgroundRatio, setBackgroundRatio = _accessors("background_ratio", _float32)
    getComplexityReductionThreshold, setComplexityReductionThreshold = _accessors(
        "complexity_reduction", _float32
    )
    getDetectShadows, setDetectShadows = _accessors("detect_shadows", bool)
    getHistory, setHistory = _accessors("history", int)
    getNMixtures, setNMixtures = _accessors("modes", int)
    getShadowThreshold, setShadowThreshold = _accessors("shadow_threshold", _float32)
    getShadowValue, setShadowValue = _accessors("shadow_value", int)
    getVarInit, setVarInit = _accessors("initial_variance", _float32)
    getVarMax, setVarMax = _accessors("max_variance", _float32)
    getVarMin, setVarMin = _accessors("min_variance", _float32)
    getVarThreshold, setVarThreshold = _accessors("variance_threshold", float)
    getVarThresholdGen, setVarThresholdGen = _accessors("match_threshold", _float32)


def createBackgroundSubtractorMOG2(
    history: int = 500,
    varThreshold: float = 16,
    detectShadows: bool = True,
    *,
    device: str = "auto",
) -> BackgroundSubtractorMOG2:
    """A drop-in replacement for `cv2.createBackgroundSubtractorMOG2`, with the same masks.

    Unlike OpenCV's, it refuses a setting that is out of range, ignores a fourth channel in the
    mask, and has no `read`, `write` or `save`. It adds `device`: `"auto"`, `"cpu"` or `"cuda"`.

    Example:
        >>> from vidkit.compat import createBackgroundSubtractorMOG2
        >>> subtractor = createBackgroundSubtractorMOG2(history=100)
        >>> subtractor.apply(vidkit.open("video.mp4")[0].pixels).shape
        (96, 128)
    """
    # OpenCV takes 0 or less to mean the default.
    given = {"history": history, "variance_threshold": varThreshold}
    options = {
        name: value
        for name, value in given.items()
        if not (isinstance(value, int | float | np.number) and value <= 0)
    }
    return BackgroundSubtractorMOG2(
        subtractor("mog2", detect_shadows=detectShadows, device=device, **options)
    )


def _into(given: Any, result: Any) -> Any:
    """Fill the caller's array if it fits, as OpenCV does with output arguments."""
    on_host = isinstance(given, np.ndarray) and isinstance(result, np.ndarray)
    if on_host and (given.shape, given.dtype) == (result.shape, result.dtype):
        given[...] = result
        return given
    return result
