"""torch datasets over videos and feature records."""

from vidkit.host.libraries import require

require("torch", "vidkit.training")

from vidkit.training.batches import collate  # noqa: E402
from vidkit.training.clips import ClipDataset  # noqa: E402
from vidkit.training.features import FeatureDataset  # noqa: E402

__all__ = ["ClipDataset", "FeatureDataset", "collate"]
