"""One pass over a video: from its start, from a checkpoint, or on from the file before it."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from vidkit.errors import OptionError, SourceError
from vidkit.host.components import BackgroundModel, Pixels, Progress
from vidkit.host.info import VideoInfo
from vidkit.host.job import stage
from vidkit.host.stateful import StateFiles
from vidkit.jobs.motion.checkpoints import Checkpoints, legs
from vidkit.jobs.motion.clock import Clock, clock_of, stated_clock
from vidkit.jobs.motion.detector import Detector
from vidkit.jobs.motion.events import Activity, Event, find_events, with_tracks
from vidkit.jobs.motion.judging import Ruling
from vidkit.jobs.motion.masks import prepared_detector, sightings, source_masks
from vidkit.jobs.motion.outputs import Motion
from vidkit.jobs.motion.reading import patched_stream
from vidkit.jobs.motion.recording import (
    Ending,
    own_parts,
    past_of,
    reaching_back,
)
from vidkit.jobs.motion.settings import MotionSettings
from vidkit.jobs.motion.snapshot import can_save, load_snapshot, save_snapshot
from vidkit.jobs.motion.tally import Past, Tally
from vidkit.jobs.motion.tracks import Track
from vidkit.jobs.motion.verdict import verdict_of
from vidkit.pictures.motion import clock_time
from vidkit.sources.entry import Entry
from vidkit.video.video import Video


def scan(
    job: MotionSettings, source: Entry, progress: Progress | None, state: StateFiles | None = None
) -> Motion:
    with job.open(source, progress) as video:
        detector, tally = _scanned(job, video, stage(progress, 0, 1), state)
        info, window, stretch, past = video.info, detector.window, video.stretch, tally.past
        background = window.pasted(detector.model.background(), _surroundings(video, tally))

    activity = Activity.of(info, tally.scores, stretch)
    activity = activity.after(past.activity) if past else activity
    activity.mark(tally.tracks)
    warm = float(info.seconds[stretch.start]) - tally.seconds_before + job.warmup_seconds
    found = find_events(job, activity, warm)
    own = (track.between(0, len(video)) for track in tally.tracks if track.frames[-1] >= 0)
    events, tracks, dropped = with_tracks(
        own_parts(found), sorted(own, key=lambda track: int(track.frames[0]))
    )
    since_start = past.clock_seconds if past else None if state and not state.is_first else 0
    given = _later(job.start_time, since_start)
    if clock := clock_of(source, info.to_dict(), given, job.date_order):
        events = [_on_clock(event, clock, job.time_zone) for event in events]
    _add_doubts(tally, detector, info, stretch, dropped, warm)
    doubts = tally.doubts
    verdict, reason = verdict_of(events, doubts.ranked(), _unseen(job, video, past))

    if state:
        state.carried_on = past is not None
    if state and state.after and stretch.stop == len(video):
        detector.stirred = None
        kept = detector if can_save(detector.subtractor, detector.model) else None
        file = (
            (info.width, info.height),
            info.duration_seconds,
            stated_clock(source, info.to_dict()),
        )
        left = past_of(job, tally, activity, found, info.duration_seconds)
        if since_start is not None:
            paused = sum(length for _, length in info.pauses)
            left.clock_seconds = since_start + info.duration_seconds + paused
        save_snapshot(state.after, Ending(kept, left, *file))

    heat = np.divide(tally.coverage, np.count_nonzero(tally.seen), dtype=np.float32)
    return Motion(
        job=job,
        source=source,
        decoder=video.decoder,
        subtractor=detector.subtractor,
        device=detector.model.device,
        info=info,
        verdict=verdict,
        reason=reason,
        doubts=doubts.ranked(),
        events=events,
        tracks=tracks,
        scanned_frames=stretch,
        analysed_box=window.box,
        analysed_size=window.size,
        scores=tally.scores,
        background=background,
        heat_map=window.pasted(heat, np.zeros((info.height, info.width), np.float32)),
        scene_changes=tally.scene_changes,
        lost_frames=[each for each in sorted(tally.damaged) if not tally.seen[each]],
        patched_frames=[each for each in sorted(tally.damaged) if tally.seen[each]],
        _highlights=list(tally.highlights.values()),
        _detector=detector if job.save_model else None,
        _reaching_back=reaching_back(found, past) if past else None,
        _masks=partial(_masks, job, source, len(stretch), state if past else None),
    )


def _scanned(
    job: MotionSettings, video: Video, progress: Progress, state: StateFiles | None
) -> tuple[Detector, Tally]:
    checkpoints = state and Checkpoints(job, video, state, progress)
    detector, tally, start = (checkpoints and checkpoints.load()) or _opening(job, video, state)
    for leg in legs(video, start, may_grow=bool(state and state.may_grow)):
        if checkpoints and leg.start > start:
            checkpoints.save(detector, tally, leg.start)
        with closing(sightings(detector, video, progress, leg)) as seen:
            for sighting in seen:
                tally.add(sighting)
        tally.damaged.update(video.lost_frames)
    if not tally.seen.any():
        raise SourceError(f"{video.entry.name} is damaged: none of its frames decodes.")
    tally.finish()
    return detector, tally


def _opening(
    job: MotionSettings, video: Video, state: StateFiles | None
) -> tuple[Detector, Tally, int]:
    ending: Ending | None = load_snapshot(state.before, job) if state and state.before else None
    detector, past = ending[:2] if ending and ending.leads_to(video) else (None, None)
    detector = detector or prepared_detector(job, video)
    if job.save_model and type(detector.model).save is BackgroundModel.save:
        raise OptionError(
            f"The subtractor {detector.subtractor.name!r} cannot save its model. "
            "Use 'consensus' or 'mog2'.",
            option="save_model",
        )
    tally = Tally(job, detector.window, detector.bounds, len(video), past)
    return detector, tally, video.stretch.start


def _masks(
    job: MotionSettings,
    source: Entry,
    count: int,
    state: StateFiles | None,
    progress: Progress | None,
) -> Generator[NDArray[np.bool_]]:
    """The first `count` only, since the source may have grown."""
    detector = load_snapshot(state.before, job).detector if state and state.before else None
    with closing(source_masks(job, source, progress, detector)) as masks:
        yield from islice(masks, count)


def _add_doubts(
    tally: Tally,
    detector: Detector,
    info: VideoInfo,
    stretch: range,
    dropped: list[Track],
    warm: float,
) -> None:
    """`dropped` are the subjects of no event."""
    for track in dropped:
        start, end = info.seconds[track.frames[[0, -1]]].tolist()
        cause = Ruling.BRIEF if track.moving.any() else Ruling.STILL
        tally.doubts.add("warmup" if start < warm else cause.name, start, end)
    if detector.stirred:
        tally.doubt("stirring", *detector.stirred)
    for seconds in info.seconds[sorted(tally.damaged)].tolist():
        tally.doubt("lost", seconds, seconds + 1 / info.fps)
    if tally.blind_since is not None and not tally.doubts.ranked():
        tally.doubts.add("covered", max(tally.blind_since, 0), float(info.seconds[stretch[-1]]))


def _later(time: str | None, seconds: float | None) -> str | None:
    if not time or seconds is None:
        return None
    return (datetime.fromisoformat(time) + timedelta(seconds=seconds)).isoformat()


def _on_clock(event: Event, clock: Clock, zone: str | None) -> Event:
    end = clock.at(event.end_seconds, zone, is_end=True)
    return replace(event, start_time=clock.at(event.start_seconds, zone), end_time=end)


def _surroundings(video: Video, tally: Tally) -> Pixels:
    """A frame, to fill in the background outside the window."""
    whole = np.zeros((video.info.height, video.info.width, 3), np.uint8)
    for frame in () if tally.window.is_whole else patched_stream(video, [int(tally.seen.argmax())]):
        whole[:] = frame.pixels
    return whole


def _unseen(job: MotionSettings, video: Video, past: Past | None) -> list[str]:
    stretch, seconds = video.stretch, video.info.seconds
    unseen = list(video.info.damage)
    if len(stretch) < len(video):
        first, last = (clock_time(seconds[each]) for each in (stretch[0], stretch[-1]))
        unseen.append(f"Only the stretch from {first} to {last} was scanned. Scan all of it.")
    elif len(video) < 3 and not past:
        unseen.append("It has too few frames to tell a subject from the scene.")
    if job.skim_seconds:
        unseen.append(
            f"It was skimmed, so a visit of under {job.skim_seconds:g} s may have been missed. "
            "Scan it without skim_seconds."
        )
    return unseen
