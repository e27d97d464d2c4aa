"""Generators that depend on the seed, the epoch and the row, and on nothing else."""

import hashlib
import unicodedata

import numpy as np


class Randomness:
    def __init__(self, seed: int, epoch: int, key: str, repeat: int = 0) -> None:
        turn = f"{epoch}+{repeat}" if repeat else epoch
        # File systems differ in how they spell an accent, and a dataset may move between them.
        text = f"{seed}/{turn}/{unicodedata.normalize('NFC', key)}"
        self._entropy = int.from_bytes(hashlib.sha256(text.encode(errors="surrogatepass")).digest())

    def for_sampler(self) -> np.random.Generator:
        return self._generator(0)

    def for_clip(self, row: int) -> np.random.Generator:
        return self._generator(1 + row)

    def _generator(self, stream: int) -> np.random.Generator:
        seeds = np.random.SeedSequence(self._entropy, spawn_key=(stream,))
        return np.random.Generator(np.random.PCG64(seeds))
