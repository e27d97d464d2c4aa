"""The rules for events, on rows of text: `#` moves, `o` stands in view and `.` is empty."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vidkit.jobs.motion import MotionJob
from vidkit.jobs.motion.events import Timeline
from vidkit.jobs.motion.measurements import Visibility
from vidkit.jobs.motion.tracks import Track
from vidkit.jobs.motion.verdict import Judge

NO_RULES = {"merge_gap_seconds": 0, "min_event_seconds": 0, "max_pause_seconds": 0}


def events(row, seconds=None, **rules):
    """At 10 frames a second unless `seconds` is given. Later frames score higher."""
    frames, marks = np.arange(len(row)), np.array(list(row))
    seconds = frames / 10 if seconds is None else np.array(seconds, float)
    ends, visibilities = (
        np.append(seconds[1:], seconds[-1] + 0.1),
        np.full(len(row), Visibility.CLEAR),
    )
    shows = marks != "."
    timeline = Timeline(
        0, seconds, ends, np.float32(shows * (frames + 1) / 100), visibilities, frames < 0
    )
    boxes = np.column_stack([frames, 0 * frames, frames + 2, 0 * frames + 5])
    track = Track(
        id=0, frames=frames[shows], boxes=boxes[shows], moving=marks[shows] == "#", score=1
    )
    judge = Judge(MotionJob(**NO_RULES | rules), timeline, (99, 9), (), None)
    return judge.judgement([track] if shows.any() else []).events


@pytest.mark.parametrize(
    ("row", "rules", "expected"),
    [
        ("....", {"padding_seconds": 1}, []),
        ("#", {}, [(0, 0)]),
        ("##..##", {}, [(0, 1), (4, 5)]),
        ("##...##....##", {"merge_gap_seconds": 0.3}, [(0, 6), (11, 12)]),
        (".##..###.", {"min_event_seconds": 0.3}, [(5, 7)]),
        ("##.##", {"min_event_seconds": 0.5, "merge_gap_seconds": 0.1}, [(0, 4)]),
        ("..##....", {"min_event_seconds": 0.3, "padding_seconds": 1}, []),
        ("....#....", {"padding_seconds": 0.2}, [(2, 6)]),
        (".#.....#.", {"padding_seconds": 0.2}, [(0, 3), (5, 8)]),
        (".#....#.", {"padding_seconds": 0.2}, [(0, 7)]),
        ("##..####", {"warmup_seconds": 0.5}, [(5, 7)]),
        ("oo##ooo##ooo", {"max_pause_seconds": 0.3}, [(2, 8)]),
        ("##oooo##", {"max_pause_seconds": 0.3}, [(0, 1), (6, 7)]),
        ("##o.o##", {"max_pause_seconds": 9}, [(0, 1), (5, 6)]),
        ("#oooo###", {"max_pause_seconds": 9, "min_event_seconds": 0.2}, [(5, 7)]),
    ],
)
def test_rules(row, rules, expected):
    assert [(each.start_frame, each.end_frame) for each in events(row, **rules)] == expected


def test_an_event_has_its_peak_and_boxes_from_the_frames_that_move():
    [event] = events("..###ooo..", padding_seconds=0.2)
    assert (event.peak_frame, event.peak_seconds) == (4, 0.4)
    assert event.peak_score == pytest.approx(0.05)
    assert (event.box, event.peak_box) == ((2, 0, 6, 5), (4, 0, 6, 5))
    assert (event.start_seconds, event.end_seconds) == (0, 0.7)


def test_gaps_are_real_time_at_a_variable_rate():
    found = events("#.#....#", [0, 0.1, 5, 5.1, 5.2, 5.3, 5.4, 5.5], merge_gap_seconds=1)
    times = [(each.start_seconds, each.end_seconds) for each in found]
    assert times == [(0, 0.1), (5, pytest.approx(5.6))]


@given(
    st.lists(st.tuples(st.sampled_from("#o."), st.floats(0, 1)), min_size=1, max_size=40),
    st.fixed_dictionaries(
        {
            name: st.floats(0, 2)
            for name in ("merge_gap_seconds", "padding_seconds", "max_pause_seconds")
        }
    ),
)
def test_events_are_ordered_apart_and_hold_every_moving_frame(frames, rules):
    row, steps = zip(*frames, strict=True)
    found = events(row, np.cumsum(steps) - steps[0], **rules)
    assert all(one.end_frame < other.start_frame for one, other in pairwise(found))
    inside = {index for each in found for index in range(each.start_frame, each.end_frame + 1)}
    assert inside >= {index for index, mark in enumerate(row) if mark == "#"}
    assert all(row[each.peak_frame] == "#" for each in found)
