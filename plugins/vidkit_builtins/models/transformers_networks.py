"""Image, video, text and sound encoders and object detectors from transformers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from PIL import Image

import vidkit
from vidkit.errors import SourceError, UnavailableError
from vidkit.support import Detection, Normalization
from vidkit_builtins.models.devices import to_device
from vidkit_builtins.models.files import fetch_tokenizer
from vidkit_builtins.models.preprocessing import Floats, explaining_errors, over_frames

_LOCAL = {"local_files_only": True, "trust_remote_code": False}
# Weights that a checkpoint may lack: one is never used here, and the other only in training.
_SPARE_WEIGHTS = ("pooler.", "masked_spec_embed")
_LEAST_SCORE = 0.1
# By `model_type`: what a model must be told in order to see every patch, or to pool.
_OPTIONS: dict[str, dict[str, Any]] = {
    "vit_mae": {"mask_ratio": 0.0},
    "data2vec-vision": {"add_pooling_layer": True},
}
# These have no pooler, and their features are the mean over all positions.
_MEAN_POOLED = (
    "ijepa", "poolformer", "pvt_v2", "segformer", "swiftformer", "timesformer", "videomae",
)  # fmt: skip


def load_network(folder: Path, location: str, device: str) -> vidkit.RunningModel:
    """Load the folder of `location` as a detector or an encoder, by its config."""
    with _quiet():
        config = transformers.AutoConfig.from_pretrained(folder, **_LOCAL)
        saved_as = (config.architectures or [""])[0]
        detects = saved_as.endswith("ForObjectDetection")
        kind = transformers.AutoModelForObjectDetection if detects else transformers.AutoModel
        if saved_as.endswith("VisionModelWithProjection"):  # AutoModel would drop the projection.
            kind = getattr(transformers, saved_as)
        options = _LOCAL | _OPTIONS.get(config.model_type, {})
        module, report = kind.from_pretrained(
            folder, use_safetensors=True, dtype=torch.float32, output_loading_info=True, **options
        )
        # transformers fills these with random numbers.
        missing = sorted(report["missing_keys"])
        if needed := [key for key in missing if not any(each in key for each in _SPARE_WEIGHTS)]:
            raise ValueError(f"it lacks weights such as {needed[0]}")
        if module.main_input_name in ("input_values", "input_features"):
            extractor = transformers.AutoFeatureExtractor.from_pretrained(folder, **_LOCAL)
            encoder = module.get_encoder() if config.is_encoder_decoder else module
            return SoundEncoder(to_device(encoder, device), extractor)
        processor = transformers.AutoImageProcessor.from_pretrained(folder, **_LOCAL)
    if detects:
        return ObjectDetector(to_device(module, device), processor)
    if hasattr(module, "get_text_features") and hasattr(module, "get_image_features"):
        return PictureAndTextEncoder(to_device(module, device), processor, location)
    # Hiera's pooler only normalises the mean, which it does untrained too.
    has_pooler = config.model_type == "hiera" or not any("pooler." in key for key in missing)
    return PictureEncoder(to_device(module, device), processor, has_pooler)


class PictureEncoder(vidkit.RunningModel):
    def __init__(self, module: Any, processor: Any, has_pooler: bool) -> None:
        self._module, self._processor, self._has_pooler = module, processor, has_pooler
        self.frames_per_clip = getattr(module.config, "num_frames", 1)
        self._has_class_token = any("cls_token" in name for name, _ in module.named_parameters())

    def normalization(self, applied: Normalization) -> Normalization:
        processor = self._processor
        return (processor.image_mean, processor.image_std) if processor.do_normalize else None

    def prepare(self, frame: NDArray[np.uint8]) -> Floats:
        pixels = self._processor(Image.fromarray(frame), return_tensors="np")["pixel_values"]
        return np.asarray(pixels.reshape(pixels.shape[-3:]), np.float32)

    def embed(self, clips: Floats) -> Floats:
        with explaining_errors(self.name, clips):
            if self.frames_per_clip == 1:
                return over_frames(self._pooled, clips)
            return self._pooled(clips.swapaxes(1, 2))

    @torch.inference_mode()
    def _pooled(self, pixels: Floats) -> Floats:
        # A model of pictures and text, such as CLIP, has a method for the pictures alone.
        run = getattr(self._module, "get_image_features", self._module)
        given, kind = {"pixel_values": torch.from_numpy(pixels)}, self._module.config.model_type
        if kind == "vit_mae":  # It orders the patches by this, or else at random.
            patches = self._module.embeddings.patch_embeddings.num_patches
            given["noise"] = torch.arange(patches).expand(len(pixels), -1)
        pooled = self._features(run(**{name: each.to(self.device) for name, each in given.items()}))
        # Three axes would be a row for each token.
        if not torch.is_tensor(pooled) or pooled.ndim == 3 or len(pooled) != len(pixels):
            raise SourceError(
                f"{self.name} is a {kind} model, which has no pooled output, class token or other "
                "known way to one row for a picture. Choose another, or export it to ONNX with "
                "the row as its last output."
            )
        return np.asarray(pooled.flatten(1).cpu())

    def _features(self, output: Any) -> Any:
        """What the model's own head would read, or `None` if that is unknown."""
        if "image_embeds" in output:
            return output.image_embeds
        if "cls_token_value" in output:
            return output.cls_token_value[:, 0]
        if self._has_pooler and "pooler_output" in output:
            return output.pooler_output
        if (states := output.get("last_hidden_state")) is None:
            return None
        if self._module.config.model_type in _MEAN_POOLED:
            return states.mean(dim=1 if states.ndim == 3 else (2, 3))
        return states[:, 0] if self._has_class_token else None


