"""torch datasets over videos and feature records."""

from vidkit.host.libraries import require

require("torch", "vidkit.training")

from vidkit.training.datasets import ClipDataset, FeatureDataset, collate  # noqa: E402

__all__ = ["ClipDataset", "FeatureDataset", "collate"]
