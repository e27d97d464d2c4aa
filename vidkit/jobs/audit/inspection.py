"""Auditing one video: its frames, its headers, and what OpenCV and decord read of it."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from math import ceil
from typing import Any

import cv2
import numpy as np

from vidkit.errors import SourceError, TooShortError
from vidkit.host.components import Progress, Sampler
from vidkit.host.info import VideoInfo
from vidkit.jobs.audit.findings import Finding
from vidkit.jobs.audit.fingerprint import Fingerprint, Fingerprinter, thumbnail
from vidkit.jobs.audit.matching import Match, Matcher
from vidkit.jobs.audit.peers import PEERS, Answer, Glimpse, ask_peers, choose_probes
from vidkit.jobs.audit.pictures import side_by_side_jpeg
from vidkit.jobs.audit.stillness import Stillness
from vidkit.video.video import Video

_MOST_LOST_NAMED, _FEWEST_PROBES = 8, 2
# Cameras pad their values to 12 or 16 bits. Two unused bits leave a quarter of the range.
_LEAST_PADDED_BITS, _QUARTER_LEVEL = 12, 64

_FAILURES = {"hung": "hangs", "crashed": "crashes", "raised": "fails"}
# decord's messages start with the time and a place in its source.
_LOG_PREFIX = re.compile(r"\[\d\d:\d\d:\d\d\] \S+: ")
_LONGEST_CAUSE = 200


def inspect_video(
    video: Video, sampler: Sampler | None, probes: int, timeout_seconds: float, progress: Progress
) -> tuple[tuple[Finding, ...], dict[str, Any], Fingerprint | None]:
    """A row's findings, measures and fingerprint. Only the video's stretch is decoded."""
    info, frames = video.info, video.stretch
    part = info.part(frames)
    answers, right = {}, {}
    if probes and video.decoder.name == "pyav":
        # A probe may decode a whole group of pictures, so the stretches of a file share them.
        share = ceil(probes * len(frames) / info.frame_count)
        count = min(probes, max(share, _FEWEST_PROBES))
        indices = [frames[each] for each in choose_probes(part, count)]
        beat = partial(progress, 0, len(frames))
        for frame in video.stream(indices):
            right[int(frame.indices)] = Glimpse.of(frame.pixels)
            beat()
        answers = ask_peers(video.entry.local_path(), indices, timeout_seconds, beat)
    matcher, stillness, fingerprinter = Matcher(answers, right), Stillness(), Fingerprinter(part)
    brightest = (0, frames.start)
    for frame in video.stream(frames):
        if info.bit_depth >= _LEAST_PADDED_BITS:
            brightest = max(brightest, (int(frame.pixels.max()), int(frame.indices)))
        matcher.see(int(frame.indices), frame.pixels)
        grey: Any = cv2.cvtColor(frame.pixels, cv2.COLOR_RGB2GRAY)
        stillness.see(grey, small := thumbnail(grey))
        fingerprinter.see(int(frame.indices) - frames.start, small)
        progress(int(frame.indices) + 1 - frames.start, len(frames))
    lost = video.lost_frames
    if len(lost) == len(frames):
        raise SourceError(f"None of the {len(lost)} frames of {info.name} decodes.")
    fingerprint, unused = fingerprinter.finish(), [*_unused_bits(video, *brightest)]
    # Unused bits hide the picture, which is there all the same.
    blank = [] if unused else stillness.findings(fingerprint.cells)
    findings = [*_damage(info, frames, lost), *_too_short(part, sampler), *blank]
    findings += [*_surprises(info, part), *unused]
    measures = _measures(part) | {"lost_frames": len(lost), "decoder": video.decoder.name}
    measures["start_frame"] = frames.start
    for peer, answer in answers.items():
        measures[peer], finding = judge(peer, answer, matcher.matches(peer), info)
        findings += [finding] if finding else []
    return tuple(findings), measures, None if blank else fingerprint


def _measures(info: VideoInfo) -> dict[str, Any]:
    return {
        "frames": info.frame_count,
        "header_frames": info.header_frame_count,
        "width": info.width,
        "height": info.height,
        "fps": round(info.fps, 4),
        "duration_seconds": round(info.duration_seconds, 4),
        "rotation_degrees": info.rotation_degrees,
        "codec": info.codec,
    }


def _damage(info: VideoInfo, frames: range, lost: list[int]) -> Iterator[Finding]:
    # Damage elsewhere in the file does not harm a stretch, unless it cuts it off.
    sentences = list(info.damage) if lost or frames.stop == info.frame_count else []
    if lost:
        named = ", ".join(map(str, lost[:_MOST_LOST_NAMED]))
        more = " and more" if len(lost) > _MOST_LOST_NAMED else ""
        sentences.append(f"Decoding loses {len(lost)} of {len(frames)} frames: {named}{more}.")
    if sentences:
        yield Finding("damaged", " ".join(sentences))


def _too_short(info: VideoInfo, sampler: Sampler | None) -> Iterator[Finding]:
    if sampler is None:
        return
    try:
        length = np.shape(sampler.indices(info, np.random.default_rng(0)))[-1]
    except TooShortError as error:
        yield Finding("too_short", str(error))
        return
    if length > info.frame_count:
        yield Finding(
            "too_short",
            f"It has {info.frame_count} frames, so {sampler.name} repeats some to make {length}.",
        )


def _unused_bits(video: Video, peak_level: int, brightest_frame: int) -> Iterator[Finding]:
    depth = video.info.bit_depth
    if depth < _LEAST_PADDED_BITS or peak_level > _QUARTER_LEVEL:
        return
    if brightest_frame not in video.lost_frames and (
        peak := int(video.stored(brightest_frame).max())
    ):
        yield Finding(
            "unused_bits",
            f"Its values reach only about {peak} of the {2**depth - 1} that {depth} bits hold, so "
            f"frames are dark. The decoder's option window=(0, {2 ** peak.bit_length() - 1}) "
            "spreads them out, and video.stored() gives them as they are.",
        )


def _surprises(info: VideoInfo, part: VideoInfo) -> Iterator[Finding]:
    if info.header_frame_count not in (None, 0, info.frame_count):
        yield Finding(
            "wrong_header_count",
            f"The header says {info.header_frame_count} frames; there are {info.frame_count}.",
        )
    if part.variable_rate:
        steps = np.diff(part.seconds) * 1000
        yield Finding(
            "variable_rate", f"Frames last from {steps.min():.1f} to {steps.max():.1f} ms."
        )
    if info.rotation_degrees:
        yield Finding(
            "rotated",
            f"Frames must be turned {info.rotation_degrees} degrees counter-clockwise "
            "to be upright; vidkit does that.",
        )
    if info.hdr:
        yield Finding(
            "hdr",
            "It is HDR. Jobs and datasets tone-map it, which is slow; vidkit.open gives it "
            "washed out without the decoder's option tone_map=True.",
        )
    if info.crop:
        left, top, width, height = info.crop
        yield Finding(
            "cropped",
            f"Players show only the {width}x{height} pixels at ({left}, {top}), as jobs and "
            "datasets do. vidkit.open does so with the decoder's option crop=True.",
        )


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
