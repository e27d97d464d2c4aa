"""The largest frame that any built-in decoder accepts."""

from vidkit.errors import SourceError

MAX_FRAME_PIXELS = 8192 * 8192


def check_frame_size(name: str, height: int, width: int) -> None:
    if height * width > MAX_FRAME_PIXELS:
        raise SourceError(
            f"{name} has frames of {width}x{height}, which is too large: the limit is "
            f"{MAX_FRAME_PIXELS:,} pixels (8192x8192). Scale it down first."
        )
