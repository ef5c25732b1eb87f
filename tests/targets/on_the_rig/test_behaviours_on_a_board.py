"""What a local run and a phone must do, on a board with its own Python."""

import pytest

from tests.alternating_behaviours import *  # noqa: F403
from tests.delegate_behaviours import *  # noqa: F403
from tests.pipeline_behaviours import *  # noqa: F403
from tests.support import folder_for_anyone

pytestmark = pytest.mark.slow


@pytest.fixture
def target(board):
    return "--device", board.name


@pytest.fixture
def scratch(board):
    with folder_for_anyone(board.folder / "tmp/scratch"):
        yield "/tmp/scratch"
