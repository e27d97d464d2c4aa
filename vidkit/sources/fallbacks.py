"""Files such as .npy, which lie in many folders for other reasons than being features."""

from typing import cast

from vidkit.host.components import FeatureLoader
from vidkit.host.registry import installed
from vidkit.sources.entry import Entry


def without_fallbacks(found: list[Entry], kind: str) -> list[Entry]:
    """Of the feature files in a folder, those of fallback loaders count only if they are alone."""
    if kind != "features":
        return found
    loaders = (cast(FeatureLoader, each.component) for each in installed().of_kind(FeatureLoader))
    suffixes = tuple(suffix for each in loaders if not each.fallback for suffix in each.suffixes)
    return [entry for entry in found if entry.name.lower().endswith(suffixes)] or found
