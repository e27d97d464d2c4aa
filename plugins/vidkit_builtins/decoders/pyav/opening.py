"""Opening a file: its index, its layout and its description."""

from contextlib import closing, suppress
from dataclasses import dataclass
from fractions import Fraction

import av
import numpy as np
from av.format import Flags

import vidkit
from vidkit.errors import SourceError
from vidkit_builtins.decoders.limits import MAX_FRAME_PIXELS, check_frame_size
from vidkit_builtins.decoders.pyav.clock import frame_times
from vidkit_builtins.decoders.pyav.container import has_format_flag
from vidkit_builtins.decoders.pyav.convert import Converter, Layout
from vidkit_builtins.decoders.pyav.forward import ForwardPass, TroubleError
from vidkit_builtins.decoders.pyav.headers.base import ENTRY
from vidkit_builtins.decoders.pyav.index import Index, from_headers
from vidkit_builtins.decoders.pyav.look import picture_facts
from vidkit_builtins.decoders.pyav.losses import scan_for_losses
from vidkit_builtins.decoders.pyav.packets import DISCARD, KEYFRAME, Packets
from vidkit_builtins.decoders.pyav.session import LostPlaceError, Session
from vidkit_builtins.decoders.pyav.survey import survey

_FALLBACK_FPS = Fraction(25)


@dataclass
class Opened:
    info: vidkit.VideoInfo
    index: Index
    layout: Layout
    #: The pass that decoded the first frame, if reading can go on with it.
    forward: ForwardPass | None


def open_video(entry: vidkit.Entry, threads: int, *, strict: bool) -> Opened:
    session = Session(entry, threads, strict=strict)
    packets, damage = scan_for_losses(session)
    if not len(packets):
        raise SourceError(f"{entry.name} has a video stream, but no frames in it.")
    try:
        session.enter(packets, 0)
        frames, is_clean = _first_frames(session, packets)
    except LostPlaceError:
        frames, is_clean = [], False
    if not is_clean:
        session.close()
        session = session.fresh(1)
        frames, is_clean = _first_frames(session, packets)
    if not frames:
        raise _nothing_decodes(session)
    first = frames[0]
    check_frame_size(entry.name, first.height, first.width)
    layout = Layout.of(first)

    forward = None
    index = from_headers(packets, first.pts or 0, session.codec.reorder_depth)
    if index is None:
        index = _survey(session, packets, layout, threads)
    elif is_clean and session.threads == threads and session.next_number < len(packets):
        with suppress(TroubleError):
            adopting = ForwardPass(session, index, 0, careful=False)
            adopting.adopt(frames)
            forward = adopting
    damage += _damage_in(index)
    info = _describe(session, index, layout, first, damage)
    if forward is None:
        session.close()
    return Opened(info, index, layout, forward)


def _first_frames(session: Session, packets: Packets) -> tuple[list[av.VideoFrame], bool]:
    """The first frames that decoding gives, and whether it got there without an error."""
    is_clean = True
    for number in range(len(packets) + 1):
        try:
            if frames := session.decode(session.take(packets) if number < len(packets) else None):
                return frames, is_clean
        except av.FFmpegError:
            is_clean = False
            if session.threads > 1:
                break
    return [], is_clean


def _nothing_decodes(session: Session) -> SourceError:
    return SourceError(
        f"{session.entry.name} has no frame that decodes. It is not a video, is damaged throughout "
        f"or encrypted, or its frames are too large (the limit is {MAX_FRAME_PIXELS:,} pixels)."
    )


def _survey(session: Session, packets: Packets, layout: Layout, threads: int) -> Index:
    converter = Converter(session.entry.name, layout)
    for count in (threads, 1):
        with closing(session.fresh(count)) as fresh:
            if index := survey(fresh, packets, converter):
                return index
    raise _nothing_decodes(session)


def _damage_in(index: Index) -> list[str]:
    notes = []
    packets, first = index.packets, int(index.shown.min())
    # A stream that is joined between keyframes is sound; one that loses its first is not.
    starts_well = packets.flags[0] & (KEYFRAME | ENTRY) and not packets.flags[0] & DISCARD
    if starts_well and packets.flagged(KEYFRAME)[1 : first + 1].any():
        notes.append(f"Its first {first} packets do not decode.")
    if count := np.count_nonzero(index.damaged):
        notes.append(f"{count} of its packets are garbled; frames that need them are skipped.")
    return notes


def _describe(
    session: Session, index: Index, layout: Layout, first: av.VideoFrame, damage: list[str]
) -> vidkit.VideoInfo:
    stream, container = session.stream, session.container
    tick = stream.time_base or Fraction(1)
    rates = (session.codec.framerate, stream.guessed_rate, stream.average_rate)
    seconds, fps = frame_times(
        index.packets,
        index.shown,
        tick=tick,
        fallback_fps=next(filter(None, rates), _FALLBACK_FPS),
        may_leap=has_format_flag(container, Flags.ts_discont),
    )
    aspect = float(stream.sample_aspect_ratio or session.codec.sample_aspect_ratio or 1)
    height, width = layout.upright_size
    return vidkit.VideoInfo(
        name=session.entry.name,
        frame_count=len(index.shown),
        height=height,
        width=width,
        fps=fps,
        seconds=seconds,
        keyframes=np.flatnonzero(index.packets.flagged(KEYFRAME)[index.shown]),
        codec=session.codec.codec.canonical_name,
        header_frame_count=stream.frames or None,
        header_fps=float(stream.average_rate) if stream.average_rate else None,
        header_duration_seconds=float(stream.duration * tick) if stream.duration else None,
        rotation_degrees=90 * layout.quarter_turns,
        pixel_aspect=1 / aspect if layout.quarter_turns % 2 else aspect,
        **picture_facts(session.file, stream, first),
        damage=tuple(damage),
    )
