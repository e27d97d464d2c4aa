from tests.batch.moody import plugin  # noqa: F401 - a fixture
