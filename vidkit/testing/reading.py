"""The contracts of components that read files: decoders and feature loaders."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import cast

import numpy as np

from vidkit.demo.numbered import numbered_video, read_number
from vidkit.errors import VidkitError
from vidkit.files import Source
from vidkit.host.components import Decoder, FeatureLoader, Pixels, Reader
from vidkit.host.info import VideoInfo
from vidkit.host.records import FeatureRecord
from vidkit.sources.entry import as_entry
from vidkit.testing.checks import (
    declared,
    must_work,
    pickled,
    refuses_junk,
    require,
    scratch_folder,
)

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


def check_feature_loader(loader: FeatureLoader | str, source: Source) -> None:
    """Check a loader on a small valid file of its format, and on spoilt copies of that."""
    loader = declared(FeatureLoader, loader)
    path = as_entry(source).local_path()
    with must_work(f"The loader must read {path.name}."):
        require(isinstance(loader.claims(path), bool), "claims must return True or False.")
        records = list(loader.load(path))
        require(
            records and all(isinstance(record, FeatureRecord) for record in records),
            "load must yield vidkit.FeatureRecord objects, at least one.",
        )
        require(
            len({record.layout for record in records}) == 1,
            "A file's records must agree in their streams, widths, max_len and num_classes.",
        )
        again = list(loader.load(path))
        require(
            len(again) == len(records) and all(map(_same, records, again)),
            "Loading a file twice gave different records.",
        )
    with must_work("A record must pickle, to reach a DataLoader's workers."):
        copy = cast(FeatureRecord, pickled(records[0]))
        require(_same(records[0], copy), "A pickled record differs from the original.")
    refuses_junk(lambda junk: list(loader.load(junk)), path.suffix)
    _check_cut_copies(loader, path)


def _same(first: FeatureRecord, second: FeatureRecord) -> bool:
    return (first.id, first.label_ids, first.layout) == (
        second.id,
        second.label_ids,
        second.layout,
    ) and all(
        np.array_equal(first.data(stream), second.data(stream), equal_nan=True)
        for stream in first.streams
    )


def _check_cut_copies(loader: FeatureLoader, path: Path) -> None:
    content = path.read_bytes()
    with scratch_folder() as folder:
        cut = folder / path.name
        for size in (0, 1, len(content) // 3, len(content) - 1):
            cut.write_bytes(content[:size])
            with must_work("claims sees every file that is loaded, and must never raise."):
                loader.claims(cut)
            rule = f"A file cut to {size} bytes must give records or a VidkitError."
            with must_work(rule), suppress(VidkitError):
                for record in loader.load(cut):
                    for stream in record.streams:
                        record.data(stream)
