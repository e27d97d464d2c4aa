"""A job with chains: each file of a folder adds its text to that of the files before it."""

import json
import os
import signal
from itertools import count, groupby

import vidkit
from tests.hanging import hang
from tests.runner.moody import wait_until
from vidkit.errors import SourceError
from vidkit.host.stateful import StatefulJob

_clock = count(10**18, 10**9)


class Text(vidkit.Result):
    def __init__(self, text, **facts):
        self.text, self._facts = text, facts

    def save(self, path, *, progress=None):
        path.write_text(self.text)

    def facts(self):
        return self._facts


class Summing(StatefulJob):
    """It reads up to `reach` earlier files, but none before a text that starts with `!`.

    A text that ends with `+` may grow. A checkpoint holds what the earlier files gave.
    """

    name = "summing"
    output_suffix = ".sum"

    reach: int = 2
    join: bool = True

    def chains(self, sources):
        ordered = sorted(sources, key=lambda each: each.address) if self.join else []
        return [list(chain) for _, chain in groupby(ordered, lambda each: each.path.parent)]

    def run(self, source, *, progress=None, context=None):
        text = _read(source)
        resumed = context.checkpoint.exists() and not text.startswith("!")
        if resumed:
            before, context.earlier_used = json.loads(context.checkpoint.read_text())
        else:
            before = "" if text.startswith("!") else self._before(context)
        if not text.startswith("!"):
            context.checkpoint.write_text(json.dumps([before, context.earlier_used]))
        if source.path.with_suffix(".stop").exists():
            raise SourceError("It was stopped.")
        if text == "meet":
            (source.path.parents[1] / f"{source.name}.here").touch()
            wait_until(lambda: len(list(source.path.parents[1].glob("*.here"))) == 2)
        context.may_grow &= text.endswith("+")
        return Text(before + text, resumed=resumed, is_first=context.is_first)

    def _before(self, context):
        before = ""
        while context.earlier_used < self.reach and not before.startswith("!"):
            context.earlier_used += 1
            try:
                before = _read(context.earlier[context.earlier_used - 1]) + before
            except (IndexError, SourceError):
                break
        return before


def _read(source):
    text = source.path.read_text()
    if text == "bad":
        raise SourceError("It cannot be read.")
    if text == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if text == "hang":
        hang()
    return text


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    os.utime(path, ns=(time := next(_clock), time))


def chain(folder, *texts):
    for number, text in enumerate(texts):
        write(folder / f"{number:03}.mp4", text)


def sums(summary):
    return [path.read_text() for path in summary.outputs]


class Captions(Summing):
    def run(self, source, *, progress=None, context=None):
        return Text(repr(source.columns))
