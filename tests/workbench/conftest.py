import pytest

from tests.workbench.media import moving_square
from vidkit.widgets.player import Player
from vidkit.widgets.saving import Export


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    """Panels and notebooks write to out/ in the working folder."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def square(tmp_path_factory):
    return moving_square(tmp_path_factory.mktemp("media") / "square.mp4")


@pytest.fixture
def no_preview(monkeypatch):
    """Panels read no source for their pictures, which these tests do not look at."""
    monkeypatch.setattr(Player, "_entries", lambda panel, settings: [])
    monkeypatch.setattr(Player, "draw", lambda panel, job, entries: None)
    monkeypatch.setattr(Export, "show", lambda export, settings: None)
