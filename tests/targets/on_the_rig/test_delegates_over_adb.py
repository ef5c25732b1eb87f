import pytest

from tests.alternating_behaviours import *  # noqa: F403
from tests.delegate_behaviours import *  # noqa: F403
from tests.pipeline_behaviours import *  # noqa: F403
from tests.support import TINY_CNN, codes, folder_for_anyone, litert_library

pytestmark = pytest.mark.slow


@pytest.fixture
def target(on_phone):
    return on_phone


@pytest.fixture
def scratch(phone):
    with folder_for_anyone(phone.data / "local/tmp/scratch"):
        yield "/data/local/tmp/scratch"


def test_the_npus_folder_and_options_reach_a_device(cli, phone, npu):
    flags = ("--device", phone.serial, "--runtime", litert_library(), "--delegate", f"{npu}:cache")
    (cell,) = cli.once(TINY_CNN, *flags).cells
    assert cell["status"] == "ok", cell["message"]
    assert cell["placement"]["delegated"] == 6
    assert cell["output_check"]["result"] == "match"
    assert "cache_unused" not in codes(cell)
