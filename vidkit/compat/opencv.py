"""A stand-in for OpenCV's MOG2, over the `mog2` subtractor."""

from collections.abc import Callable
from typing import Any, Protocol, cast

import numpy as np

from vidkit.host.components import BackgroundSubtractor
from vidkit.host.registry import subtractor


class _Model(Protocol):
    """What the stand-in needs of mog2's model."""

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
        self._model = cast(_Model, settings.start())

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
    """As `cv2.createBackgroundSubtractorMOG2`. `device` is "auto", "cpu" or "cuda"."""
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
