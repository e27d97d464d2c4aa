"""What the detectors find."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Kind = Literal["cut", "dissolve", "fade"]


@dataclass(frozen=True)
class Transition:
    """The change from one shot to the next.

    Attributes:
        kind: `"cut"`, `"dissolve"` or `"fade"`.
        frame: The first frame of the new shot.
        seconds: When that frame starts.
        before: A frame that shows the old shot. For a cut it is the last that decodes.
        after: A frame that shows the new shot. For a cut it is `frame`.
        score: How clear the change is, up to 1. It is no probability.

    Example:
        >>> vidkit.Transition("cut", frame=50, seconds=2.0, before=49, after=50, score=0.8).kind
        'cut'
    """

    kind: Kind
    frame: int
    seconds: float
    before: int
    after: int
    score: float


class Candidate(NamedTuple):
    """A possible transition, in places of a run. `evidence` is 1 at the default threshold."""

    kind: Kind
    before: int
    first: int
    after: int
    evidence: float
