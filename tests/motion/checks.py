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


def assert_sampled_from(scores, shares, reach=3):
    """Each score is about the share of a frame that is at most `reach` frames earlier."""
    latest = np.lib.stride_tricks.sliding_window_view(np.pad(shares, (reach, 0)), reach + 1)
    assert np.abs(latest - scores[:, None]).min(axis=1).max() <= 0.1 * shares.max()
