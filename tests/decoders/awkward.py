"""Self-made videos with the quirks of real footage. Each frame shows its own number."""

from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from functools import cache, partial

import av
import numpy as np

from vidkit.testing import paint_number, write_video

COUNT = 90
EVERY = list(range(COUNT))
#: Heights and widths. Small frames decode in half the time, and large ones suit damage by bytes.
SIZE, SMALL = (96, 128), (48, 64)
REGULAR = {"g": "15", "bf": "3", "b_strategy": "0", "sc_threshold": "0"}
X265 = "log-level=none:scenecut=0:b-adapt=0:pools=none:frame-threads=1:keyint=12"
UNEVEN_SECONDS = np.concatenate([[0], np.cumsum(np.repeat([1 / 30, 1 / 10, 1 / 20], 30))[:-1]])


painted = cache(paint_number)
_encoded = {}


def open_input(path):
    """Open with PyAV alone. Version 18 must be told that a title may not be UTF-8."""
    lenient = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
    return av.open(str(path), **lenient)


def encode(path, numbers, size=SIZE, **encoding):
    """Write frames that show these numbers. Each video is encoded only once in a process."""
    key = repr((path.suffix, numbers, size, encoding))
    if key not in _encoded:
        frames = (painted(number, *size) for number in numbers)
        # As root, SVT-AV1 leaves its caller with real-time priority, which starves the machine.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(write_video, path, frames, **encoding).result()
        _encoded[key] = path.read_bytes()
    path.write_bytes(_encoded[key])
    return path


def plain(path, size=SIZE, **encoding):
    encode(path, EVERY, size, **encoding)
    return EVERY


def x264(settings="", **encoding):
    return partial(plain, options=REGULAR | {"x264-params": settings}, **encoding)


def x265(settings="", **encoding):
    options = {"x265-params": f"{X265}:{settings}", "preset": "ultrafast"}
    return partial(plain, codec="libx265", options=options, **encoding)


def coded(codec, pixel_format="yuv420p", **options):
    options = {"g": "12", "b": "600k"} | options
    return partial(plain, codec=codec, pixel_format=pixel_format, options=options)


def remux(source, path, change=lambda packets: packets, prepare=None, **muxing):
    """Copy a video's packets into another container, through `change`."""
    with av.open(str(source)) as old, av.open(str(path), "w", container_options=muxing) as new:
        stream = new.add_stream_from_template(old.streams.video[0], opaque=True)
        if prepare:
            prepare(stream)
        for packet in change([each for each in old.demux(video=0) if each.size]):
            packet.stream = stream
            new.mux(packet)
    return path


def remuxed(change, shown=EVERY, make=None, via=".mp4", **muxing):
    def maker(path, size=SIZE):
        source = path.with_name(f"source-{path.stem}{via}")
        (make or x264())(source, size=size)
        remux(source, path, change, **muxing)
        source.unlink()
        return shown

    return maker


def shifted(seconds):
    def change(packets):
        for packet in packets:
            ticks = round(seconds / packet.time_base)
            packet.pts, packet.dts = packet.pts + ticks, packet.dts + ticks
        return packets

    return change


def stamped_in_file_order(packets):
    for packet, pts in zip(packets, sorted(each.pts for each in packets), strict=True):
        packet.pts = packet.dts = pts
    return packets


def two_stamps_swapped(packets):
    first, second = packets[33], packets[34]
    first.pts, second.pts = second.pts, first.pts
    for packet in packets:
        packet.dts -= 4 * packet.duration
    return packets


def all_called_keyframes(packets):
    for packet in packets:
        packet.is_keyframe = True
    return packets


def with_empty_packets(packets):
    """Adds packets that hold only filler data."""
    for number, packet in enumerate(packets):
        yield packet
        if number % 20 == 5:
            filler = av.Packet(b"\0\0\0\3\x0c\xff\x80")
            filler.pts, filler.dts = packet.pts + 1, packet.dts + 1
            filler.time_base = packet.time_base
            yield filler


def joined(*parts, **common):
    """Recordings put end to end as bytes. Each part is (numbers, scale, encoding)."""

    def maker(path, size=SIZE):
        data = b""
        for numbers, scale, encoding in parts:
            scaled = [int(side * scale) for side in size]
            data += encode(path, numbers, scaled, **common, **encoding).read_bytes()
        path.write_bytes(data)
        return [number for numbers, _, _ in parts for number in numbers]

    return maker


