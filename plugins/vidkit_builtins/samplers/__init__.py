"""The built-in samplers."""

import vidkit
from vidkit_builtins.samplers.rate import RateSampler
from vidkit_builtins.samplers.segments import (
    DenseSampler,
    LinspaceSampler,
    StridedSampler,
    TSMSampler,
    TSNSampler,
)
from vidkit_builtins.samplers.sliding import SlidingSampler
from vidkit_builtins.samplers.uniform import UniformSampler
from vidkit_builtins.samplers.window import SlowFastSampler, WindowSampler


@vidkit.hookimpl
def vidkit_samplers() -> list[type[vidkit.Sampler]]:
    return [
        UniformSampler,
        SlidingSampler,
        TSNSampler,
        TSMSampler,
        StridedSampler,
        LinspaceSampler,
        DenseSampler,
        WindowSampler,
        SlowFastSampler,
        RateSampler,
    ]
