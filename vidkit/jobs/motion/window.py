"""Which part of the frame is analysed, and at what size."""

from typing import Any, NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkit.errors import OptionError
from vidkit.host.info import VideoInfo
from vidkit.jobs.motion.regions import Box, Size, region_map
from vidkit.jobs.motion.settings import MotionSettings
from vidkit.pictures.motion import resized_mask


class Window(NamedTuple):
    source_size: Size
    #: In the source's pixels.
    box: Box
    size: Size

    @classmethod
    def fitting(cls, source_size: Size, box: Box, max_side_pixels: int) -> Self:
        width, height = box[2] - box[0], box[3] - box[1]
        scale = min(1, max_side_pixels / max(width, height)) or 1
        return cls(source_size, box, (max(1, round(width * scale)), max(1, round(height * scale))))

    @classmethod
    def chosen(cls, job: MotionSettings, info: VideoInfo, watched: Box) -> Self:
        """Around the box of what is watched."""
        size, side = (info.width, info.height), job.analysed_side_pixels
        if not side or not (job.watch or job.watch_image):
            return cls.fitting(size, (0, 0, *size), side)
        left, top, right, bottom = watched
        # A small region is not enlarged, so its surroundings cost nothing and give it context.
        least = Window.fitting(size, (0, 0, *size), side).size
        left, right = _widened(left, right - left, least[0], info.width)
        top, bottom = _widened(top, bottom - top, least[1], info.height)
        return cls.fitting(size, (left, top, right, bottom), side)

    @property
    def is_whole(self) -> bool:
        return self.box == (0, 0, *self.source_size)

    @property
    def share(self) -> float:
        """Of the frame's area."""
        left, top, right, bottom = self.box
        return (right - left) * (bottom - top) / (self.source_size[0] * self.source_size[1])

    @property
    def frame_size(self) -> Size:
        """The whole frame at the scale of the analysis."""
        width, height = np.ceil(np.divide(self.source_size, self._steps()) - 1e-6).astype(int)
        return int(width), int(height)

    def part_of(self, frame: NDArray[Any]) -> NDArray[Any]:
        """A view of the window in a whole frame of any size."""
        if self.is_whole:
            return frame
        scale = np.tile(np.divide(frame.shape[1::-1], self.source_size), 2)
        left, top, right, bottom = (np.array(self.box) * scale).round().astype(int)
        left, top = min(left, frame.shape[1] - 1), min(top, frame.shape[0] - 1)
        return frame[top : max(bottom, top + 1), left : max(right, left + 1)]

    def pasted(self, analysed: NDArray[Any], frame: NDArray[Any]) -> NDArray[Any]:
        """`frame`, changed to show an analysed picture in the window."""
        part = self.part_of(frame)
        part[:] = cv2.resize(analysed, part.shape[1::-1])
        return frame

    def source_mask(self, mask: NDArray[Any]) -> NDArray[np.bool_]:
        if self.is_whole:
            return resized_mask(mask, self.source_size[::-1])
        whole = np.zeros(self.source_size[::-1], np.bool_)
        part = self.part_of(whole)
        part[:] = resized_mask(mask, part.shape)
        return whole

    def source_boxes(self, boxes: NDArray[Any]) -> NDArray[np.int32]:
        placed = boxes * np.tile(self._steps(), 2) + np.tile(self.box[:2], 2)
        return np.asarray(placed.round(), np.int32)

    def regions(self, job: MotionSettings, name: str) -> tuple[NDArray[np.uint8], ...]:
        """255 where it is watched, within the window, and where ignored, in the whole frame."""
        sizes = self.source_size, self.frame_size
        ignored = region_map("ignore", job.ignore, job.ignore_image, *sizes)
        watched = ~ignored
        if job.watch or job.watch_image:
            watched &= region_map("watch", job.watch, job.watch_image, *sizes)
        inside = cv2.resize(self.part_of(watched), self.size, interpolation=cv2.INTER_NEAREST)
        if not inside.any():
            raise OptionError(
                f"The regions leave nothing of {name} to watch. Give watch and ignore in "
                f"pixels of its {self.source_size[0]}x{self.source_size[1]} frame.",
                option="watch" if job.watch else "ignore",
            )
        return np.asarray(inside), ignored

    def holds(self, box: Box) -> bool:
        return bool(np.all(np.subtract(box, self.box) * (1, 1, -1, -1) >= 0))

    def _steps(self) -> NDArray[np.float64]:
        """Source pixels to an analysed one, across and down."""
        return np.asarray(np.subtract(self.box[2:], self.box[:2]) / self.size)


def _widened(start: int, length: int, least: int, limit: int) -> tuple[int, int]:
    wide = max(length, least)
    start = min(max(start - (wide - length) // 2, 0), limit - wide)
    return start, start + wide
