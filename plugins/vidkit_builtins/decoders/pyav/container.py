"""Opening a file with FFmpeg, safely, and saying why when that fails."""

from collections.abc import Iterator
from typing import Any, cast

import av
from av.container import Flags, InputContainer
from av.stream import Disposition, Stream
from av.video.stream import VideoStream

from vidkit.errors import SourceError
from vidkit_builtins.decoders.limits import MAX_FRAME_PIXELS, check_frame_size
from vidkit_builtins.decoders.pyav.source import SourceFile

#: FFmpeg counts the padding around a frame against its limit.
PIXEL_LIMIT = {"max_pixels": str(MAX_FRAME_PIXELS + 2**20)}
# FFmpeg reads through our file object and may open nothing itself, so neither a name nor a
# playlist can send it to another file or to the network.
_OPTIONS = {"protocol_whitelist": "none", **PIXEL_LIMIT}
_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}
_PLAYLISTS = (b"#EXTM3U", b"ffconcat", b"<MPD", b"v=0")
_MOST_ERRORS_IN_A_ROW = 100


def open_container(file: SourceFile) -> InputContainer:
    # An MP4 describes its streams, so FFmpeg need not decode frames to learn about them,
    # unless it must choose among several.
    if file.bytes_at(4, 4) == b"ftyp":
        container = _open(file, _OPTIONS | {"codec_whitelist": "none"})
        if len(container.streams.video) < 2:
            return container
        container.close()
    return _open(file, _OPTIONS)


def _open(file: SourceFile, options: dict[str, str]) -> InputContainer:
    file.seek(0)
    try:
        container = av.open(file, "r", options=options, metadata_errors="replace")
    except (av.FFmpegError, OSError) as error:
        raise SourceError(f"{file.name} {_why_unreadable(file, error)}") from error
    file.check()
    # Timestamps that FFmpeg makes up would look like the file's own.
    container.flags &= ~cast(int, Flags.gen_pts.value)
    return container


def _why_unreadable(file: SourceFile, error: av.FFmpegError | OSError) -> str:
    head = file.bytes_at(0, 512)
    if not head:
        return "is empty (0 bytes)."
    if head[4:8] in (b"ftyp", b"mdat", b"wide", b"free") and not _has_whole_moov(file):
        return (
            "is unfinished: it has no complete moov box, which lists its frames. "
            "The recording or the copy stopped early."
        )
    if any(mark in head[:200] for mark in _PLAYLISTS):
        return "is a playlist, not a video. vidkit does not follow links; name the video itself."
    return f"is not a video that FFmpeg can read ({error.strerror})."


def _has_whole_moov(file: SourceFile) -> bool:
    return any(kind == b"moov" for kind, _, _ in boxes(file, 0, file.size))


def boxes(file: SourceFile, start: int, end: int) -> Iterator[tuple[bytes, int, int]]:
    """The kind of each whole MP4 box between two positions, and where its contents lie."""
    while start + 8 <= end:
        head = file.bytes_at(start, 16)
        size, head_bytes = int.from_bytes(head[:4]), 8
        if size == 1:
            size, head_bytes = int.from_bytes(head[8:]), 16
        if size < head_bytes or start + size > end:
            return
        yield head[4:8], start + head_bytes, start + size
        start += size


def main_stream(container: InputContainer, name: str) -> VideoStream:
    """FFmpeg's best video stream, never cover art."""
    if container.format.name in _TEXT_FORMATS:
        raise SourceError(f"{name} is text or raw data, not a video.")
    videos = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    if not videos:
        holds = "only audio" if container.streams.audio else "no pictures"
        raise SourceError(f"{name} has no video stream: it holds {holds}.")
    best = container.streams.best("video")
    stream = next((each for each in videos if each is best), videos[0])
    if stream.codec_context is None:
        raise SourceError(f"{name} uses a video codec that FFmpeg cannot decode.")
    check_frame_size(name, stream.codec_context.height, stream.codec_context.width)
    return stream


def has_format_flag(container: InputContainer, flags: av.format.Flags) -> bool:
    return bool(container.format.flags & cast(int, flags.value))


def demux(
    file: SourceFile, container: InputContainer, *streams: Stream
) -> Iterator["av.Packet[Any]"]:
    """The packets that hold data, going on past bytes that the demuxer rejects."""
    # Python may close this generator as it exits, when `av` is gone.
    # PyAV raises IndexError at the end of a file in which a stream appeared midway.
    rejections, errors = (av.FFmpegError, OSError, IndexError), 0
    while errors < _MOST_ERRORS_IN_A_ROW:
        try:
            for packet in container.demux(*streams):
                file.check()
                if packet.size:
                    errors = 0
                    yield packet
            break
        except rejections:
            errors += 1
    file.check()
