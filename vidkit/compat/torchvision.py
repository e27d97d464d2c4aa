"""A drop-in replacement for R(2+1)D preprocessing built on torchvision's `VideoClips`."""

from typing import TYPE_CHECKING

from vidkit.errors import OptionError, TooShortError
from vidkit.files import Source
from vidkit.host.libraries import require
from vidkit.host.registry import sampler, transform
from vidkit.jobs.clips.job import sample_clips

if TYPE_CHECKING:
    import torch

#: This function's names for the `uniform` sampler's options.
_ARGUMENTS = {
    "clips": "batch_size",
    "frames_per_clip": "clip_len",
    "fps": "frame_rate",
    "strategy": "clip_strategy",
}


def process_video(
    video_path: Source,
    batch_size: int = 1,
    clip_len: int = 16,
    frame_rate: float = 4,
    clip_strategy: str = "uniform",
    device: "torch.device | str | None" = None,
    output_dtype: "torch.dtype | None" = None,
    *,
    normalize: bool = False,
) -> "torch.Tensor":
    """Make R(2+1)D-18's input from a video, as torchvision's `VideoClips` and transforms do.

    It takes the same frames, and its values are within 3/255 of torchvision's.

    Args:
        video_path: The video.
        batch_size: The number of clips.
        clip_len: The frames in each clip.
        frame_rate: The frames a second within a clip.
        clip_strategy: How the clips are placed: the `strategy` of the `uniform` sampler.
        device: Where to put the tensor. By default it stays on the CPU.
        output_dtype: A floating-point torch type. The default is float32.
        normalize: Whether to apply Kinetics-400's mean and deviation. Leave it off for a model
            that normalises its own input, as ONNX exports often do.

    Returns:
        `(batch_size, 3, clip_len, 112, 112)`, in [0, 1] unless it is normalised.

    Raises:
        TooShortError: The video is shorter than one clip. It is also a `ValueError`.

    Example:
        >>> from vidkit.compat import process_video
        >>> process_video("video.mp4", batch_size=2).shape
        torch.Size([2, 3, 16, 112, 112])
    """
    require("torch", "process_video")
    _check_destination(device, output_dtype)
    options = dict(zip(_ARGUMENTS, (batch_size, clip_len, frame_rate, clip_strategy), strict=True))
    try:
        uniform = sampler("uniform", **options)
    except OptionError as error:
        argument = _ARGUMENTS[str(error.option)]
        message = str(error).replace(f"uniform: {error.option}", argument, 1)
        raise OptionError(message, option=argument) from None
    try:
        r2plus1d = transform("r2plus1d", normalize=normalize)
        clips = sample_clips(video_path, sampler=uniform, transform=r2plus1d, as_stored=True)
    except TooShortError as error:
        shortfall = str(error).rpartition(" Lower ")[0]
        raise TooShortError(f"{shortfall} Lower clip_len, or raise frame_rate.") from None
    return clips.to_torch().to(device=device, dtype=output_dtype)


def _check_destination(device: "torch.device | str | None", dtype: "torch.dtype | None") -> None:
    import torch

    if dtype is not None and not (isinstance(dtype, torch.dtype) and dtype.is_floating_point):
        raise OptionError(
            f"output_dtype={dtype!r} must be a floating-point torch type, such as torch.float16: "
            "the values lie in [0, 1].",
            option="output_dtype",
        )
    try:
        torch.empty(0, device=device)
    # A build of torch without CUDA asserts.
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        cause = str(error).partition("\n")[0]
        raise OptionError(
            f'device={device!r} cannot be used; "cpu" always can. torch says: {cause}',
            option="device",
        ) from error
