"""The built-in feature loaders."""

import vidkit
from vidkit_builtins.features.arrays import NumpyLoader
from vidkit_builtins.features.football_action import FootballActionLoader
from vidkit_builtins.features.youtube8m import YouTube8MLoader


@vidkit.hookimpl
def vidkit_feature_loaders() -> list[type[vidkit.FeatureLoader]]:
    return [YouTube8MLoader, FootballActionLoader, NumpyLoader]
