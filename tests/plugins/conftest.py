from tests.jobs import own_registry  # noqa: F401 - a fixture
