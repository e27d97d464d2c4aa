"""Opening a file: its index, its layout and its description."""

from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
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
from vidkit_builtins.decoders.pyav.damage import settle_damage
from vidkit_builtins.decoders.pyav.forward import ForwardPass, TroubleError
from vidkit_builtins.decoders.pyav.framing import is_fragmented
from vidkit_builtins.decoders.pyav.index import Index, from_headers
from vidkit_builtins.decoders.pyav.look import picture_facts
from vidkit_builtins.decoders.pyav.losses import blank_ends, scan_for_losses
from vidkit_builtins.decoders.pyav.packets import KEYFRAME, MISSING, Packets, mark_of
from vidkit_builtins.decoders.pyav.recipe import PREFERRED, SELF_CONTAINED, Recipe
from vidkit_builtins.decoders.pyav.saved import Findings
from vidkit_builtins.decoders.pyav.session import LostPlaceError, Session
from vidkit_builtins.decoders.pyav.source import SourceFile
from vidkit_builtins.decoders.pyav.survey import survey
from vidkit_builtins.decoders.pyav.tables import has_long_tables, scan_tables

_FALLBACK_FPS = Fraction(25)


@dataclass
class Opened:
    findings: Findings
    #: The pass that decoded the first frame, if reading can go on with it.
    forward: ForwardPass | None
    #: Whether finding all this again would take longer than loading it.
    is_worth_saving: bool


def open_video(
    file: SourceFile, threads: int, progress: Callable[[int, int], None], *, strict: bool
) -> Opened:
    """Reading the file is the first half of the progress, and decoding it, if need be, the rest."""

    def report(done: float) -> None:
        progress(min(int(done), 2 * file.size), 2 * file.size)

    session = Session(file, threads, strict=strict)
    # A small file is read at once, and its caller hears only of its own work.
    session, packets, damage = _scan(session, (lambda _: None) if session.is_short(0) else report)
    recipe, is_short = _recipe(session, packets), session.is_short(len(packets))
    if not len(packets):
        raise SourceError(f"{file.name} has a video stream, but no frames in it.")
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
    check_frame_size(file.name, first.height, first.width)
    layout = Layout.of(first)

    forward = None
    index = from_headers(packets, first.pts or 0, session.codec.reorder_depth)
    if index is None:
        recipe = None
        index = _survey(
            session, packets, layout, threads, lambda part: report((1 + part) * file.size)
        )
    damage += settle_damage(index, session.codec.reorder_depth)
    is_surveyed = index.checksums is not None
    may_go_on = is_clean and not recipe and not is_surveyed
    if may_go_on and session.threads == threads and session.next_number < len(packets):
        with suppress(TroubleError):
            adopting = ForwardPass(session, index, 0, careful=False)
            adopting.adopt(frames)
            forward = adopting
    info = _describe(session, index, layout, first, damage)
    if forward is None:
        session.close()
    if was_slow := is_surveyed or not is_short:
        report(2 * file.size)
    return Opened(Findings(info, index, layout, recipe), forward, was_slow)


def _scan(session: Session, report: Callable[[int], None]) -> tuple[Session, Packets, list[str]]:
    if has_long_tables(session) and not is_fragmented(session.file):
        session.ignore_other_streams()
        packets = scan_tables(session, report)
        if packets and not len(blank_ends(session, packets)):
            session.next_number = len(packets)
            return session, packets, []
        session.close()
        session = session.fresh(session.threads)
    return session, *scan_for_losses(session, report)


def _recipe(session: Session, packets: Packets) -> Recipe | None:
    """How to make the decoder that reads the frames, if it is not to be the container's."""
    name = session.codec.codec.canonical_name
    is_mp4 = session.container.format.name.startswith("mov")
    is_long = not session.is_short(len(packets))
    if is_mp4 and is_long and name in SELF_CONTAINED and _lie_as_listed(session.file, packets):
        return replace(Recipe.of(session.codec), is_direct=True)
    return Recipe.of(session.codec) if name in PREFERRED else None


def _lie_as_listed(file: SourceFile, packets: Packets) -> bool:
    """Whether the demuxer hands on the file's own bytes."""
    if not len(packets) or (packets.position == MISSING).any():
        return False
    return all(
        mark_of(file.bytes_at(int(packets.position[n]), int(packets.size[n]))) == packets.mark[n]
        for n in (0, -1)
    )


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
        f"{session.file.name} has no frame that decodes. It is not a video, is damaged throughout "
        f"or encrypted, or its frames are too large (the limit is {MAX_FRAME_PIXELS:,} pixels)."
    )


def _survey(
    session: Session,
    packets: Packets,
    layout: Layout,
    threads: int,
    report: Callable[[float], None],
) -> Index:
    converter = Converter(session.file.name, layout)
    for count in (threads, 1):
        with closing(session.fresh(count)) as fresh:
            if index := survey(fresh, packets, converter, report):
                return index
    raise _nothing_decodes(session)


def _describe(
    session: Session, index: Index, layout: Layout, first: av.VideoFrame, damage: list[str]
) -> vidkit.VideoInfo:
    stream, container = session.stream, session.container
    tick = stream.time_base or Fraction(1)
    rates = (session.codec.framerate, stream.guessed_rate, stream.average_rate)
    seconds, fps, pauses = frame_times(
        index.packets,
        index.shown,
        tick=tick,
        fallback_fps=next(filter(None, rates), _FALLBACK_FPS),
        may_leap=has_format_flag(container, Flags.ts_discont),
    )
    aspect = float(stream.sample_aspect_ratio or session.codec.sample_aspect_ratio or 1)
    height, width = layout.upright_size
    return vidkit.VideoInfo(
        name=session.file.name,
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
        pauses=pauses,
    )
