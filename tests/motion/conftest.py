import pytest

import vidkit
from tests.motion import scenes


@pytest.fixture(scope="session")
def demo_motion(demo):
    return vidkit.detect_motion(demo)


@pytest.fixture(scope="session")
def two_walks(tmp_path_factory):
    """150 frames of 320x180 with a walker in frames 10-49 and another from 110 to the end."""

    def shapes(index):
        return scenes.crossing(index, 10, 50) + scenes.crossing(index, 110, 170)

    path = tmp_path_factory.mktemp("walks") / "walks.mp4"
    return scenes.record(path, scenes.film(150, shapes))[0]


@pytest.fixture
def recorded(tmp_path):
    """Turns a scene into a video's path and its true masks."""
    return lambda scene, **encoding: scenes.record(tmp_path / "scene.mp4", scene, **encoding)
