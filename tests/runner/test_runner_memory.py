"""Both back ends of the C runner, under Valgrind."""

import json
import re
import shutil

import pytest

import harness
from harness.targets.local import LocalTarget
from tests.made_up import toy_models
from tests.support import asset, litert_library

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("runner", ["c-tflite", "c-litert"])
def test_a_job_uses_no_memory_that_is_uninitialised_or_not_its_own(in_process, monkeypatch, tmp_path, runner):
    if not shutil.which("valgrind"):
        pytest.skip("needs valgrind")
    start = LocalTarget.start

    def start_under_valgrind(self, command, environment):
        return start(
            self, ["valgrind", "--num-callers=100", f"--log-file={tmp_path}/valgrind-%p", *command], environment
        )

    monkeypatch.setattr(LocalTarget, "start", start_under_valgrind)
    runtime = asset("liblitert-lm.so") if runner == "c-tflite" else litert_library()
    counts = {"rounds": 1, "runs": 2, "warmup": 1}
    (tmp_path / "add.tflite").write_bytes(toy_models.binary("ADD"))
    suite = 'model = ["add.tflite"]\n[[pipeline]]\nname = "twice"\nstages = ["add", { model = "add", times = 2 }]'
    (tmp_path / "suite.toml").write_text(suite)
    # Stages are the same code for both, and each start of the larger runtime takes Valgrind many seconds.
    work = "add.tflite" if runner == "c-tflite" else "suite.toml"
    result = harness.run(work, runtime=runtime, delegate="builtin", profile=True, **counts)
    assert {(cell["runner"], cell["status"]) for cell in json.loads(result.report("json"))["cells"]} == {(runner, "ok")}
    logs = [path.read_text() for path in tmp_path.glob("valgrind-*")]
    assert len(logs) > 2
    first_words = r"== (Conditional jump|Use of uninitialised|Invalid |Syscall param)"
    errors = [part for log in logs for part in log.split("== \n") if re.search(first_words, part)]
    # A runtime's own constructors run as it is loaded, before the runner has given it anything.
    assert [error for error in errors if "_dl_init" not in error] == []
