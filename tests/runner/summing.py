"""A job with chains: each file of a folder adds its text to that of the files before it."""

import os
import signal
from itertools import count, groupby

import vidkit
from tests.hanging import hang
from tests.runner.moody import wait_until
from vidkit.errors import SourceError
from vidkit.host.stateful import StatefulJob, UnusableStateError

_clock = count(10**18, 10**9)


class Text(vidkit.Result):
    def __init__(self, text):
        self.text = text

    def save(self, path, *, progress=None):
        path.write_text(self.text)


class Summing(StatefulJob):
    """A text that starts with `!` starts afresh."""

    name = "summing"
    output_suffix = ".sum"

    def chains(self, sources):
        ordered = sorted(sources, key=lambda each: each.address)
        return [list(chain) for _, chain in groupby(ordered, lambda each: each.path.parent)]

    def run(self, source, *, progress=None, state=None):
        before = state.before.read_text() if state.before else "."
        if not before.endswith("."):
            raise UnusableStateError("It is cut off.")
        text = source.path.read_text()
        _misbehave(text, source.path)
        state.carried_on = bool(state.before) and not text.startswith("!")
        text = before[:-1] * state.carried_on + text
        state.after.write_text(f"{text}.")
        return Text(text)


def _misbehave(text, path):
    if text == "bad" or path.with_suffix(".locked").exists():
        raise SourceError("It cannot be read.")
    if text == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if text == "hang":
        hang()
    if text == "meet":
        (path.parents[1] / f"{path.parent.name}.here").touch()
        wait_until(lambda: len(list(path.parents[1].glob("*.here"))) == 2)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    os.utime(path, ns=(time := next(_clock), time))


def chain(folder, *texts):
    for number, text in enumerate(texts):
        write(folder / f"{number:03}.mp4", text)


def sums(summary):
    return [path.read_text() for path in summary.outputs]
