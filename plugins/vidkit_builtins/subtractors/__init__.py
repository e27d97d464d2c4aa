"""The built-in subtractors."""

import vidkit
from vidkit_builtins.subtractors.consensus import Consensus
from vidkit_builtins.subtractors.knn import KNN
from vidkit_builtins.subtractors.mog2 import MOG2


@vidkit.hookimpl
def vidkit_background_subtractors() -> list[type[vidkit.BackgroundSubtractor]]:
    return [Consensus, MOG2, KNN]
