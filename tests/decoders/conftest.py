from functools import cache

import pytest

from tests.decoders.awkward import KINDS


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    """Gives the path of an awkward video, and the numbers that it shows, by its name."""
    folder = tmp_path_factory.mktemp("awkward")
    return cache(lambda name: (folder / name, KINDS[name](folder / name)))
