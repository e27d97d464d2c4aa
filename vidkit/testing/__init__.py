"""Media makers and contract tests, for vidkit's own tests and for plugin authors."""

from vidkit.demo.features import demo_features
from vidkit.demo.numbered import numbered_video, paint_number, read_number, write_video
from vidkit.testing.contracts.clips import check_sampler, check_transform
from vidkit.testing.contracts.common import ContractError
from vidkit.testing.contracts.decoders import check_decoder
from vidkit.testing.contracts.features import check_feature_loader
from vidkit.testing.contracts.jobs import check_job
from vidkit.testing.contracts.models import check_model
from vidkit.testing.contracts.subtractors import check_subtractor

__all__ = [
    "ContractError",
    "check_decoder",
    "check_feature_loader",
    "check_job",
    "check_model",
    "check_sampler",
    "check_subtractor",
    "check_transform",
    "demo_features",
    "numbered_video",
    "paint_number",
    "read_number",
    "write_video",
]
