"""Listing a tar's files, with a warning for any that would otherwise vanish."""

import io
import posixpath
import tarfile
import warnings
from contextlib import suppress
from typing import BinaryIO

from vidkit.errors import VidkitWarning
from vidkit.sources.suffixes import VIDEO_SUFFIXES

_END_BYTES = 2 * tarfile.BLOCKSIZE
_MOST_LINK_STEPS = 40

Members = dict[str, tarfile.TarInfo]


def member_name(name: str) -> str:
    """A member's path in one spelling, relative to the archive."""
    normal = posixpath.normpath(name.replace("\\", "/")).lstrip("/")
    return "" if normal == "." else normal


def tar_members(address: str, file: BinaryIO) -> Members:
    """The regular file that each name stands for, once links are followed."""
    tar, is_whole = tarfile.TarFile(fileobj=file), False
    stored: Members = {}
    with suppress(tarfile.ReadError):
        for each in tar:
            if each.isreg() or each.issym() or each.islnk():
                # A hard link keeps its content, though its target may be stored again later.
                earlier = each.islnk() and stored.get(member_name(each.linkname))
                stored[member_name(each.name)] = earlier or each
        is_whole = _ends_properly(tar, file)
    files = {name: found for name in stored if (found := _followed(stored, name))}
    if not is_whole:
        message = f"{address} is cut off or damaged after {len(files)} files. Copy it again."
        warnings.warn(message, VidkitWarning, stacklevel=2)
    elif lost := [name for name in stored if name not in files]:
        message = (
            f"{address}: {len(lost)} links or sparse files have no plain file in the archive and "
            f"are left out, such as {lost[0]}. Pack it with tar --dereference, without --sparse."
        )
        warnings.warn(message, VidkitWarning, stacklevel=2)
    return files


def _followed(stored: Members, name: str) -> tarfile.TarInfo | None:
    for _ in range(_MOST_LINK_STEPS):
        if (member := stored.get(name)) is None or member.issparse():
            break
        if member.isreg():
            return member
        folder = posixpath.dirname(name) if member.issym() else ""
        name = member_name(posixpath.join(folder, member.linkname))
    return None


def _ends_properly(tar: tarfile.TarFile, file: BinaryIO) -> bool:
    """tarfile takes a damaged header for the end, and so the zeros of an unfinished download."""
    size = file.seek(0, io.SEEK_END)
    file.seek(tar.offset)
    if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        return False
    # Padding fills one record, which has the usual size or a power of two.
    if size - tar.offset >= _END_BYTES + max(tarfile.RECORDSIZE, size & -size):
        return False
    # If the zeros start in the last video, the padding looks right.
    for last in tar.getmembers()[-1:]:
        if last.name.lower().endswith(VIDEO_SUFFIXES) and last.size > _END_BYTES:
            file.seek(tar.offset - _END_BYTES)
            return any(file.read(_END_BYTES))
    return True