def settings_only_at_start(path, size=SIZE):
    plain(path, size, options=REGULAR)
    units = path.read_bytes().split(b"\0\0\1")
    later = [unit for unit in units[3:] if unit[0] & 31 not in (7, 8)]
    path.write_bytes(b"\0\0\1".join(units[:3] + later))
    return EVERY


def settings_change_once(path, size=SIZE):
    """The second half has other settings, which only its first packet carries."""
    halves = []
    for numbers, settings in ((range(45), "cabac=1"), (range(45, COUNT), "cabac=0:ref=1")):
        options = REGULAR | {"x264-params": settings}
        encode(path, numbers, size, options=options)
        units = path.read_bytes().split(b"\0\0\1")
        halves.append(b"\0\0\1".join(units[:3] + [u for u in units[3:] if u[0] & 31 not in (7, 8)]))
    path.write_bytes(b"".join(halves))
    return EVERY


def turned(degrees, mirrored=False):
    def maker(path, size=SIZE):
        source = path.with_name(f"source-{path.name}")
        stored = (
            np.rot90(painted(n, *size)[:, :: -1 if mirrored else 1], -degrees // 90) for n in EVERY
        )
        write_video(source, stored, options=REGULAR)
        remux(source, path, prepare=lambda s: s.set_display_rotation(degrees, hflip=mirrored))
        source.unlink()
        return EVERY

    return maker


def add_sound(container, seconds=1):
    """Call once the other streams are added."""
    stream = container.add_stream("aac", 8000)
    silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * seconds), np.float32), "fltp", "mono")
    silence.sample_rate, silence.pts = 8000, 0
    container.mux([*stream.encode(silence), *stream.encode()])


def add_cover(container):
    stream = container.add_stream("mjpeg", 1)
    codec = stream.codec_context
    codec.height, codec.width, codec.pix_fmt = 480, 640, "yuvj420p"
    stream.disposition = av.stream.Disposition.attached_pic
    cover = av.VideoFrame.from_ndarray(paint_number(4095, 480, 640), "rgb24")
    return lambda: container.mux([*stream.encode(cover), *stream.encode()])


def with_cover_and_sound(path, size=SIZE):
    with av.open(str(path), "w") as container:
        write_cover = add_cover(container)
        stream = container.add_stream("libx264", 30, REGULAR)
        stream.codec_context.height, stream.codec_context.width = size
        add_sound(container, 3)
        write_cover()
        for number in EVERY:
            container.mux(
                stream.encode(av.VideoFrame.from_ndarray(painted(number, *size), "rgb24"))
            )
        container.mux(stream.encode())
    return EVERY


def with_a_second_stream(path, size=SIZE):
    with av.open(str(path), "w") as container:
        minor, main = (container.add_stream("libx264", 30, REGULAR) for _ in range(2))
        main.codec_context.height, main.codec_context.width = size
        minor.codec_context.height, minor.codec_context.width = size[0] // 2, size[1] // 2
        main.disposition = av.stream.Disposition.default
        for number in EVERY:
            for stream, shown in ((minor, number + 1000), (main, number)):
                pixels = painted(shown, stream.codec_context.height, stream.codec_context.width)
                container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux([*minor.encode(), *main.encode()])
    return EVERY


def title_in_latin1(path, size=SIZE):
    remuxed(lambda packets: packets, prepare=lambda s: s.metadata.update(title="cafX noir"))(
        path, size
    )
    path.write_bytes(path.read_bytes().replace(b"cafX", b"caf\xe9"))
    return EVERY


def overstated_count(path, size=SIZE):
    coded("mpeg4")(path, size)
    data = bytearray(path.read_bytes())
    for place in (data.index(b"avih") + 24, data.index(b"strh") + 40):
        data[place : place + 4] = (10 * COUNT).to_bytes(4, "little")
    path.write_bytes(data)
    return EVERY


def odd_size_10bit(path, size=SIZE):
    return x264(pixel_format="yuv444p10le")(path, (size[0] + 1, size[1] + 3))


FIRST, SECOND = range(45), range(45, COUNT)


def mpeg2_size_changes(path, size=SIZE):
    parts = (FIRST, 1, {}), (SECOND, 1.5, {})
    numbers = joined(*parts, codec="mpeg2video", options={"bf": "2", "b": "600k"})(path, size)
    # FFmpeg drops the frame that was waiting when the size changed.
    return [number for number in numbers if number != FIRST[-1]]


