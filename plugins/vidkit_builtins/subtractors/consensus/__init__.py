"""A subtractor for outdoor scenes, and for people who stop."""

from os import PathLike

import vidkit
from vidkit_builtins.subtractors.consensus.settings import USUAL_RATE, Settings


class Consensus(Settings, vidkit.BackgroundSubtractor):
    """Earlier colours and textures vote on each pixel, with more tolerance where it flickers."""

    name = "consensus"

    def start(self) -> vidkit.BackgroundModel:
        from vidkit_builtins.subtractors.consensus.model import ConsensusModel

        return ConsensusModel(self)

    def settled_rate(self) -> float:
        return USUAL_RATE

    def resume(self, path: str | PathLike[str]) -> vidkit.BackgroundModel:
        from vidkit_builtins.subtractors.consensus.model import ConsensusModel
        from vidkit_builtins.subtractors.consensus.state import State

        return ConsensusModel(self, State.load(path))
