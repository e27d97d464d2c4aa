"""A user's ONNX export."""

from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

import vidkit
from vidkit.errors import OptionError, SourceError, UnavailableError
from vidkit.support import Normalization, usable_cores

_CUDA, _CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
_INPUT_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


class OnnxNetwork(vidkit.RunningModel):
    trained = None

    def __init__(self, path: Path, device: str, normalizes: bool) -> None:
        self.name, self._normalizes = path.name, normalizes
        use_gpu = device != "cpu" and _CUDA in onnxruntime.get_available_providers()
        options = onnxruntime.SessionOptions()
        # The runtime ignores the variable by which batch workers share out the cores.
        options.intra_op_num_threads = usable_cores()
        try:
            self._session = onnxruntime.InferenceSession(
                path, options, [_CUDA if use_gpu else _CPU]
            )
        except Exception as error:  # The runtime's errors share no base of their own.
            raise SourceError(f"{path.name} does not load as an ONNX model: {error}") from error
        self.device = "cuda" if _CUDA in self._session.get_providers() else "cpu"
        if device == "cuda" != self.device:
            raise UnavailableError(
                'device="cuda" was asked for, but onnxruntime has no GPU. '
                'Install onnxruntime-gpu, or use "cpu".'
            )
        inputs = self._session.get_inputs()
        if len(inputs) != 1 or len(inputs[0].shape) != 5 or inputs[0].type not in _INPUT_TYPES:
            found = " and ".join(f"{each.type} {each.shape}" for each in inputs)
            raise OptionError(
                f"{path.name} takes {found}; it must take one float input (clips, 3, T, H, W).",
                option="model",
            )
        self._input = inputs[0]
        match self._session.get_outputs()[0].shape:
            case [_, int(count)]:
                self.class_count = count

    def normalization(self, applied: Normalization) -> Normalization:
        kinetics = vidkit.transform("r2plus1d", normalize=True).normalization()
        return None if self._normalizes else applied or kinetics

    def classify(self, clips: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.stack([self._run(clip, 0) for clip in clips])

    def embed(self, clips: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.stack([self._run(clip, -1) for clip in clips])

    def _run(self, clip: NDArray[np.float32], output: int) -> NDArray[np.float32]:
        # A size that the export left free is a name or `None`.
        sizes = zip(self._input.shape, (1, *clip.shape), strict=True)
        shape = tuple(fixed if isinstance(fixed, int) else free for fixed, free in sizes)
        if shape[1:] != clip.shape:
            raise OptionError(
                f"{self.name} takes clips shaped {shape[1:]}, but these are {clip.shape}. "
                "Change the sampler or the transform to suit it.",
                option="model",
            )
        batch = np.broadcast_to(clip, shape).astype(_INPUT_TYPES[self._input.type], order="C")
        try:
            outputs = self._session.run(None, {self._input.name: batch})
        except Exception as error:
            raise OptionError(
                f"{self.name} fails on clips shaped {clip.shape}: {error}", option="model"
            ) from error
        return np.asarray(outputs[output].reshape(shape[0], -1)[0], np.float32)
