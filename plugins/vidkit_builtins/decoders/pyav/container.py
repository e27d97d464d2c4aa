"""Reading a container: the source's bytes, FFmpeg's demuxer, and MP4 and Matroska structure."""

import hashlib
import io
import os
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from typing import Any, Self, cast

import av
from av.container import Flags, InputContainer
from av.stream import Disposition, Stream
from av.video.stream import VideoStream

import vidkit
from vidkit.errors import SourceError, VidkitError
from vidkit_builtins.decoders.pixels import MAX_FRAME_PIXELS, check_frame_size

# Left out of the fingerprint, because a recorder rewrites its header when it finishes.
_HEADER_BYTES = 4096
_SAMPLE_BYTES = 1024
# For a remote file, each sample may cost a request.
_LOCAL_SAMPLES, _REMOTE_SAMPLES = 16, 2

#: FFmpeg counts the padding around a frame against its limit.
PIXEL_LIMIT = {"max_pixels": str(MAX_FRAME_PIXELS + 2**20)}
# FFmpeg reads through our file object and may open nothing itself, so neither a name nor a
# playlist can send it to another file or to the network.
_OPTIONS = {"protocol_whitelist": "none", **PIXEL_LIMIT}
# PyAV 18 fails on a title that is not UTF-8 unless told otherwise. 19 has no such argument.
_LENIENT: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__[:3] == "18." else {}
_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}
_PLAYLISTS = (b"#EXTM3U", b"ffconcat", b"<MPD", b"v=0")
_MOST_ERRORS_IN_A_ROW = 100

MATROSKA_SEGMENT, MATROSKA_CLUSTER = b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75"
#: The most boxes or elements to look through within one parent.
MOST_SIBLINGS = 256
#: The byte positions at which the content of a box or an element starts and ends.
Extent = tuple[int, int]


# The source's bytes
# ------------------


