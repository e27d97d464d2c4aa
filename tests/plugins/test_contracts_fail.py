"""Each contract passes a sound component, and names the rule when one thing about it is wrong."""

import itertools
import threading

import numpy as np
import pytest
from pydantic import Field

import vidkit
from vidkit.errors import SourceError, TooShortError
from vidkit.testing import (
    ContractError,
    check_decoder,
    check_feature_loader,
    check_sampler,
    check_subtractor,
    check_transform,
    paint_number,
)

BUFFERS = {}
CALLS = itertools.count()


class PaintedReader(vidkit.Reader):
    def __init__(self, fault):
        self.fault, self.last, self.buffer = fault, -1, np.empty((20, 96, 128, 3), np.uint8)
        self.lock = threading.Lock() if fault == "holds a lock" else None
        seconds = np.arange(20) / 10 + (fault == "starts late")
        self.info = vidkit.VideoInfo(
            name="painted", frame_count=20, height=96, width=128, fps=10, seconds=seconds
        )

    def read(self, indices):
        late = self.fault == "one late" or (self.fault == "seeks badly" and indices[0] < self.last)
        self.last = indices[-1]
        frames = np.stack([paint_number(index + late) for index in indices])
        if self.fault == "reuses its buffer":
            self.buffer[: len(frames)] = frames
            return self.buffer[: len(frames)]
        return frames / 255 if self.fault == "floats" else frames

    def stream(self, indices):
        return super().stream([i for i in indices if i < 19 or self.fault != "overcounts"])


class Painted(vidkit.Decoder):
    """Paints its frames."""

    name = "painted"
    fault: str = Field("", description="What to get wrong.")

    def open(self, source):
        if source.read_bytes() != b"paint" and self.fault != "opens junk":
            raise (KeyError if self.fault == "raises its own" else SourceError)(source.name)
        return PaintedReader(self.fault)


class First(vidkit.Sampler):
    """Takes the first frame."""

    name = "first"
    fault: str = Field("", description="What to get wrong.")

    def indices(self, info, rng):
        match self.fault:
            case "flat":
                return np.array([0])
            case "past the end":
                return np.array([[0, 5]])
            case "unseeded":
                return np.array([[next(CALLS) % info.frame_count]])
            case "needs keyframes":
                return info.keyframes[None, :1]
            case "never enough":
                raise TooShortError("No.")
        return np.array([[0]])


class Scale(vidkit.Transform):
    """Scales to [0, 1]."""

    name = "scale"
    fault: str = Field("", description="What to get wrong.")

    def apply(self, frames, rng):
        if self.fault == "in place":
            frames //= 2
        clip = frames.astype(np.float32) / 255 + (next(CALLS) if self.fault == "unseeded" else 0)
        if self.fault == "reuses its array":
            clip = np.positive(clip, out=BUFFERS.setdefault(clip.shape, clip))
        return clip if self.fault == "channels last" else clip.transpose(3, 0, 1, 2)

    def prepare(self, frame):
        return frame[::-1] if self.fault == "prepares otherwise" else frame

    def regions(self, height, width, rng):
        return [(0, 0, width, height)] * (2 if self.fault == "extra region" else 1)


class Rows(vidkit.FeatureLoader):
    """Reads "rows" and then bytes, four to a row."""

    name = "rows"
    fault: str = Field("", description="What to get wrong.")

    def load(self, path):
        content = path.read_bytes()
        cut = len(content) % 4 and self.fault != "trusts the length"
        if cut or not content.startswith(b"rows"):
            raise SourceError("Bad." if self.fault == "names no file" else f"{path.name} is bad.")
        rows = np.frombuffer(content, np.uint8).reshape(-1, 4)
        for number in range(2):
            yield (
                {"rgb": rows}
                if self.fault == "dicts"
                else vidkit.FeatureRecord(
                    id=str(next(CALLS) if self.fault == "unsteady" else number),
                    streams={"rgb": rows},
                    max_len=8 + number * (self.fault == "uneven"),
                )
            )


