"""Labels from the files beside each video in an archive, as WebDataset keeps them."""

import json
from collections.abc import Sequence

from vidkit.errors import SourceError
from vidkit.lists.rows import floats_in, labels_in, names_among
from vidkit.sources.entry import Labels
from vidkit.sources.places.archives import ArchiveFolder, Member, contents_of

# Best first. yt-dlp writes `.info.json`.
_ENDINGS = (".cls", ".cls2", ".label", ".json", ".info.json", ".meta.json", ".metadata.json")
_JSON_FIELDS = ("label", "labels", "cls", "class")
_LARGEST_LABEL_BYTES = 2**20


def labels_beside(members: Sequence[Member]) -> list[Labels]:
    """Each member's labels; none where no file of its name holds any. All are of one archive."""
    if not members:
        return []
    top = ArchiveFolder.of(members[0].archive)
    files = []
    for member in members:
        folder, slash, name = member.inner.rpartition("/")
        # In WebDataset, a sample's name ends at its first dot.
        stems = dict.fromkeys((name, name.rpartition(".")[0], name.partition(".")[0]))
        names = (folder + slash + stem + ending for ending in _ENDINGS for stem in stems)
        files.append(list(filter(None, map(top.member, names))))
    present = list(dict.fromkeys(file for found in files for file in found))
    contents = dict(zip(present, contents_of(present, _LARGEST_LABEL_BYTES), strict=True))
    return [next(filter(None, (_parsed(e, contents[e]) for e in found)), ()) for found in files]


def _parsed(file: Member, content: bytes | None) -> Labels:
    is_json = file.inner.endswith(".json")
    try:
        if content is None:
            raise ValueError("it is over 1 MB")
        text = content.decode("utf-8-sig")
        if not is_json:
            labels = labels_in(text)
            return (floats_in(labels) if names_among(labels) else None) or labels
        fields = json.loads(text)
    except (ValueError, RecursionError) as error:
        if is_json:
            return ()  # It may hold anything else about the video.
        raise SourceError(f"{file} must hold a class's number or name, but {error}.") from None
    found = [fields[each] for each in _JSON_FIELDS if isinstance(fields, dict) and each in fields]
    values = found[0] if found and isinstance(found[0], list) else found[:1]
    return tuple(each for each in values if type(each) in (int, float, str))
