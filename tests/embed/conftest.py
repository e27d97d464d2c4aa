import pytest

import vidkit
from tests.embed.fakes import Colours, Numbers


@pytest.fixture(autouse=True)
def numbers_model(tmp_path, monkeypatch, own_registry):
    monkeypatch.chdir(tmp_path)
    vidkit.register(Numbers)
    vidkit.register(Colours)


@pytest.fixture
def in_process(inline, monkeypatch):
    """Batches start no worker, not even to try their settings."""
    monkeypatch.setattr("vidkit.runner.run.try_settings", lambda job, on_cluster: None)
