import threading

import pytest

from vidkit.widgets.latest import Later, LatestOnly


def test_requests_made_while_busy_collapse_into_the_last():
    lane, started, release, done = LatestOnly(), threading.Event(), threading.Event(), []

    def slow():
        started.set()
        release.wait()
        lane.check()
        done.append("stale")

    lane.submit(slow)
    started.wait()
    for request in range(100):
        lane.submit(lambda request=request: done.append(request))
    release.set()
    lane.wait()
    assert done == [99]


def test_a_value_is_computed_once_and_the_least_recently_used_goes():
    computed = []
    later = Later(lambda: None, keep=2)
    for key in "abacab":
        later.get(key, lambda key=key: computed.append(key) or key)
        later.lane.wait()
    assert computed == list("abcb")


def test_a_value_that_is_put_replaces_the_one_before():
    later = Later(lambda: None, keep=2)
    later.put("key", "old")
    later.put("key", "new")
    assert [later.peek("key") for _ in range(2)] == ["new", "new"]


def test_an_error_is_raised_to_whoever_asks_until_the_next_edit():
    later = Later(lambda: None)
    later.get("key", lambda: 1 / 0)
    later.lane.wait()
    with pytest.raises(ZeroDivisionError):
        later.peek("key")
    later.cancel()
    assert later.peek("key") is None
