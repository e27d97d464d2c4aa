import pytest
from hypothesis import settings

from tests.hanging import only_hangs_time_out  # noqa: F401 - a fixture
from tests.material import SHARED
from vidkit.testing import numbered_video

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of public footage and reference outputs that may sit beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("the shared footage is not beside this checkout")
    return SHARED


@pytest.fixture(scope="session")
def numbered(tmp_path_factory):
    """300 frames of 128x96 H.264 at 30 fps, each showing its number."""
    return numbered_video(tmp_path_factory.mktemp("media") / "numbered.mp4", 300)
