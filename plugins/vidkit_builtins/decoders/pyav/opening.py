"""Opening a file: scanning its packets, decoding its first frame, and building its index."""

from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from fractions import Fraction

import av
import numpy as np
from av.format import Flags

import vidkit
from vidkit.errors import SourceError
from vidkit_builtins.decoders.pixels import MAX_FRAME_PIXELS, check_frame_size
from vidkit_builtins.decoders.pyav.cache import IndexedVideo
from vidkit_builtins.decoders.pyav.container import SourceFile, has_format_flag
from vidkit_builtins.decoders.pyav.convert import FrameConverter, Geometry, picture_info
from vidkit_builtins.decoders.pyav.decoding import DamageFoundError, ForwardPass, index_by_decoding
from vidkit_builtins.decoders.pyav.groups import listed_packets
from vidkit_builtins.decoders.pyav.index import FrameIndex, index_from_headers, mark_damage
from vidkit_builtins.decoders.pyav.losses import (
    blank_ends,
    is_fragmented,
    lost_keyframes,
    scan_for_losses,
)
from vidkit_builtins.decoders.pyav.mp4_tables import has_long_tables, scan_tables
from vidkit_builtins.decoders.pyav.packets import KEYFRAME, MISSING, Packets, mark_of
from vidkit_builtins.decoders.pyav.session import (
    PREFERRED_DECODERS,
    SELF_CONTAINED,
    CodecParameters,
    DecodeSession,
    SeekMismatchError,
)
from vidkit_builtins.decoders.pyav.timestamps import frame_times

_FALLBACK_FPS = Fraction(25)


@dataclass
class OpenResult:
    indexed: IndexedVideo
    #: The pass that decoded the first frame, if reading can go on with it.
    forward: ForwardPass | None
    #: Whether indexing again would take longer than loading from the cache.
    is_worth_saving: bool


def open_video(
    file: SourceFile,
    threads: int,
    progress: Callable[[int, int], None],
    *,
    strict: bool,
    lazy: bool,
) -> OpenResult:
    """Index a video. With `strict`, decoders are told to fail on damage that they would hide.

    With `lazy`, an MP4's packets are left unchecked if its tables raise no doubt.
    The first half of `progress` is reading the file. The second is decoding it, if that is needed.
    """

    def report(done: float) -> None:
        progress(min(int(done), 2 * file.size), 2 * file.size)

    def scanned() -> OpenResult:
        return open_video(SourceFile(file.entry), threads, progress, strict=strict, lazy=False)

    session = DecodeSession(file, threads, strict=strict)
    # A small file is read too quickly to report progress.
    session, packets, damage = _scan(
        session, (lambda _: None) if session.is_short(0) else report, lazy=lazy
    )
    parameters, is_short = _codec_parameters(session, packets), session.is_short(len(packets))
    if not len(packets):
        raise SourceError(f"{file.name} has a video stream, but no frames in it.")
    try:
        session.prepare_for(packets, 0)
        frames, is_clean = _first_frames(session, packets)
    except SeekMismatchError:
        frames, is_clean = [], False
    if not is_clean:
        session.close()
        if packets.has_unchecked:
            return scanned()
        session = session.fresh(1)
        frames, is_clean = _first_frames(session, packets)
    if not frames:
        raise _nothing_decodes(session)
    first = frames[0]
    check_frame_size(file.name, first.height, first.width)
    geometry = Geometry.of(first)

    forward = None
    index = index_from_headers(packets, first.pts or 0, session.codec.reorder_depth)
    if index is None and packets.has_unchecked:
        session.close()
        return scanned()
    if index is None:
        parameters = None
        index = _decode_for_index(
            session, packets, geometry, threads, lambda part: report((1 + part) * file.size)
        )
    damage += mark_damage(index, session.codec.reorder_depth)
    was_decoded = index.checksums is not None
    may_go_on = is_clean and not parameters and not was_decoded
    if may_go_on and session.threads == threads and session.next_number < len(packets):
        with suppress(DamageFoundError):
            adopting = ForwardPass(session, index, 0, careful=False)
            adopting.adopt(frames)
            forward = adopting
    info = _describe(session, index, geometry, first, damage)
    if forward is None:
        session.close()
    if was_slow := was_decoded or not is_short:
        report(2 * file.size)
    return OpenResult(IndexedVideo(info, index, geometry, parameters), forward, was_slow)


