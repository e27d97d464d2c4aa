"""Pictures of shots: a timeline, and the frames on each side of a transition."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from vidkit.host.info import VideoInfo
from vidkit.jobs.shots.transition import Transition
from vidkit.pictures.sheet import INK, PAPER, contact_sheet, stacked, text_card
from vidkit.video.video import Video

_MOST_SHOWN = 12
_TRACK_SIZE = (900, 28)
_SHOT_COLOURS = ((70, 120, 170), (200, 140, 70))


def timeline(info: VideoInfo, frames: range, transitions: Sequence[Transition]) -> Image.Image:
    """Shots in alternating colours along the whole video, with a line where each starts."""
    track = Image.new("RGB", _TRACK_SIZE, PAPER)
    pen, scale = ImageDraw.Draw(track), track.width / (info.duration_seconds or 1)
    first, end = info.span_seconds(frames)
    for number, start in enumerate([first, *(each.seconds for each in transitions)]):
        box = start * scale, 0, max(start, end) * scale, track.height
        pen.rectangle(box, _SHOT_COLOURS[number % 2])
        pen.line((box[0], 0, box[0], track.height), INK)
    return track


def sides(video: Video, transitions: Sequence[Transition], cell_size: int) -> Image.Image:
    """A frame of the old shot and one of the new for each transition, three pairs to a row."""
    captions = []
    for each in transitions:
        captions += [
            (each.before, f"#{each.before}"),
            (each.after, f"{each.kind} to #{each.after}"),
        ]
    return _sheet(video, captions, cell_size)


def overview(video: Video, frames: range, transitions: Sequence[Transition]) -> Image.Image:
    track, count = timeline(video.info, frames, transitions), len(transitions)
    if not count:
        ends = frames[0], frames[-1]
        return stacked([track, _sheet(video, [(each, f"#{each}") for each in ends], 444)])
    title = f"The first {_MOST_SHOWN} of {count:,}" if count > _MOST_SHOWN else "All"
    sheet = sides(video, transitions[:_MOST_SHOWN], 145)
    return stacked([track, text_card(f"{title} transitions, with a frame on each side"), sheet])


def _sheet(video: Video, captions: Sequence[tuple[int, str]], cell_size: int) -> Image.Image:
    held = video.nearest_held([index for index, _ in captions]).tolist()
    frames = video.stream(held, min_size=(cell_size, 1))
    pixels = {int(each.indices): each.pixels for each in frames}
    lost = np.zeros((1, 2, 3), np.uint8)
    cells, texts = [pixels.get(index, lost) for index in held], [text for _, text in captions]
    return contact_sheet(cells, texts, columns=6, cell_size=cell_size)
