"""What a peer's answers amount to, in a word, a sentence and a picture."""

import re
from collections.abc import Sequence

from vidkit.jobs.audit.findings import Finding
from vidkit.jobs.audit.matching import Match
from vidkit.jobs.audit.peers import PEERS, Answer
from vidkit.pictures.audit import side_by_side_jpeg
from vidkit.video.info import VideoInfo

_FAILURES = {"hung": "hangs", "crashed": "crashes", "raised": "fails"}
# decord's messages start with the time and a place in its source.
_LOG_PREFIX = re.compile(r"\[\d\d:\d\d:\d\d\] \S+: ")
_LONGEST_CAUSE = 200


def judge(
    peer: str, answer: Answer, matches: Sequence[Match], info: VideoInfo
) -> tuple[str, Finding | None]:
    """The word for the peer's column, and a finding unless it was right."""
    label = PEERS[peer].label
    if not answer.installed:
        return "not installed", None
    if answer.failure:
        verdict = _FAILURES[answer.failure.reason]
        cause = _LOG_PREFIX.sub("", str(answer.failure)).partition("\n")[0][:_LONGEST_CAUSE]
        return verdict, Finding(peer, f"{label} {verdict} on this file. {cause.rstrip('. ')}.")
    wrong = [match for match in matches if match.got != match.asked]
    miscount = _miscount(label, answer.frame_count, info)
    if not wrong:
        if miscount:
            return "wrong count", Finding(peer, miscount)
        return "exact" if matches else "not checked", None
    worst = max(wrong, key=_how_telling)
    instead = _instead(worst, info)
    message = (
        f"{label}'s seeking misses {len(wrong)} of {len(matches)} frames tried. "
        f"Asked for frame {worst.asked}, it returns {instead}. {miscount}"
    ).rstrip()
    if worst.returned is None:
        return "fails", Finding(peer, message)
    captions = (f"frame {worst.asked}", f"{label}: {instead}")
    evidence = side_by_side_jpeg(worst.right.thumbnail, worst.returned.thumbnail, captions)
    return "other frames", Finding(peer, message, evidence)


def _miscount(label: str, stated: int | None, info: VideoInfo) -> str:
    if stated is None or stated == info.frame_count:
        return ""
    # Without a duration, OpenCV states zero or a huge negative number.
    claim = f"counts {stated}" if stated > 0 else "cannot count the"
    return f"{label} {claim} frames; there are {info.frame_count}."


def _how_telling(match: Match) -> tuple[bool, float]:
    if match.returned is None:
        return False, -1
    if match.returned.size != match.right.size:
        return False, float(match.right.luma().std())
    return match.got is not None, match.returned.levels_from(match.right)


def _instead(match: Match, info: VideoInfo) -> str:
    if match.returned is None:
        return "nothing"
    if match.returned.size != match.right.size:
        height, width = match.returned.size
        return f"a {width}x{height} picture, not {info.width}x{info.height}"
    return "a picture not in the video" if match.got is None else f"frame {match.got}"
