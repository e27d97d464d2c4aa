import pytest

import vidkit
from tests.embed.fakes import Numbers
from vidkit.host.registry import installed


@pytest.fixture(autouse=True)
def numbers_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(installed(), "registrations", list(installed().registrations))
    vidkit.register(Numbers)
