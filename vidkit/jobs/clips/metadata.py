"""A clip's times, in the form that transformers' video processors read."""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from transformers.video_utils import VideoMetadata

from vidkit.host.components import Pixels

# Processors round times down, so 3 s must not come back as 2.999... s.
_NUDGE_SECONDS = 1e-9


class ClipMetadata(VideoMetadata):  # type: ignore[misc]
    """Processors take a frame's time to be its index over `fps`.

    Where that is untrue, as at a variable rate, the index is the fraction that makes it true.
    """

    @classmethod
    def of(
        cls,
        pixels: Pixels,
        indices: NDArray[np.int64],
        seconds: NDArray[np.float64],
        fps: float | None,
        frame_count: int | None,
    ) -> Self:
        # Earlier releases saved neither, so the video is taken to end with the clip.
        frame_count = frame_count or int(indices.max()) + 1
        fps = fps or (float(indices.max() / seconds.max()) if seconds.max() else 1)
        places = (seconds + _NUDGE_SECONDS) * fps
        is_even = np.allclose(indices / fps, seconds, rtol=0, atol=_NUDGE_SECONDS)
        return cls(
            total_num_frames=frame_count,
            fps=fps,
            height=pixels.shape[1],
            width=pixels.shape[2],
            duration=frame_count / fps,
            video_backend="vidkit",
            frames_indices=(indices if is_even else places).tolist(),
        )

    @property
    def sampled_fps(self) -> float:
        """The clip's own rate. transformers would take it to be spread over the whole video."""
        span = float(np.ptp(self.timestamps))
        return (len(self.frames_indices) - 1) / span if span else float(self.fps)
