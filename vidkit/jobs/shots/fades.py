"""Finding fades: a picture that sinks into a plain colour, or rises from one."""

from collections.abc import Iterator

import numpy as np

from vidkit.jobs.shots.thumbnails import Thumbnails
from vidkit.jobs.shots.transition import Candidate

_LONGEST_RAMP_SECONDS = 2
# A plain colour that lasts longer is a shot of its own.
_LONGEST_HOLD_SECONDS = 1
# Contrasts, in levels of 255: the most of a plain frame, and the least of a picture.
_PLAIN, _PICTURE = 3, 10


def find_fades(run: Thumbnails) -> Iterator[Candidate]:
    """A fade from or to the run's own end has `first` 0: it hides other candidates, no more."""
    contrast, last = run.contrast, len(run) - 1
    # A fast fade may turn before a frame is quite black or white.
    padded = np.pad(contrast, 3, "edge")
    sinks = contrast < 0.45 * np.minimum(padded[:-6], padded[6:])
    is_plain = (contrast < _PLAIN) | (sinks & (abs(run.brightness - 128) > 85))
    edges = np.flatnonzero(np.diff(is_plain, prepend=False, append=False)).reshape(-1, 2)
    for start, stop in edges.tolist():
        before, after = _top(run, start, -1), _top(run, stop - 1, 1)
        is_out, is_in = before < start - 1, after > stop
        if stop - start > run.frames_in(_LONGEST_HOLD_SECONDS):
            if is_out:
                yield Candidate("fade", before, start, start + 2, np.inf)
            if is_in:
                yield Candidate("fade", stop - 3, stop, after, np.inf)
        elif is_out or is_in:
            # Beside a hard cut, the boundary is the cut.
            first = (start + stop) // 2 if is_out and is_in else stop if is_out else start
            is_between = start > 0 and stop <= last
            before, after = max(0, min(before, start - 1)), min(last, max(after, stop))
            yield Candidate("fade", before, first * is_between, after, np.inf)


def _top(run: Thumbnails, plain: int, direction: int) -> int:
    """Where contrast stops growing on one side of a plain frame; that frame if it has no ramp."""
    ramp = run.contrast[plain::direction][: run.frames_in(_LONGEST_RAMP_SECONDS) + 1]
    top = 0
    for place in range(1, len(ramp)):
        # Half the pace so far will do, and a picture may be held for a few frames.
        if ramp[place] - ramp[top] > 0.4 * (ramp[top] - ramp[0]) / max(top, 1) * (place - top):
            top = place
        elif place - top > 3:
            break
    rises = np.diff(ramp[: top + 1])
    is_ramp = top > 1 and ramp[top] > _PICTURE and rises.max() < 0.7 * rises.sum()
    return plain + direction * top * bool(is_ramp)
