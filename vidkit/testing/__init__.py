"""Media makers and contract tests, for vidkit's own tests and for plugin authors."""

from vidkit.demo.features import demo_features
from vidkit.demo.numbered import numbered_video, paint_number, read_number, write_video
from vidkit.testing.checks import (
    ContractError,
    check_decoder,
    check_feature_loader,
    check_model,
    check_sampler,
    check_subtractor,
    check_transform,
)
from vidkit.testing.jobs import check_job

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