#: File name -> a function of a path and a size that writes it, and returns the numbers shown.
KINDS = {
    "b_frames.mp4": x264(),
    "no_b_frames.mp4": x264("bframes=0"),
    "fragmented.mp4": x264(container_options={"movflags": "frag_keyframe+empty_moov"}),
    "open_gop.mp4": x264("open-gop=1:keyint=14"),
    "open_gop.ts": x264("open-gop=1:keyint=14"),
    "gradual_refresh.mp4": x264("intra-refresh=1:bframes=0:ref=1"),
    "interlaced.mkv": x264("interlaced=1"),
    "several_slices.mkv": x264("slices=3:cqm=jvt"),
    "variable_rate.mp4": x264(seconds=UNEVEN_SECONDS),
    "ntsc_rate.mov": x264(fps=Fraction(30000, 1001)),
    "no_pts.avi": x264(),
    "flash.flv": x264(),
    "raw.h264": x264(),
    "odd_size_10bit.mkv": odd_size_10bit,
    "grey.mkv": x264(pixel_format="gray"),
    "hevc_open_gop.mp4": x265("open-gop=1"),
    "hevc_closed_gop.mkv": x265("open-gop=0:radl=2:min-keyint=12"),
    "hevc_layers.ts": x265("temporal-layers=3:repeat-headers=1"),
    "hevc_12bit.mkv": x265(pixel_format="yuv420p12le"),
    "raw.hevc": x265(),
    "vp8.webm": coded("libvpx"),
    "vp9.webm": coded("libvpx-vp9", **{"cpu-used": "8", "auto-alt-ref": "1"}),
    "av1.mp4": partial(plain, codec="libsvtav1", options={"g": "16", "preset": "8"}),
    "mpeg4_b_frames.avi": coded("mpeg4", bf="2"),
    "divx3.avi": coded("msmpeg4"),
    "windows_media.wmv": coded("wmv2"),
    "program_stream.mpg": coded("mpeg2video", bf="2"),
    "raw.m2v": coded("mpeg2video", bf="2"),
    "motion_jpeg.avi": coded("mjpeg", "yuvj422p"),
    "lossless.mkv": coded("ffv1"),
    "screen_capture.mov": coded("qtrle", "rgb24"),
    "animation.gif": partial(plain, codec="gif", pixel_format="rgb8", fps=25),
    "edit_list.mp4": remuxed(shifted(Fraction(-20, 30)), EVERY[20:]),
    "late_start.mkv": remuxed(shifted(1000)),
    "clock_wraps.ts": remuxed(shifted(Fraction(2**33, 90_000) - 2)),
    "stamped_in_file_order.mp4": remuxed(stamped_in_file_order),
    "two_stamps_swapped.mkv": remuxed(two_stamps_swapped),
    "false_keyframes.mp4": remuxed(all_called_keyframes),
    "false_keyframes.wmv": remuxed(all_called_keyframes, make=coded("wmv2"), via=".wmv"),
    "empty_packets.mp4": remuxed(with_empty_packets),
    "joined_midway.ts": remuxed(lambda packets: packets[7:], EVERY[15:], via=".ts"),
    "hevc_joined_midway.ts": remuxed(lambda packets: packets[5:], EVERY[12:], x265(), ".ts"),
    "settings_only_at_start.h264": settings_only_at_start,
    "settings_change_once.h264": settings_change_once,
    "clock_restarts.ts": joined((FIRST, 1, {}), (SECOND, 1, {}), options=REGULAR),
    "size_changes.ts": joined((FIRST, 1, {}), (SECOND, 1.5, {}), options=REGULAR),
    "chroma_changes.h264": joined(
        (FIRST, 1, {}), (SECOND, 1, {"pixel_format": "yuv444p"}), options=REGULAR
    ),
    "b_frames_begin_later.ts": joined(
        (FIRST, 1, {"options": {"bf": "0"}}), (SECOND, 1, {"options": REGULAR})
    ),
    "mpeg2_size_changes.ts": mpeg2_size_changes,
    "turned_90.mp4": turned(90),
    "turned_180.mov": turned(180),
    "turned_270.mp4": turned(270),
    "mirrored.mp4": turned(0, mirrored=True),
    "turned_and_mirrored.mp4": turned(90, mirrored=True),
    "cover_and_sound.mp4": with_cover_and_sound,
    "two_streams.mkv": with_a_second_stream,
    "title_in_latin1.mkv": title_in_latin1,
    "overstated_count.avi": overstated_count,
    "tcp:12 50%d 雪 é.mp4": x264(),
}
