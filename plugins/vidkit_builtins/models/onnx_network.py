"""Running a user's ONNX export with onnxruntime."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

import vidkit
from vidkit.errors import OptionError, SourceError, UnavailableError
from vidkit.support import Normalization, usable_cores
from vidkit_builtins.models.preprocessing import KINETICS, SIZE, over_frames, prepared

_CUDA, _CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
_INPUT_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}
_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class OnnxNetwork(vidkit.RunningModel):
    trained = None

    def __init__(self, path: Path, device: str, normalizes: bool) -> None:
        self.name, self._normalizes = path.name, normalizes
        use_gpu = device != "cpu" and _CUDA in onnxruntime.get_available_providers()
        if use_gpu and hasattr(onnxruntime, "preload_dlls"):
            onnxruntime.preload_dlls()  # It finds CUDA's libraries where pip has put them.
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
                "The two packages clash, so first pip uninstall onnxruntime onnxruntime-gpu, then "
                'pip install "onnxruntime-gpu[cuda,cudnn]". Or use "cpu".'
            )
        inputs = self._session.get_inputs()
        if (
            len(inputs) != 1
            or len(inputs[0].shape) not in (4, 5)
            or inputs[0].type not in _INPUT_TYPES
        ):
            found = " and ".join(f"{each.type} {each.shape}" for each in inputs)
            raise OptionError(
                f"{path.name} takes {found}; it must take one float input, "
                "(clips, 3, T, H, W) or (images, 3, H, W).",
                option="model",
            )
        self._input = inputs[0]
        self._takes_images = len(self._input.shape) == 4
        usual = (224, 224) if self._takes_images else (16, *SIZE)
        *frames, height, width = _fixed_sizes(self._input.shape[2:], usual)
        self.frames_per_clip, self.input_size = (*frames, 1)[0], (height, width)
        match self._session.get_outputs()[0].shape:
            case [_, int(count)]:
                self.class_count = count

    def normalization(self, applied: Normalization) -> Normalization:
        usual = _IMAGENET if self._takes_images else KINETICS
        return None if self._normalizes else applied or usual

    def prepare(self, frame: NDArray[np.uint8]) -> NDArray[np.float32]:
        if self._takes_images or self.input_size != SIZE:
            return super().prepare(frame)
        return prepared(frame, normalize=not self._normalizes)

    def classify(self, clips: NDArray[np.float32]) -> NDArray[np.float32]:
        return self._rows(clips, 0)

    def embed(self, clips: NDArray[np.float32]) -> NDArray[np.float32]:
        return self._rows(clips, -1)

    def _rows(self, clips: NDArray[np.float32], output: int) -> NDArray[np.float32]:
        if not self._takes_images:
            return self._run(clips, output)
        return over_frames(lambda images: self._run(images, output), clips)

    def _run(self, inputs: NDArray[np.float32], output: int) -> NDArray[np.float32]:
        count, *shape = _fixed_sizes(self._input.shape, inputs.shape)
        what, given = "images" if self._takes_images else "clips", inputs.shape[1:]
        if tuple(shape) != given:
            raise OptionError(
                f"{self.name} takes {what} shaped {tuple(shape)}, but these are {given}. "
                "Change the sampler or the transform to suit it.",
                option="model",
            )
        rows = []
        for start in range(0, len(inputs), count):
            # For an export with a fixed batch size, the last input is repeated to fill it.
            batch = inputs.take(range(start, start + count), axis=0, mode="clip")
            batch = batch.astype(_INPUT_TYPES[self._input.type], order="C", copy=False)
            try:
                outputs = self._session.run(None, {self._input.name: batch})
            except Exception as error:
                raise OptionError(
                    f"{self.name} fails on {what} shaped {given}: {error}", option="model"
                ) from error
            rows.append(outputs[output].reshape(count, -1))
        return np.concatenate(rows, dtype=np.float32)[: len(inputs)]


def _fixed_sizes(sizes: Sequence[object], otherwise: Sequence[int]) -> list[int]:
    """Return `sizes`, with `otherwise` in place of each dynamic axis (a name or `None`)."""
    pairs = zip(sizes, otherwise, strict=True)
    return [fixed if isinstance(fixed, int) else free for fixed, free in pairs]
