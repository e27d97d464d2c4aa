"""Temporary files that stand for sources which are not files on this machine."""

import os
import platform
import re
import shutil
import tempfile
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from multiprocessing.util import Finalize
from pathlib import Path
from typing import BinaryIO
from weakref import WeakValueDictionary

from vidkit.files import writing

# The latest copies are cached, since an archive's next member needs the same unpacked archive.
_KEPT_BYTES, _FEWEST_KEPT, _MOST_KEPT = 2**31, 2, 32
_LONGEST_NAME = 60


class Copy:
    """A file that is deleted when nothing refers to this any more, or when the process ends."""

    def __init__(self, name: str, write: Callable[[BinaryIO], object]) -> None:
        with writing(Path(tempfile.gettempdir(), name)):
            folder = tempfile.mkdtemp(prefix=f"{_prefix()}{os.getpid()}-")
            # Unlike `weakref.finalize`, this runs when a DataLoader worker ends,
            # and never in a forked child.
            remove = Finalize(self, shutil.rmtree, (folder, True), exitpriority=0)
            safe = re.sub(r'[\x00-\x1f/\\:*?"<>|]', "_", name)[-_LONGEST_NAME:]
            self.path = Path(folder, safe if safe.strip(". ") else "source")
            try:
                with self.path.open("wb") as file:
                    write(file)
            except BaseException:
                remove()
                raise
        self.size_bytes = self.path.stat().st_size


_copies: WeakValueDictionary[Hashable, Copy] = WeakValueDictionary()
_latest: list[Copy] = []
_holder: ContextVar[list[Copy] | None] = ContextVar("holder", default=None)


def copy_of(
    identity: Hashable, name: str, write: Callable[[BinaryIO], object], *, shared: bool = False
) -> Copy:
    """Get the copy with that identity, calling `write` to make it if there is none.

    Inside `holding`, only that block's list keeps it alive, unless `shared` also caches it.
    """
    global _latest
    key = os.getpid(), identity
    if (copy := _copies.get(key)) is None or not copy.path.exists():
        if not _copies:
            remove_orphans()
        _copies[key] = copy = Copy(name, write)
    if (held := _holder.get()) is not None:
        held.append(copy)
    if held is None or shared:
        latest = [copy, *(each for each in _latest if each is not copy)][:_MOST_KEPT]
        while latest[_FEWEST_KEPT:] and sum(each.size_bytes for each in latest) > _KEPT_BYTES:
            latest.pop()
        _latest = latest
    return copy


@contextmanager
def holding() -> Iterator[list[Copy]]:
    """The copies that are asked for inside this block last as long as the list holds them."""
    held: list[Copy] = []
    token = _holder.set(held)
    try:
        yield held
    finally:
        _holder.reset(token)


def remove_orphans() -> None:
    """Delete the copies of processes that were killed."""
    import psutil

    for folder in Path(tempfile.gettempdir()).glob(f"{_prefix()}*"):
        pid = folder.name.removeprefix(_prefix()).partition("-")[0]
        if pid.isdecimal() and not psutil.pid_exists(int(pid)):
            shutil.rmtree(folder, ignore_errors=True)


def _prefix() -> str:
    # Machines and containers may share the folder, but not their process numbers.
    return f"vidkit-copy-{platform.node()}+"
