"""What a local run and a phone must do, on a board with its own Python."""

import shutil

import pytest

from tests.alternating_behaviours import *  # noqa: F403
from tests.delegate_behaviours import *  # noqa: F403
from tests.pipeline_behaviours import *  # noqa: F403

pytestmark = pytest.mark.slow


@pytest.fixture
def target(board):
    return "--device", board.name


@pytest.fixture
def scratch(board):
    (folder := board.folder / "tmp/scratch").mkdir()
    folder.chmod(0o777)
    yield "/tmp/scratch"
    shutil.rmtree(folder)
