"""Contract tests for components: the rules that vidkit relies on, checked on generated input."""

import inspect
import json
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import numpy as np
from numpy.random import default_rng
from numpy.typing import NDArray

from vidkit.demo.numbered import numbered_video, paint_number, read_number
from vidkit.errors import TooShortError, VidkitError
from vidkit.files import Source
from vidkit.host.components import (
    BackgroundSubtractor,
    Component,
    Decoder,
    FeatureLoader,
    Pixels,
    Reader,
    Sampler,
    Transform,
)
from vidkit.host.info import VideoInfo
from vidkit.host.models import Model, RunningModel
from vidkit.host.records import FeatureRecord
from vidkit.host.registry import C, resolve
from vidkit.sources.entry import as_entry

_DEFAULT_FRAMES = 70

_SEEDS = range(4)
_FRAME_SIZES = ((240, 320), (321, 181), (24, 32))

_HEIGHT, _WIDTH = 45, 67
_STILL_FRAMES, _MOVING_FRAMES = 120, 4
_BOX = 12


class ContractError(VidkitError, AssertionError):
    """A component breaks a rule that vidkit relies on. It is also an `AssertionError`.

    Example:
        >>> from vidkit.testing import ContractError, check_sampler
        >>> class Beyond(vidkit.Sampler):
        ...     'The frame after the last.'
        ...     name = "beyond"
        ...     def indices(self, info, rng):
        ...         return [[info.frame_count]]
        >>> try:
        ...     check_sampler(Beyond())
        ... except ContractError as error:
        ...     print(error)
        On 1 frames at 30 fps with no keyframes, indices run from 1 to 1, outside the video.
    """


def require(holds: object, rule: str) -> None:
    if not holds:
        raise ContractError(rule)


@contextmanager
def must_work(rule: str) -> Iterator[None]:
    """Turn any other exception in the block into a `ContractError` that states `rule`."""
    try:
        yield
    except ContractError:
        raise
    except Exception as error:
        raise ContractError(f"{rule} It raised {type(error).__name__}: {error}") from error


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with TemporaryDirectory(prefix="vidkit-contract-") as folder:
        yield Path(folder)


def declared(base: type[C], choice: C | str) -> C:
    """Resolve a component, and check that its declaration suits panels, flags and workers."""
    component = resolve(base, choice)
    kind = type(component)
    require(isinstance(getattr(kind, "name", None), str), f'{kind.__name__} needs name = "...".')
    require(kind.__doc__, f"{kind.__name__} needs a docstring; it is the help text.")
    # Help text in docstrings is read from the source, which a class typed at a prompt lacks.
    if _has_source(kind):
        for option, field in kind.model_fields.items():
            require(field.description, f"The option {option!r} needs a docstring or description.")
    with must_work("Options must survive JSON, which is how notebooks and batches pass them."):
        again = kind(**json.loads(component.model_dump_json()))
        require(again == component, f"Options changed on their way through JSON: {again!r}.")
    with must_work("A component must pickle, to reach worker processes."):
        pickled(component)
    return component


def pickled(thing: object) -> object:
    """A copy made through pickle. A class defined in a function is returned unchecked."""
    if "<locals>" in type(thing).__qualname__:
        return thing
    return pickle.loads(pickle.dumps(thing))


def refuses_junk(read: Callable[[Path], object], suffix: str) -> None:
    """Check that `read` refuses an empty file and a random one, with an error that names it."""
    junk = {"an empty": b"", "a junk": np.random.default_rng(0).bytes(4096)}
    with scratch_folder() as folder:
        for description, content in junk.items():
            path = folder / f"unreadable{suffix}"
            path.write_bytes(content)
            rule = f"Given {description} file, it must raise a VidkitError that names the file."
            with must_work(rule):
                try:
                    read(path)
                except VidkitError as error:
                    require(path.name in str(error), f"{rule} It said: {error}")
                else:
                    raise ContractError(f"{rule} It raised nothing.")