class SourceFile:
    """A source's bytes, read so that an I/O error is never mistaken for damage or for the end.

    FFmpeg calls `read` and `seek`, and would swallow an exception from them. So they store it, and
    `check` raises it afterwards.
    """

    def __init__(self, entry: vidkit.Entry) -> None:
        self.entry, self.name = entry, entry.name
        self._failures: list[BaseException] = []
        try:
            self._file = file = entry.open_bytes()
        except OSError as error:
            if os.path.isdir(entry.address):  # noqa: PTH112 - an address need not be a path
                raise SourceError(
                    f"{self.name} is a folder that holds no frames, or videos too. Name one "
                    "video, or do them all with vidkit.run_batch(job, folder, out). To read only "
                    'its pictures, set decoder="images".'
                ) from None
            raise self._unreadable(error) from error
        self.is_local = isinstance(file, io.BufferedReader) and (
            getattr(file, "name", None) == entry.address
        )
        if self.is_local:
            # Closing a buffered file after a fork would move the parent's place in it.
            self._file = file = file.detach()  # type: ignore[attr-defined]
        self.read = _guarded(file.read, self._failures, b"")
        self.size = _guarded(lambda _: file.seek(0, os.SEEK_END), self._failures, 0)(0)
        self._move = _guarded(file.seek, self._failures, -1)
        # On disk only an absurd offset fails, and Ctrl-C cannot interrupt a built-in method.
        self.seek = file.seek if self.is_local else self._seek
        if self._failures:
            self.close()
            self.check()

    def _seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence != os.SEEK_SET:
            offset += self.size if whence == os.SEEK_END else self.tell()
        if offset < 0:
            return -1
        # Damaged tables can point anywhere, and some file objects refuse to seek past the end.
        self._move(min(offset, self.size))
        return -1 if self._failures else offset

    def tell(self) -> int:
        return self._file.tell()

    def check(self) -> None:
        """Raise the error that `read` or `seek` stored, if there is one."""
        for error in self._failures:
            if isinstance(error, VidkitError) or not isinstance(error, Exception):
                raise error
            raise self._unreadable(error) from error

    def bytes_at(self, position: int, count: int) -> bytes:
        """Read `count` bytes, or fewer at the end, without moving FFmpeg's position."""
        self.check()
        if self.is_local and sys.platform != "win32":
            # One call in place of four, each of which would hand the GIL to another thread.
            try:
                return os.pread(self._file.fileno(), count, min(position, self.size))
            except OSError as error:
                raise self._unreadable(error) from error
        place = self.tell()
        self._move(min(position, self.size))
        data: bytes = self.read(count)
        while len(data) < count and (more := self.read(count - len(data))):
            data += more
        self._move(place)
        self.check()
        return data

    def version(self) -> tuple[object, ...] | None:
        """Return values that change when the bytes do, or `None` if the source has none."""
        if self.is_local:
            # Unlike the time of modification, the time of change cannot be set back.
            status = os.fstat(self._file.fileno())
            return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
        stamp, size = self.entry.state()
        return (
            (stamp, size, self.entry.place.change_time()) if stamp and size == self.size else None
        )

    def fingerprint(self, size: int) -> bytes:
        """Hash samples of the first `size` bytes.

        The hash changes if the file is replaced, but not if a recording grows.
        """
        count = _LOCAL_SAMPLES if self.is_local else _REMOTE_SAMPLES
        first = min(_HEADER_BYTES, size // 2)
        length = min(_SAMPLE_BYTES, size - first)
        places = (first + (size - length - first) * n // (count - 1) for n in range(count))
        return hashlib.sha256(b"".join(self.bytes_at(at, length) for at in places)).digest()

    def close(self) -> None:
        # The file was only read, so an error on closing loses nothing.
        with suppress(OSError):
            self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _unreadable(self, error: Exception) -> SourceError:
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        return SourceError(f"{self.name} cannot be read: {cause.rstrip('.')}.")


def _guarded(
    call: Callable[[Any], Any], failures: list[BaseException], failed: object
) -> Callable[[Any], Any]:
    """Wrap `call` so that it appends an exception to `failures`, and then returns `failed`."""

    # A generator resumes inside its `try`, so that not even Ctrl-C can strike outside it.
    def serve() -> Generator[Any, Any, None]:
        try:
            argument = yield
            while not failures:
                argument = yield call(argument)
        except GeneratorExit:
            raise
        except BaseException as error:
            failures.append(error)
        while True:
            yield failed

    next(server := serve())
    return server.send


class SourceChangedError(SourceError):
    """The source's bytes are no longer those that were indexed."""


def changed_error(name: str) -> SourceChangedError:
    return SourceChangedError(f"{name} has changed since it was opened. Open it again.")


# Opening and demuxing
# --------------------


def open_container(file: SourceFile) -> InputContainer:
    """Open the file with FFmpeg, or raise a `SourceError` that says why it cannot be read."""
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
        container: InputContainer = av.open(file, "r", options=options, **_LENIENT)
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


def main_stream(container: InputContainer, name: str) -> VideoStream:
    """Return FFmpeg's best video stream, never cover art."""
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
    """Yield the streams' non-empty packets, skipping bytes that the demuxer rejects."""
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


# MP4 boxes and Matroska elements
# -------------------------------


def boxes(
    file: SourceFile, start: int, end: int, *, may_be_cut_off: bool = False
) -> Iterator[tuple[bytes, int, int]]:
    """Yield the type, content start and content end of each MP4 box between two positions.

    A box that runs past `end` ends the list, and is included only with `may_be_cut_off`.
    """
    while start + 8 <= end:
        head = file.bytes_at(start, 16)
        size, head_bytes = int.from_bytes(head[:4]), 8
        if size == 1:
            size, head_bytes = int.from_bytes(head[8:]), 16
        if size < head_bytes or (start + size > end and not may_be_cut_off):
            return
        yield head[4:8], start + head_bytes, start + size
        start += size


def matroska_elements(file: SourceFile, start: int, end: int) -> Iterator[tuple[int, Extent]]:
    """Yield the id and extent of each element between two positions, up to the first cluster."""
    for _ in range(MOST_SIBLINGS):
        if start >= end or len(head := file.bytes_at(start, 18)) < 18:
            return
        # A number's leading zeros tell its length.
        name_end = 9 - head[0].bit_length()
        length = 9 - head[name_end].bit_length()
        name = int.from_bytes(head[:name_end])
        if head[:name_end] == MATROSKA_CLUSTER:
            return
        size = int.from_bytes(head[name_end : name_end + length]) % 2 ** (7 * length)
        start += name_end + length
        yield name, (start, start + size)
        start += size


def matroska_size(data: bytes) -> tuple[int, int]:
    """Parse an EBML size. Return its width in bytes and its value, which is 0 if unknown."""
    width = 9 - data[0].bit_length()
    unknown = (1 << 7 * width) - 1
    return width, (int.from_bytes(data[:width]) & unknown) % unknown
