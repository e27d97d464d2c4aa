"""Labels that lie beside a video in an archive, as WebDataset has them."""

import json
from collections.abc import Sequence

from vidkit.errors import SourceError
from vidkit.sources.places.archives import ArchiveFolder, Member, contents_of
from vidkit.sources.roots import Labels
from vidkit.sources.rows import labels_in

_LABEL_SUFFIXES = (".cls", ".cls2", ".label", ".json")
_JSON_FIELDS = ("label", "labels", "cls", "class")
_LARGEST_LABEL_BYTES = 2**20


def labels_beside(members: Sequence[Member]) -> list[Labels]:
    """Each member's labels; none where no file of its name holds any. All are of one archive."""
    if not members:
        return []
    top = ArchiveFolder.of(members[0].archive)
    files = [_label_file(top, member.inner) for member in members]
    present = [each for each in files if each]
    contents = dict(zip(present, contents_of(present, _LARGEST_LABEL_BYTES), strict=True))
    return [_parsed(each, contents[each]) if each else () for each in files]


def _label_file(top: ArchiveFolder, inner: str) -> Member | None:
    folder, slash, name = inner.rpartition("/")
    # In WebDataset, a sample's name ends at its first dot.
    stems = (name.rpartition(".")[0], name.partition(".")[0])
    names = (folder + slash + stem + suffix for suffix in _LABEL_SUFFIXES for stem in stems)
    return next(filter(None, map(top.member, names)), None)


def _parsed(file: Member, content: bytes | None) -> Labels:
    is_json = file.inner.endswith(".json")
    try:
        if content is None:
            raise ValueError("it is over 1 MB")
        text = content.decode("utf-8-sig")
        if not is_json:
            return labels_in(text)
        fields = json.loads(text)
    except (ValueError, RecursionError) as error:
        if is_json:
            return ()  # It may hold anything else about the video.
        raise SourceError(f"{file} must hold a class's number or name, but {error}.") from None
    found = [fields[each] for each in _JSON_FIELDS if isinstance(fields, dict) and each in fields]
    values = found[0] if found and isinstance(found[0], list) else found[:1]
    return tuple(each for each in values if type(each) in (int, str))