class FirstFrameModel(vidkit.BackgroundModel):
    def __init__(self, fault):
        self.fault, self.seen = fault, SHARED_STATE if fault == "shares state" else []

    def apply(self, frame, learning_rate=None):
        self.seen.append(frame.astype(int))
        reference = self.seen[-2:][0] if self.fault == "shares state" else self.seen[0]
        moving = np.abs(frame - reference).max(axis=2) > (255 if self.fault == "blind" else 30)
        return moving if self.fault == "booleans" else moving.astype(np.uint8) * 255

    def apply_many(self, frames, learning_rate=None):
        masks = super().apply_many(frames) * np.uint8(self.fault != "blind to chunks")
        return np.roll(masks, self.fault == "shifts chunks", axis=1)

    def background(self):
        return self.seen[0].astype(np.uint8) * np.uint8(self.fault != "black background")


SHARED_STATE = []


class FirstFrame(vidkit.BackgroundSubtractor):
    """Compares with the first frame."""

    name = "first_frame"
    fault: str = Field("", description="What to get wrong.")

    def start(self):
        return FirstFrameModel(self.fault)


@pytest.fixture
def check(tmp_path):
    (tmp_path / "a.paint").write_bytes(b"paint")
    (tmp_path / "a.rows").write_bytes(b"rows" * 6)
    checks = {
        "decoder": lambda each: check_decoder(each, tmp_path / "a.paint", numbers=range(20)),
        "sampler": check_sampler,
        "transform": check_transform,
        "feature_loader": lambda each: check_feature_loader(each, tmp_path / "a.rows"),
        "subtractor": check_subtractor,
    }
    return lambda component: checks[component.kind](component)


@pytest.mark.parametrize(
    ("component", "fault", "rule"),
    [
        (Painted, "one late", "Frame 0 shows 1"),
        (Painted, "seeks badly", "differs from reading from the start"),
        (Painted, "reuses its buffer", "a later read overwrote one"),
        (Painted, "floats", "must be uint8"),
        (Painted, "overcounts", "frame_count is 20, but 19 decode"),
        (Painted, "starts late", "must start at 0"),
        (Painted, "holds a lock", "must pickle"),
        (Painted, "opens junk", "It raised nothing"),
        (Painted, "raises its own", "It raised KeyError"),
        (First, "flat", r"must be integers \(clips, T\)"),
        (First, "past the end", "outside the video"),
        (First, "unseeded", "one seed gave two samples"),
        (First, "needs keyframes", "with no keyframes.*TypeError"),
        (First, "never enough", "every video too short"),
        (Scale, "in place", "must not change its frames"),
        (Scale, "unseeded", "One seed gave two clips"),
        (Scale, "channels last", r"must give float32 \(3, T, h, w\)"),
        (Scale, "prepares otherwise", "prepare and then finish"),
        (Scale, "reuses its array", "Two clips share their memory"),
        (Scale, "extra region", "2 boxes for 1 crops"),
        (Rows, "dicts", "must yield vidkit.FeatureRecord"),
        (Rows, "uneven", "must agree"),
        (Rows, "unsteady", "twice gave different records"),
        (Rows, "names no file", "It said: Bad"),
        (Rows, "trusts the length", "cut to 23 bytes"),
        (FirstFrame, "booleans", "must be uint8"),
        (FirstFrame, "blind", "apply marked 0%"),
        (FirstFrame, "blind to chunks", "apply_many marked 0%"),
        (FirstFrame, "shifts chunks", "apply_many must give the masks of apply"),
        (FirstFrame, "shares state", "of a still scene for moving"),
        (FirstFrame, "black background", "must look like the still scene"),
    ],
)
def test_a_fault_is_named(check, component, fault, rule):
    check(component())
    with pytest.raises(ContractError, match=rule):
        check(component(fault=fault))


def test_a_component_and_its_options_need_help_text():
    class Undescribed(First):
        pass

    class UndescribedOption(First):
        """Described."""

        count: int = 1

    with pytest.raises(ContractError, match="Undescribed needs a docstring"):
        check_sampler(Undescribed())
    with pytest.raises(ContractError, match="'count' needs a docstring"):
        check_sampler(UndescribedOption())


def test_options_must_survive_json():
    class Called(First):
        """Described."""

        pick: object = Field(min, description="A function.")

    with pytest.raises(ContractError, match="must survive JSON"):
        check_sampler(Called())
