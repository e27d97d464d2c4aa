from tests.runner.moody import plugin  # noqa: F401 - a fixture
