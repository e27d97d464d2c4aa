"""The decoder's contract: frame `i` is the same frame however it is asked for."""

from collections.abc import Iterator, Sequence
from hashlib import sha256
from typing import cast

import numpy as np

from vidkit.demo.numbered import numbered_video, read_number
from vidkit.files import Source
from vidkit.host.components import Decoder, Pixels, Reader
from vidkit.sources.entry import as_entry
from vidkit.testing.contracts.common import (
    declared,
    must_work,
    pickled,
    refuses_junk,
    require,
    scratch_folder,
)
from vidkit.video.info import VideoInfo

_DEFAULT_FRAMES = 70


def check_decoder(
    decoder: Decoder | str, source: Source | None = None, *, numbers: Sequence[int] | None = None
) -> None:
    """Check a decoder on an undamaged `source` (default: a numbered H.264 MP4).

    `numbers` are those that the source's frames show, if `paint_number` painted them.
    """
    decoder = declared(Decoder, decoder)
    if source is None:
        with scratch_folder() as folder:
            video = numbered_video(folder / "numbered.mp4", _DEFAULT_FRAMES)
            check_decoder(decoder, video, numbers=range(_DEFAULT_FRAMES))
        return
    path = as_entry(source).local_path()
    with must_work(f"The decoder must read {path.name}."):
        require(isinstance(decoder.claims(path), bool), "claims must return True or False.")
        with decoder.open(path) as reader:
            _check_info(reader.info)
            digests = _read_in_order(reader, numbers)
        with decoder.open(path) as reader:
            _check_any_order(reader, digests)
            _check_pickling(reader, digests)
    with must_work("Closing a reader twice must be harmless."):
        reader.close()
    refuses_junk(lambda junk: decoder.open(junk).close(), "".join(path.suffixes))


def _check_info(info: VideoInfo) -> None:
    require(isinstance(info, VideoInfo), "A reader's info must be a vidkit.VideoInfo.")
    require(
        info.frame_count > 0 and 0 < info.fps < np.inf,
        f"frame_count and fps must be positive, not {info.frame_count} and {info.fps}.",
    )
    require(np.shape(info.seconds) == (info.frame_count,), "info.seconds needs a time per frame.")
    require(
        info.seconds[0] == 0 and (np.diff(info.seconds) >= 0).all(),
        "info.seconds must start at 0 and never decrease.",
    )
    require(
        info.keyframes is None or np.isin(info.keyframes, np.arange(info.frame_count)).all(),
        "info.keyframes must be frame numbers.",
    )


def _read_in_order(reader: Reader, numbers: Sequence[int] | None) -> list[bytes]:
    count = reader.info.frame_count
    require(
        numbers is None or len(numbers) == count,
        f"info.frame_count is {count}, but the source has {len(numbers or ())} frames.",
    )
    digests: list[bytes] = []
    for index, frame in reader.stream(range(count)):
        require(index == len(digests), f"stream gave frame {index} in place of {len(digests)}.")
        digests.append(_digest(frame, reader.info))
        if numbers is not None:
            shown = read_number(frame)
            require(shown == numbers[index], f"Frame {index} shows {shown}, not {numbers[index]}.")
    require(len(digests) == count, f"info.frame_count is {count}, but {len(digests)} decode.")
    return digests


def _requests(count: int) -> Iterator[list[int]]:
    """Both ends, a repeat, a run, steps backwards, and scattered frames."""
    middle = count // 2
    for index in (count - 1, 0, 0, middle, middle + 1, middle + 2, middle - 1, middle - 2):
        yield [index % count]
    rng = np.random.default_rng(0)
    for size in (1, 1, 2, 5, 16):
        yield np.unique(rng.integers(count, size=size)).tolist()


def _check_any_order(reader: Reader, digests: list[bytes]) -> None:
    kept: list[tuple[int, Pixels]] = []
    for indices in _requests(len(digests)):
        frames = reader.read(indices)
        require(
            isinstance(frames, np.ndarray) and len(frames) == len(indices),
            f"read({indices}) must give an array of {len(indices)} frames.",
        )
        for index, frame in zip(indices, frames, strict=True):
            require(
                _digest(frame, reader.info) == digests[index],
                f"Frame {index} from read({indices}) differs from reading from the start.",
            )
            kept.append((index, frame))
    streamed = list(reader.stream(indices))
    require([index for index, _ in streamed] == indices, f"stream({indices}) gave other frames.")
    require(
        all(_digest(frame, reader.info) == digests[index] for index, frame in kept + streamed),
        "Frames must stay as they were given; a later read overwrote one.",
    )


def _check_pickling(reader: Reader, digests: list[bytes]) -> None:
    with must_work("A reader must pickle, to reach a DataLoader's workers."):
        copy = cast(Reader, pickled(reader))
        last = _digest(copy.read([len(digests) - 1])[0], copy.info)
        copy.close()
    require(last == digests[-1], "A pickled reader gave another frame than the original.")


def _digest(frame: Pixels, info: VideoInfo) -> bytes:
    shape = (info.height, info.width, 3)
    require(
        frame.shape == shape and frame.dtype == np.uint8,
        f"A frame must be uint8 {shape}, not {frame.dtype} {frame.shape}.",
    )
    return sha256(frame.tobytes()).digest()
