"""Comparing what the motion job found with the truth."""

import numpy as np


def f_measure(masks, truths):
    masks = np.array(list(masks))
    return 2 * np.sum(masks & truths) / (masks.sum() + truths.sum())


def spans(motion):
    return [(event.start_frame, event.end_frame) for event in motion.events]


def assert_events(motion, expected, slack=4):
    found = spans(motion)
    assert len(found) == len(expected), found
    assert np.abs(np.subtract(found, expected)).max(initial=0) <= slack, found
