import pytest

import vidkit
from tests.embed.fakes import Numbers


@pytest.fixture(autouse=True)
def numbers_model(tmp_path, monkeypatch, own_registry):
    monkeypatch.chdir(tmp_path)
    vidkit.register(Numbers)
