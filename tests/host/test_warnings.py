"""A panel's thread and its cell's may both mute warnings, and end that in any order."""

import warnings
from concurrent.futures import ThreadPoolExecutor

from vidkit.errors import VidkitWarning, muted_warnings


def test_muting_ends_for_each_thread_when_its_own_block_does():
    def warn(text):
        warnings.warn(text, VidkitWarning, stacklevel=1)

    ours, theirs = muted_warnings(), muted_warnings()
    with (
        warnings.catch_warnings(record=True, action="always") as shown,
        ThreadPoolExecutor(1) as panel,
    ):
        ours.__enter__()
        panel.submit(theirs.__enter__).result()
        warn("muted here")
        ours.__exit__(None, None, None)
        warn("here")
        panel.submit(warn, "muted there").result()
        panel.submit(theirs.__exit__, None, None, None).result()
        panel.submit(warn, "there").result()
    assert [str(each.message) for each in shown] == ["here", "there"]
