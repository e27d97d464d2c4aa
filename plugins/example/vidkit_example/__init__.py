"""The hooks through which vidkit finds this package's components."""

import vidkit
from vidkit_example.brightness import Brightness
from vidkit_example.keyframes import KeyframeSampler
from vidkit_example.running_median import RunningMedian


@vidkit.hookimpl
def vidkit_jobs() -> list[type[vidkit.Job]]:
    return [Brightness]


@vidkit.hookimpl
def vidkit_samplers() -> list[type[vidkit.Sampler]]:
    return [KeyframeSampler]


@vidkit.hookimpl
def vidkit_background_subtractors() -> list[type[vidkit.BackgroundSubtractor]]:
    return [RunningMedian]
