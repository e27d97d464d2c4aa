"""One pass over a whole video, keeping a few numbers per frame."""

from contextlib import closing

import cv2
import numpy as np

from vidkit.errors import OptionError
from vidkit.host.components import BackgroundModel, Progress
from vidkit.jobs.motion.events import find_events
from vidkit.jobs.motion.masks import prepared_detector, sightings
from vidkit.jobs.motion.outputs import Motion
from vidkit.jobs.motion.result import Highlight
from vidkit.jobs.motion.settings import MotionSettings
from vidkit.sources.entry import Entry

# The picture draws on the busiest frame of each of this many equal parts of the video.
_HIGHLIGHT_PARTS = 16


def scan(job: MotionSettings, source: Entry, progress: Progress | None) -> Motion:
    if job.save_model and type(job.subtractor.start()).save is BackgroundModel.save:
        raise OptionError(
            f"The subtractor {job.subtractor.name!r} cannot save its model. Use 'mog2'.",
            option="save_model",
        )
    with job.open(source, progress) as video:
        info, detector = video.info, prepared_detector(job, video)
        scores = np.zeros(len(video), np.float32)
        boxes = np.zeros((len(video), 4), np.int32)
        coverage = np.zeros(detector.size[::-1], np.uint32)
        highlights: dict[int, Highlight] = {}
        scene_changes = []
        with closing(sightings(detector, video, progress)) as seen:
            for index, frame, mask, box, new_scene in seen:
                if new_scene:
                    scene_changes.append(index)
                if area := cv2.countNonZero(mask):
                    scores[index] = area / mask.size
                    coverage += mask & 1
                if box:
                    boxes[index] = box
                    part = index * _HIGHLIGHT_PARTS // len(video)
                    if part not in highlights or scores[index] > scores[highlights[part].number]:
                        highlights[part] = Highlight(index, frame.copy(), mask)
    size = info.width, info.height
    boxes = (boxes * np.tile(np.divide(size, detector.size), 2)).round().astype(np.int32)
    frames_seen = len(video) - len(video.lost_frames)
    return Motion(
        job=job,
        source=source,
        decoder=video.decoder,
        device=detector.model.device,
        info=info,
        analysed_size=detector.size,
        events=find_events(job, info, scores, boxes),
        scores=scores,
        background=np.asarray(cv2.resize(detector.model.background(), size)),
        heat_map=np.asarray(
            cv2.resize(np.divide(coverage, frames_seen, dtype=np.float32), size), np.float32
        ),
        scene_changes=scene_changes,
        lost_frames=video.lost_frames,
        _highlights=list(highlights.values()),
        _detector=detector if job.save_model else None,
    )
