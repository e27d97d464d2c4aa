"""Every error and warning that vidkit raises on purpose. Plugins raise these too."""

import threading
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path

__all__ = [
    "DamagedFrameError",
    "FrameIndexError",
    "NoSoundError",
    "OptionError",
    "OutputError",
    "OverwriteError",
    "PluginError",
    "SourceError",
    "TooShortError",
    "UnavailableError",
    "VidkitError",
    "VidkitWarning",
]


class VidkitError(Exception):
    """Base of every error raised on purpose."""

    def _render_traceback_(self) -> list[str]:
        """What IPython shows in place of a traceback. The cell still fails, and `%debug` works."""
        return [f"\x1b[31m{type(self).__name__}\x1b[0m: {self}", *getattr(self, "__notes__", ())]


class OptionError(VidkitError, ValueError):
    """A setting or argument has a value that cannot be used."""

    def __init__(self, message: str, *, option: str | None = None) -> None:
        super().__init__(message)
        self.option = option


class OverwriteError(OptionError):
    """A run would replace outputs of earlier runs, or mix with them. Nothing was changed."""

    def __init__(
        self,
        message: str,
        *,
        cause: str = "",
        outputs: Sequence[Path] = (),
        description: str = "",
        are_redone: bool = False,
    ) -> None:
        super().__init__(message, option="out")
        #: Why the run cannot go on, without the remedies.
        self.cause = cause
        #: The outputs that are in its way.
        self.outputs = list(outputs)
        #: Those outputs and any report that would go with them, in words.
        self.description = description
        #: Whether it would make each of them again, by the same job from the same source.
        self.are_redone = are_redone


class SourceError(VidkitError):
    """A file or folder cannot be read as what it was given for."""


class DamagedFrameError(SourceError):
    """A frame has an index, but its data does not decode."""


class NoSoundError(SourceError):
    """Sound was asked of a source that has none."""


class OutputError(VidkitError, OSError):
    """An output cannot be written, as on a full or read-only disk."""

    def __str__(self) -> str:
        return str(self.strerror)


class FrameIndexError(VidkitError, IndexError):
    """A frame number or a time lies outside the video."""


class TooShortError(VidkitError, ValueError):
    """A video has too few frames for a sampler."""


class PluginError(VidkitError):
    """A plugin is broken, or two plugins collide."""


class UnavailableError(VidkitError):
    """A library or a device that was asked for is missing."""


class VidkitWarning(UserWarning):
    """The work went on, but not with everything that was asked for."""

    def __init__(self, *arguments: object) -> None:
        super().__init__(*arguments)
        # A thread with no list of its own, such as one that reads ahead, works for the others.
        own = _recorded.get(threading.get_ident())
        for messages in [own] if own is not None else list(_recorded.values()):
            if str(self) not in messages:
                messages.append(str(self))


_recorded: dict[int, list[str]] = {}


@contextmanager
def recorded_warnings() -> Iterator[list[str]]:
    """Collect this thread's `VidkitWarning`s, whatever Python's filters do with them."""
    thread = threading.get_ident()
    outer = _recorded.get(thread)
    messages: list[str] = []
    _recorded[thread] = messages
    try:
        yield messages
    finally:
        del _recorded[thread]
        if outer is not None:
            _recorded[thread] = outer
            outer += [each for each in messages if each not in outer]


_muted: list[int] = []


class _WhileMuted(type):
    def __subclasscheck__(cls, category: type) -> bool:
        thread = threading.get_ident()
        is_helper = thread not in _recorded and thread != threading.main_thread().ident
        is_muted = thread in _muted or (is_helper and bool(_muted))
        return is_muted and issubclass(category, VidkitWarning)


class _Muted(Warning, metaclass=_WhileMuted):
    """A filter on this holds in muted threads only. `catch_warnings` races between threads."""


# From the start, so that no list of filters that another thread restores is without it.
warnings.simplefilter("ignore", _Muted)


@contextmanager
def muted_warnings() -> Iterator[None]:
    """Neither show nor record `VidkitWarning`s, for work that tells of their causes otherwise."""
    with recorded_warnings() as messages:
        _muted.append(thread := threading.get_ident())
        warnings.simplefilter("ignore", _Muted)
        try:
            yield
        finally:
            _muted.remove(thread)
            messages.clear()


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that helps someone who typed `word` and meant one of `known`."""
    choices = sorted(known)
    if close := get_close_matches(word, choices, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Choose from: {', '.join(choices)}." if choices else "There are none to choose from."