def _scan(
    session: DecodeSession, report: Callable[[int], None], *, lazy: bool
) -> tuple[DecodeSession, Packets, list[str]]:
    """Return the session to go on with, the packet table, and messages about damage."""
    if has_long_tables(session) and not is_fragmented(session.file):
        session.ignore_other_streams()
        packets = (lazy and listed_packets(session, report)) or scan_tables(session, report)
        if packets and not (len(blank_ends(session, packets)) or lost_keyframes(session, packets)):
            session.next_number = len(packets)
            return session, packets, []
        session.close()
        session = session.fresh(session.threads)
    return session, *scan_for_losses(session, report)


def _codec_parameters(session: DecodeSession, packets: Packets) -> CodecParameters | None:
    """Return how to create the decoder, or `None` to use the container's own."""
    name = session.codec.codec.canonical_name
    is_mp4 = session.container.format.name.startswith("mov")
    is_long = not session.is_short(len(packets))
    if (
        is_mp4
        and is_long
        and name in SELF_CONTAINED
        and _packets_are_file_bytes(session.file, packets)
    ):
        return replace(CodecParameters.of(session.codec), is_direct=True)
    return CodecParameters.of(session.codec) if name in PREFERRED_DECODERS else None


def _packets_are_file_bytes(file: SourceFile, packets: Packets) -> bool:
    """Return whether the demuxer gives the file's bytes unchanged."""
    if not len(packets) or (packets.position == MISSING).any():
        return False
    return all(
        mark_of(file.bytes_at(int(packets.position[n]), int(packets.size[n]))) == packets.mark[n]
        for n in (0, -1)
    )


def _first_frames(session: DecodeSession, packets: Packets) -> tuple[list[av.VideoFrame], bool]:
    """Return the first frames that decode, and whether no error came before them."""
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


def _nothing_decodes(session: DecodeSession) -> SourceError:
    return SourceError(
        f"{session.file.name} has no frame that decodes. It is not a video, is damaged throughout "
        f"or encrypted, or its frames are too large (the limit is {MAX_FRAME_PIXELS:,} pixels)."
    )


def _decode_for_index(
    session: DecodeSession,
    packets: Packets,
    geometry: Geometry,
    threads: int,
    report: Callable[[float], None],
) -> FrameIndex:
    converter = FrameConverter(session.file.name, geometry)
    for count in (threads, 1):
        with closing(session.fresh(count)) as fresh:
            if index := index_by_decoding(fresh, packets, converter, report):
                return index
    raise _nothing_decodes(session)


def _describe(
    session: DecodeSession,
    index: FrameIndex,
    geometry: Geometry,
    first: av.VideoFrame,
    damage: list[str],
) -> vidkit.VideoInfo:
    stream, container = session.stream, session.container
    tick = stream.time_base or Fraction(1)
    rates = (session.codec.framerate, stream.guessed_rate, stream.average_rate)
    seconds, fps, pauses = frame_times(
        index.packets,
        index.shown,
        tick=tick,
        fallback_fps=next(filter(None, rates), _FALLBACK_FPS),
        may_jump=has_format_flag(container, Flags.ts_discont),
    )
    aspect = float(stream.sample_aspect_ratio or session.codec.sample_aspect_ratio or 1)
    height, width = geometry.upright_size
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
        rotation_degrees=90 * geometry.quarter_turns,
        pixel_aspect=1 / aspect if geometry.quarter_turns % 2 else aspect,
        **picture_info(session.file, stream, first),
        damage=tuple(damage),
        pauses=pauses,
    )