def _has_source(kind: type[Component]) -> bool:
    try:
        inspect.getsource(kind)
    except (OSError, TypeError):
        return False
    return True


def check_decoder(
    decoder: Decoder | str, source: Source | None = None, *, numbers: Sequence[int] | None = None
) -> None:
    """Check that a decoder gives the same frames in any order, pickles, and refuses junk files.

    Args:
        decoder: The decoder, or its name.
        source: A small, undamaged source that it reads. By default, a generated H.264 MP4.
        numbers: The number that each frame of `source` shows, if `paint_number` painted them.

    Raises:
        ContractError: It breaks a rule, which the message states.

    Example:
        >>> from vidkit.testing import check_decoder
        >>> check_decoder("pyav")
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
    """Check that a loader's records are repeatable and pickle, and that bad files raise cleanly.

    Args:
        loader: The loader, or its name.
        source: A small, valid file of its format. Truncated copies of it are tried too.

    Raises:
        ContractError: It breaks a rule, which the message states.

    Example:
        >>> import numpy as np
        >>> from vidkit.testing import check_feature_loader
        >>> np.save("rows.npy", np.ones((10, 8), np.float32))
        >>> check_feature_loader("numpy", "rows.npy")
    """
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


def check_sampler(sampler: Sampler | str) -> None:
    """Check that a sampler gives valid indices, and takes all its randomness from `rng`.

    It is tried on short, long and variable-rate videos, with and without keyframes.

    Args:
        sampler: The sampler, or its name.

    Raises:
        ContractError: It breaks a rule, which the message states.

    Example:
        >>> from vidkit.testing import check_sampler
        >>> check_sampler(vidkit.sampler("tsn", train=True))
    """
    sampler = declared(Sampler, sampler)
    sampled = False
    for info in _videos():
        with must_work(f"On {info.name}, a sampler must give indices or raise TooShortError."):
            try:
                for seed in _SEEDS:
                    _check_indices(sampler, info, seed)
            except TooShortError:
                continue
        sampled = True
    require(sampled, "The sampler found every video too short, even one of an hour.")


def _videos() -> Iterator[VideoInfo]:
    for count, fps in ((1, 30), (2, 1), (7, 25), (64, 2), (300, 29.97), (108_000, 30)):
        for keyframes in (None, np.arange(0, count, 48)):
            yield VideoInfo.at_constant_rate(
                name=f"{count} frames at {fps} fps" + (" with no keyframes" * (keyframes is None)),
                frame_count=count,
                fps=fps,
                height=240,
                width=320,
                keyframes=keyframes,
            )
    steps = default_rng(0).choice([0.0, 0.02, 0.04, 0.5], 600)
    yield VideoInfo(
        name="600 frames at a variable rate",
        frame_count=600,
        height=240,
        width=320,
        fps=600 / (steps.sum() + 0.04),
        seconds=np.concatenate([[0], np.cumsum(steps[1:])]),
    )


def _check_indices(sampler: Sampler, info: VideoInfo, seed: int) -> None:
    indices = np.asarray(sampler.indices(info, default_rng(seed)))
    require(
        indices.ndim == 2 and indices.size and indices.dtype.kind in "iu",
        f"On {info.name}, indices must be integers (clips, T), "
        f"not {indices.dtype} {indices.shape}.",
    )
    require(
        indices.min() >= 0 and indices.max() < info.frame_count,
        f"On {info.name}, indices run from {indices.min()} to {indices.max()}, outside the video.",
    )
    require(
        np.array_equal(indices, sampler.indices(info, default_rng(seed))),
        f"On {info.name}, one seed gave two samples. Take all randomness from rng.",
    )


def check_transform(transform: Transform | str) -> None:
    """Check a transform's shapes, types and randomness on wide, tall and tiny frames.

    Args:
        transform: The transform, or its name.

    Raises:
        ContractError: It breaks a rule, which the message states.

    Example:
        >>> from vidkit.testing import check_transform
        >>> check_transform("r2plus1d")
    """
    transform = declared(Transform, transform)
    for height, width in _FRAME_SIZES:
        frames = np.stack([paint_number(number, height, width) for number in range(4)])
        with must_work(f"The transform must take frames of {width}x{height}."):
            for seed in _SEEDS:
                _check_clip(transform, frames, seed)
    if (normalization := transform.normalization()) is not None:
        require(np.shape(normalization) == (2, 3), "normalization must give 3 means and 3 stds.")


def _check_clip(transform: Transform, frames: Pixels, seed: int) -> None:
    given = frames.copy()
    clip = transform.apply(given, default_rng(seed))
    require(np.array_equal(given, frames), "apply must not change its frames; clips share them.")
    dtype = "uint8" if transform.keeps_bytes() else "float32"
    require(
        clip.dtype == dtype and clip.ndim in (4, 5) and clip.shape[-4:-2] == (3, len(frames)),
        f"apply must give {dtype} (3, T, h, w) or (crops, 3, T, h, w), "
        f"not {clip.dtype} {clip.shape} for T={len(frames)}.",
    )
    require(np.isfinite(clip).all(), "apply gave NaN or infinity.")
    require(
        np.array_equal(clip, transform.apply(frames, default_rng(seed))),
        "One seed gave two clips. Take all randomness from rng.",
    )
    prepared = np.stack([transform.prepare(frame) for frame in frames])
    finished = transform.finish(prepared, default_rng(seed))
    require(_close(clip, finished), "prepare and then finish must give what apply gives.")
    require(
        not np.may_share_memory(finished, transform.finish(prepared.copy(), default_rng(seed))),
        "Two clips share their memory. Return a new array each time; callers keep it.",
    )
    height, width = frames.shape[1:3]
    regions = transform.regions(height, width, default_rng(seed))
    crops = len(clip) if clip.ndim == 5 else 1
    require(
        len(regions) == crops or type(transform).regions is Transform.regions,
        f"regions gave {len(regions)} boxes for {crops} crops.",
    )


def _close(first: NDArray[Any], second: NDArray[Any]) -> bool:
    return first.shape == second.shape and np.allclose(first, second, atol=1e-5)


def check_model(model: Model | str, shape: tuple[int, int, int] = (16, 112, 112)) -> None:
    """Load a model, and check each method that it defines on random input.

    Args:
        model: The model, or its name.
        shape: The clips to give it, as `(frames, height, width)` with the sides in pixels.

    Raises:
        ContractError: It breaks a rule, which the message states.

    Example:
        >>> from vidkit.testing import check_model
        >>> class RunningColour(vidkit.RunningModel):
        ...     def embed(self, clips):
        ...         return clips.mean(axis=(2, 3, 4))
        >>> class Colour(vidkit.Model):
        ...     'A clip as its mean red, green and blue.'
        ...     name = "colour"
        ...     def start(self):
        ...         return RunningColour()
        >>> check_model(Colour(), shape=(1, 32, 32))
    """
    model, rng = declared(Model, model), np.random.default_rng(0)
    with must_work("start must load the model."):
        running = model.start()
    require(isinstance(running, RunningModel), "start must return a vidkit.RunningModel.")
    clips = rng.random((2, 3, *shape), np.float32)
    sounds = rng.random((2, running.sample_rate), np.float32) - 0.5
    frame = rng.integers(0, 256, (96, 128, 3), np.uint8)
    inputs = {"classify": clips, "embed": clips, "embed_sound": sounds, "detect": frame}
    own = [name for name in inputs if getattr(type(running), name) != getattr(RunningModel, name)]
    require(own, f"A running model must define one of {', '.join(inputs)}.")
    for name in own:
        with must_work(f"{name} must take {inputs[name].dtype} {inputs[name].shape}."):
            if name == "detect":
                for label, score, box in running.detect(frame):
                    is_sound = isinstance(label, str) and 0 <= score <= 1 and len(box) == 4
                    require(is_sound, "detect must give names, scores from 0 to 1, and boxes.")
                continue
            method = getattr(running, name)
            rows, alone = np.asarray(method(inputs[name])), method(inputs[name][1:])
            require(rows.shape[:-1] == (2,), f"{name} must give a row an input, not {rows.shape}.")
            same = np.abs(rows[1:] - alone).max() <= 0.01 * np.abs(rows).max()
            require(same, f"{name} must give an input the same finite row in any batch.")
    with must_work("prepare must take an RGB frame."):
        require(running.prepare(frame).shape[:-2] == (3,), "prepare must give (3, h, w).")


def check_subtractor(subtractor: BackgroundSubtractor | str) -> None:
    """Check that a subtractor ignores a noisy still scene, and marks a box that crosses it.

    Args:
        subtractor: The subtractor, or its name.

    Raises:
        ContractError: It breaks a rule, which the message states.

    Example:
        >>> from vidkit.testing import check_subtractor
        >>> check_subtractor("knn")
    """
    subtractor = declared(BackgroundSubtractor, subtractor)
    scene, frames, truth = _moving_box()
    with must_work("The subtractor must take uint8 RGB frames."):
        model, other = subtractor.start(), subtractor.start()
        require(model is not other, "start must give a new model each time.")
        given = frames.copy()
        masks = []
        for frame in given:
            masks.append(_checked(model.apply(frame), frame.shape[:2]))
            # If the two models shared state, this other scene would spoil the first one's masks.
            other.apply(255 - frame)
        require(np.array_equal(given, frames), "apply must not change its frame.")
        _check_quality(np.stack(masks), truth, "apply")

        chunked = subtractor.start()
        parts = [
            _checked(chunked.apply_many(part), part.shape[:3]) for part in np.split(frames, [1, 50])
        ]
        _check_quality(np.concatenate(parts), truth, "apply_many")
        # A model that draws random numbers, as OpenCV's KNN does, differs even from itself.
        again = subtractor.start()
        if np.array_equal(masks, [again.apply(frame) for frame in frames]):
            require(
                np.array_equal(masks, np.concatenate(parts)),
                "apply_many must give the masks of apply on each frame in turn.",
            )

        background = np.asarray(model.background())
        require(
            background.shape == scene.shape and background.dtype == np.uint8,
            f"background must be uint8 {scene.shape}, not {background.dtype} {background.shape}.",
        )
        require(
            np.abs(background - scene).mean() < 10, "background must look like the still scene."
        )
        _checked(model.apply(frames[0], 0.01), frames.shape[1:3])


def _moving_box() -> tuple[NDArray[np.float64], Pixels, NDArray[np.bool_]]:
    rng = np.random.default_rng(0)
    scene = rng.uniform(40, 110, (_HEIGHT, _WIDTH, 3))
    count = _STILL_FRAMES + _MOVING_FRAMES
    frames = (scene + rng.normal(0, 1, (count, *scene.shape))).round().astype(np.uint8)
    truth = np.zeros(frames.shape[:3], bool)
    for step in range(_MOVING_FRAMES):
        left = 4 + step * (_BOX + 3)
        truth[_STILL_FRAMES + step, 16 : 16 + _BOX, left : left + _BOX] = True
    frames[truth] = (250, 230, 190)
    return scene, frames, truth


def _checked(mask: Any, shape: tuple[int, ...]) -> Pixels:
    found = np.asarray(mask)
    require(
        found.shape == shape and found.dtype == np.uint8,
        f"A mask must be uint8 {shape}, not {found.dtype} {found.shape}.",
    )
    return found


def _check_quality(masks: Pixels, truth: NDArray[np.bool_], method: str) -> None:
    foreground = masks == 255
    false_alarms = foreground[_STILL_FRAMES - 10 : _STILL_FRAMES].mean()
    require(false_alarms < 0.05, f"{method} took {false_alarms:.0%} of a still scene for moving.")
    found = foreground[truth].mean()
    require(found > 0.5, f"{method} marked {found:.0%} of a bright moving box with 255.")
