from functools import cache

import pytest

from tests.decoders.awkward import KINDS, SIZE
from vidkit_builtins.decoders.pyav import session


@pytest.fixture(scope="module", params=["kept", pytest.param("reread", marks=pytest.mark.slow)])
def either_packet_source(request):
    """Test videos are small enough to stay in memory. Read them as large ones are, too."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "reread":
            patch.setattr(session, "_MOST_KEPT_BYTES", 0)
        yield


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    """Gives the path of an awkward video, and the numbers that it shows, by its name."""

    @cache
    def make(name, size=SIZE):
        path = tmp_path_factory.mktemp("awkward") / name
        return path, KINDS[name](path, size)

    return make
