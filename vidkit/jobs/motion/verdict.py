"""From scored tracks to events, doubts, and whether a source is safe to delete."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidkit.jobs.motion.clock import Clock
from vidkit.jobs.motion.events import PHOTO_SECONDS, Event, Timeline, event_spans
from vidkit.jobs.motion.photos import are_photos
from vidkit.jobs.motion.regions import Size
from vidkit.jobs.motion.settings import MotionSettings
from vidkit.jobs.motion.tracks import Track, touch
from vidkit.jobs.motion.visibility import Visibility
from vidkit.pictures.motion import clock_time
from vidkit.video.video import Video

Verdict = Literal["motion", "doubtful", "empty"]

_DOUBTS_TOLD, _SHORTEST_SECONDS, _ENTERING_FRAMES = 3, 0.6, 3
#: What hides the scene, for how many seconds of video it must last to count, and how to say it.
#: A blackout or a date card can be too brief to hide a visit.
_HIDDEN = {
    Visibility.BLANK: (0.7, "The picture is too dark or too bright to see {}."),
    Visibility.COVERED: (0.35, "A cut or something close hides the scene {}."),
    Visibility.CROWDED: (1, "So much moves {} that a slight subject could be lost in it."),
    Visibility.LONE: (0, "There is no photo like it to show what has changed {}."),
    Visibility.DAMAGED: (0, "Frames are damaged {}."),
}
_EVERYWHERE = "over most of the picture"
_REMEDIES = {
    "Slight": "A higher sensitivity may make an event of it, and ignore can leave its place out.",
    "Brief": "A lower min_event_seconds may make an event of it.",
    "Warm-up": "A lower warmup_seconds may make an event of it.",
}


@dataclass(frozen=True, kw_only=True)
class Doubt(Event):
    """What may be a subject, or may have hidden one. It has all that an `Event` has."""

    #: What was seen, when and where, in a sentence.
    reason: str

    def __str__(self) -> str:
        return self.reason


class Judgement(NamedTuple):
    events: list[Event]
    doubts: list[Doubt]
    #: The tracks that events have, within the source.
    subjects: list[Track]
    #: Every track, whole, with the ids that events and doubts know it by.
    tracks: list[Track]
    #: The events that begin in an earlier file, in seconds from this one's start.
    reaching_back: list[dict[str, float]]


@dataclass(frozen=True, eq=False)
class Judge:
    job: MotionSettings
    timeline: Timeline
    size: Size
    photos: Sequence[str]
    clock: Clock | None

    def judgement(self, tracks: list[Track]) -> Judgement:
        timeline, thresholds = self.timeline, self.job.thresholds
        tracks = sorted(tracks, key=lambda track: int(track.frames[0]))
        likely = [track for track in tracks if track.score >= thresholds.motion]
        spans = event_spans(self.job, timeline, likely)
        spans = spans[spans[:, 1] >= 0]
        places = {track: _spans_moved_in(track, spans) for track in likely}
        # Subjects are numbered first, so that their ids have no gaps.
        tracks.sort(key=lambda track: not places.get(track))
        numbered = [replace(track, id=number) for number, track in enumerate(tracks, 1)]
        subjects: list[Track] = []
        others: list[Track] = []
        members: list[list[Track]] = [[] for _ in spans]
        for track, own in zip(tracks, numbered, strict=True):
            if not len((own := own.between(0, timeline.last_frame)).frames):
                continue
            (subjects if places.get(track) else others).append(own)
            for place in places.get(track, ()):
                members[place].append(own.between(*spans[place]))
        events = [
            Event(**self._fields(max(first, 0), last, group))
            for (first, last), group in zip(spans.tolist(), members, strict=True)
            if group
        ]
        doubts = [*self._slight_movements(others, subjects), *self._hidden_stretches(events)]
        doubts.sort(key=lambda doubt: doubt.start_frame)
        reaching_back = [
            dict(zip(("start_seconds", "end_seconds"), timeline.seconds_of(*span), strict=True))
            for span in spans[spans[:, 0] < 0].tolist()
        ]
        return Judgement(events, doubts, subjects, numbered, reaching_back)

    def verdict(self, found: Judgement, unseen: Sequence[str]) -> tuple[Verdict, str]:
        """The verdict and its reason. `unseen` says in sentences what was not looked at."""
        events, doubts = found.events, sorted(found.doubts, key=lambda doubt: -doubt.score)
        if events:
            when = self._when(events[0].start_frame, events[0].start_frame)
            told = (
                f"1 event, {when}."
                if len(events) == 1
                else f"{len(events)} events, the first {when}."
            )
            return "motion", " ".join([told, *[f"Doubts: {len(doubts)}."] * bool(doubts), *unseen])
        more = [f"There are {len(doubts)} doubts in all."] * (len(doubts) > _DOUBTS_TOLD)
        sentences = [*dict.fromkeys(map(str, doubts[:_DOUBTS_TOLD])), *more, *unseen]
        if doubts and doubts[0].tracks and self.job.sensitivity != "highest":
            sentences.insert(1, _REMEDIES[self._kind(doubts[0].tracks)])
        if sentences:
            return "doubtful", " ".join(sentences)
        return "empty", "Every frame was seen, and nothing changed as a subject would."

    def _slight_movements(self, tracks: list[Track], subjects: list[Track]) -> Iterator[Doubt]:
        """A doubt for each place and time, so that one thing never hides another."""
        job, timeline = self.job, self.timeline
        ends = np.array([each.frames[[0, -1]] for each in subjects]).reshape(-1, 2)
        ends = ends + np.array([-_ENTERING_FRAMES, _ENTERING_FRAMES])
        groups: list[list[Track]] = []
        recent: list[list[Track]] = []
        for track in tracks:
            meeting = (ends[:, 0] <= track.frames[-1]) & (ends[:, 1] >= track.frames[0])
            if _is_part_of(track, [subjects[place] for place in np.flatnonzero(meeting)]):
                continue
            since = timeline.seconds_of(*track.frames[[0, 0]])[0] - job.merge_gap_seconds
            recent = [g for g in recent if timeline.seconds_of(*g[-1].frames[[0, -1]])[1] > since]
            box = np.median(track.boxes, axis=0)
            group = next((g for g in recent if touch(np.median(g[0].boxes, axis=0), box)), None)
            if group is None:
                groups.append(group := [])
                recent.append(group)
            group.append(track)
        for group in groups:
            first, last = int(group[0].frames[0]), max(int(each.frames[-1]) for each in group)
            best = max(group, key=lambda each: each.score)
            fields = self._fields(first, last, [best])
            fields.update(tracks=tuple(group), score=job.thresholds.at_most_doubt(best.score))
            what = f"{self._kind(group)} movement" if best.moving.any() else "A change"
            where = _place_in(fields["peak_box"], self.size)
            what = "A change" if where == _EVERYWHERE else what
            when = self._when(fields["peak_frame"], fields["peak_frame"])
            yield Doubt(**fields, reason=f"{what} {when}, {where} (score {fields['score']:.2f}).")

    def _kind(self, tracks: Sequence[Track]) -> str:
        """What kept these tracks, which are in order, from being an event."""
        start = self.timeline.seconds_of(*tracks[0].frames[[0, 0]])[0]
        if start < self.timeline.warm_seconds(self.job):
            return "Warm-up"
        return "Brief" if any(t.score >= self.job.thresholds.motion for t in tracks) else "Slight"

    def _hidden_stretches(self, events: list[Event]) -> Iterator[Doubt]:
        for visibility, (least_seconds, sentence) in _HIDDEN.items():
            for first, last in self.timeline.stretches_with(visibility):
                found = (e.start_frame <= last and first <= e.end_frame for e in events)
                if visibility is Visibility.LONE and any(found):
                    continue
                start, end = self.timeline.seconds_of(first, last)
                opens = first == max(self.timeline.first_frame, 0)
                # A date card covers the scene only at the start. Later, it is a close pass.
                counts = (
                    visibility is Visibility.COVERED and not opens
                ) or end - start >= least_seconds
                if counts or (opens and last == self.timeline.last_frame) or self.photos:
                    frames = np.array([(first + last) // 2], np.int32)
                    boxes, score = np.array([(0, 0, *self.size)]), self.job.thresholds.doubt
                    whole = Track(id=0, frames=frames, boxes=boxes, moving=frames < 0, score=score)
                    fields = self._fields(first, last, [whole])
                    fields.update(tracks=())
                    yield Doubt(**fields, reason=sentence.format(self._when(first, last)))

    def _fields(self, first: int, last: int, tracks: list[Track]) -> dict[str, Any]:
        """Those of an event that has these tracks."""
        timeline, clock, zone = self.timeline, self.clock, self.job.time_zone
        frames, boxes, moving = (
            np.concatenate([getattr(track, name) for track in tracks])
            for name in ("frames", "boxes", "moving")
        )
        if moving.any():
            frames, boxes = frames[moving], boxes[moving]
        shares = timeline.shares[frames - timeline.first_frame]
        areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
        row = np.lexsort((-frames, areas * (shares == 0), shares))[-1]
        peak, (start, end) = int(frames[row]), timeline.seconds_of(first, last)
        if self.photos:  # The last one does not last until the next.
            end = min(end, timeline.seconds_of(last, last)[0] + PHOTO_SECONDS)
        pairs = (pair for track in tracks for pair in track.labels.items())
        labels = sorted(dict(sorted(pairs, key=lambda p: p[1])).items(), key=lambda p: -p[1])
        return {
            "start_frame": first,
            "end_frame": last,
            "start_seconds": start,
            "end_seconds": end,
            "score": max(track.score for track in tracks),
            "peak_frame": peak,
            "peak_seconds": timeline.seconds_of(peak, peak)[0],
            "peak_score": float(shares[row]),
            "box": _around(boxes),
            "peak_box": _around(boxes[frames == peak]),
            "tracks": tuple(tracks),
            "labels": tuple(label for label, _ in labels),
            "label_scores": tuple(score for _, score in labels),
            "photos": tuple(self.photos[first : last + 1]),
            "start_time": clock and clock.at(start, zone),
            "end_time": clock and clock.at(end, zone, is_end=True),
        }

    def _when(self, first: int, last: int) -> str:
        if self.photos:
            return "in " + " to ".join(dict.fromkeys([self.photos[first], self.photos[last]]))
        start, end = map(clock_time, self.timeline.seconds_of(first, last))
        return f"at {start}" if first == last else f"from {start} to {end}"


def unseen_parts(job: MotionSettings, video: Video, timeline: Timeline) -> list[str]:
    """What rules out `empty` for the source as a whole, in sentences."""
    stretch, seconds = video.stretch, video.info.seconds
    unseen = list(video.info.damage)
    if len(stretch) < len(video):
        first, last = (clock_time(seconds[each]) for each in (stretch[0], stretch[-1]))
        unseen.append(f"Only the stretch from {first} to {last} was scanned. Scan all of it.")
    if are_photos(video.info):
        return unseen
    if len(timeline.starts) < 3 or timeline.ends[-1] - timeline.starts[0] < _SHORTEST_SECONDS:
        unseen.append("It has too few frames to tell a subject from the scene.")
    if job.skim_seconds:
        unseen.append(
            f"It was skimmed, so a visit of under {job.skim_seconds:g} s may have been missed. "
            "Scan it without skim_seconds."
        )
    return unseen


def _spans_moved_in(track: Track, spans: NDArray[np.int64]) -> list[int]:
    frames = track.frames[track.moving & (track.frames >= 0)]
    places = spans[:, 1].searchsorted(frames)
    return [*map(int, np.unique(places[places < spans[:, 0].searchsorted(frames, "right")]))]


def _is_part_of(track: Track, subjects: list[Track]) -> bool:
    """Whether it mostly touches a subject, as a limb, a shadow or its first sliver does."""
    touching = np.zeros(len(track.frames), np.bool_)
    for subject in subjects:
        rows = subject.frames.searchsorted(track.frames).clip(max=len(subject.frames) - 1)
        is_then = np.abs(subject.frames[rows] - track.frames) <= _ENTERING_FRAMES
        touching |= is_then & touch(subject.boxes[rows], track.boxes)
    return bool(touching.mean() >= 0.5)


def _around(boxes: NDArray[Any]) -> tuple[int, ...]:
    return (*boxes[:, :2].min(axis=0).tolist(), *boxes[:, 2:].max(axis=0).tolist())


def _place_in(box: Sequence[int], size: Size) -> str:
    if 2 * (box[2] - box[0]) * (box[3] - box[1]) > size[0] * size[1]:
        return _EVERYWHERE
    column, row = (min(3 * (box[n] + box[n + 2]) // (2 * size[n]), 2) for n in (0, 1))
    names = "upper left,top,upper right,left,middle,right,lower left,bottom,lower right"
    return names.split(",")[3 * row + column]