class PictureAndTextEncoder(PictureEncoder):
    """A model such as SigLIP or CLIP. Only text needs its tokenizer, which loads on first use."""

    def __init__(self, module: Any, processor: Any, location: str) -> None:
        super().__init__(module, processor, has_pooler=True)
        self._location = location
        # A batch asks for the same texts for every source.
        self._text_row = lru_cache(maxsize=4096)(self._encode)

    def embed_text(self, texts: Sequence[str]) -> Floats:
        return np.stack([self._text_row(text) for text in texts])

    @torch.inference_mode()
    def _encode(self, text: str) -> Floats:
        # SigLIP pools the last position, so it needs the padding that it was trained with.
        length = self._module.config.text_config.max_position_embeddings
        tokens = self._tokenizer(
            text, padding="max_length", max_length=length, truncation=True, return_tensors="pt"
        )
        output = self._module.get_text_features(**tokens.to(self.device))
        return np.asarray(output.pooler_output[0].cpu())

    @cached_property
    def _tokenizer(self) -> Any:
        folder = fetch_tokenizer(self._location)
        try:
            with _quiet():
                return transformers.AutoTokenizer.from_pretrained(folder, **_LOCAL)
        except Exception as error:  # Files that are not a tokenizer's can fail in any way.
            cause = " ".join(str(error).split())
            if "sentencepiece" in cause.lower() and not find_spec("sentencepiece"):
                raise UnavailableError(
                    f"{self.name} needs sentencepiece to read text. "
                    "Install with: pip install sentencepiece"
                ) from error
            raise SourceError(
                f"The tokenizer of {self.name} does not load ({cause:.200}). Choose another model."
            ) from error


class SoundEncoder(vidkit.RunningModel):
    def __init__(self, module: Any, extractor: Any) -> None:
        self._module, self._extractor = module, extractor
        self.sample_rate = extractor.sampling_rate

    @torch.inference_mode()
    def embed_sound(self, samples: Floats) -> Floats:
        with explaining_errors(self.name, samples):
            given = self._extractor(list(samples), sampling_rate=self.sample_rate)
            values = torch.from_numpy(np.asarray(given[self._module.main_input_name], np.float32))
            states = self._module(values.to(self.device)).last_hidden_state
        # Whisper pads every window to 30 s, which is no part of the sound.
        real = samples.shape[1] / getattr(self._extractor, "n_samples", samples.shape[1])
        return np.asarray(states[:, : max(1, round(real * states.shape[1]))].mean(dim=1).cpu())


class ObjectDetector(vidkit.RunningModel):
    def __init__(self, module: Any, processor: Any) -> None:
        self._module, self._processor = module, processor
        self.class_names = [name for _, name in sorted(module.config.id2label.items())]

    @torch.inference_mode()
    def detect(self, frame: NDArray[np.uint8]) -> list[Detection]:
        given = self._processor(Image.fromarray(frame), return_tensors="pt").to(self.device)
        [found] = self._processor.post_process_object_detection(
            self._module(**given), threshold=_LEAST_SCORE, target_sizes=[frame.shape[:2]]
        )
        rows = zip(*(found[key].tolist() for key in ("labels", "scores", "boxes")), strict=True)
        names = self._module.config.id2label
        return [(names[label], score, tuple(box)) for label, score, box in rows]


@contextmanager
def _quiet() -> Iterator[None]:
    """Hide transformers' progress bars, and its report on heads that are left out on purpose."""
    logging = transformers.utils.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
