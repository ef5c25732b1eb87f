import pytest

from tests.delegate_behaviours import *  # noqa: F403


@pytest.fixture
def measure(cli, on_phone):
    return lambda *arguments: cli.once(*on_phone, *arguments)
