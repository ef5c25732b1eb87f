"""harness.run and harness.load, in this process."""

import inspect
import os
import signal
import threading
from pathlib import Path

import numpy as np
import psutil
import pytest

import harness
from harness.api.keywords import LoadOptions, RunOptions
from harness.cli.report import report as report_command
from harness.cli.run import run as run_command
from harness.options.table import FOR_REPORTS, FOR_RUNS
from harness.runner.connection import Connection
from harness.targets.local import LocalTarget
from tests.made_up import toy_models
from tests.support import STORED, TINY_CNN, wait_until

pytestmark = pytest.mark.usefixtures("in_process")
BRIEF = {"delegate": "builtin", "rounds": 1, "runs": 2, "warmup": 1}


def held():
    """What this process has open."""
    me = psutil.Process()
    return {child.pid for child in me.children(recursive=True)}, me.num_fds(), os.listdir(os.environ["TMPDIR"])  # noqa: PTH208


def test_the_public_names_and_the_keywords_are_the_flags():
    assert sorted(dir(harness)) == sorted(
        ["Compared", "HarnessError", "Interrupted", "Result", "__version__", "compare", "load", "run"]
    )
    printing = {"format_name", "verbose", "as_json", "reports", "output", "dry_run", "models", "directories"}
    for command, keywords, names in ((run_command, RunOptions, FOR_RUNS), (report_command, LoadOptions, FOR_REPORTS)):
        assert {flag.name for flag in command.params} - printing == set(inspect.get_annotations(keywords)) == set(names)


def test_bytes_and_arrays_go_in_and_frames_come_out_in_silence(capfd):
    first, second = np.arange(8, dtype=np.float32).reshape(2, 4), np.ones((2, 4), np.float32)
    before = held()
    result = harness.run(
        toy_models.binary("SUB"),
        delegate=["builtin", "xnnpack"],
        input={"b": [first, 2 * first], "a": second},
        expect={"y": [first - 1, 2 * first - 1]},
        rounds=6,
        runs=np.int64(3),
        warmup=1,
    )
    assert (capfd.readouterr(), held()) == (("", ""), before)
    summary, samples = result.summary, result.samples
    assert summary[["status", "output_check", "shapes"]].to_numpy().tolist() == [["ok", "match", "b[2,4] a[2,4]"]] * 2
    assert samples.groupby(["cell", "phase"], observed=True).size().tolist() == [6, 18, 6, 18]
    assert result.comparisons[["baseline", "candidate", "paired"]].to_numpy().tolist() == [[0, 1, True]]
    assert (summary.p99_ns.dtype, result.exit_status) == (np.float64, 0)
    assert harness.load(summary.folder[0]).summary.equals(summary)
    assert "<table>" in result._repr_html_()
    with pytest.raises(harness.HarnessError, match="not started by `run` from files"):
        harness.run(resume=result.directory)


def test_progress_is_printed_when_asked_for_and_a_gate_raises_nothing(capfd):
    result = harness.run(
        TINY_CNN, progress=True, limit={"median": "1ns"}, shape=[(1, 96, 96, 3), (2, 96, 96, 3)], **BRIEF
    )
    assert "Stored in" in capfd.readouterr().err
    assert (result.exit_status, len(result.alerts), len(result.summary)) == (1, 2, 2)
    assert harness.load(STORED / "killed").exit_status == 3


def test_frames_have_their_columns_when_nothing_ran():
    result = harness.run(toy_models.unary("SIGN"), **{**BRIEF, "delegate": "xnnpack"})
    assert (result.exit_status, result.summary.status[0], len(result.samples.latency_ns)) == (3, "fallback", 0)
    assert result.comparisons.ratio.empty
    assert np.isnan(result.summary.median_ns[0])
    assert "it has no valid result" in result.report("html")


@pytest.mark.parametrize(
    ("models", "options", "expected"),
    [
        ([], {}, "Name a model"),
        ([7], {}, "this int is neither"),
        ([b"not a model at all"], {}, "^model in memory is not a TFLite model"),
        ([TINY_CNN], {"delegates": "gpu"}, "Did you mean 'delegate'"),
        ([TINY_CNN], {"threads": []}, "empty list"),
        ([TINY_CNN], {"rounds": [1, 2]}, "takes one value"),
        ([TINY_CNN], {"rounds": True}, "type bool"),
        ([TINY_CNN], {"quick": "no"}, "true or false"),
        ([TINY_CNN], {"fail_if_slower": 0.05}, "with its sign"),
        ([TINY_CNN], {"input": np.zeros((5, 5))}, r"needs \[\?,96,96,3\] but got \[5,5\]"),
        ([TINY_CNN], {"input": [[1.0, 2.0]]}, "NumPy arrays"),
        ([TINY_CNN], {"input": {"imag": np.zeros(3)}}, "Did you mean 'image'"),
        ([TINY_CNN], {"convert": "int8"}, "for a SavedModel"),
        (["x" * 5000], {}, "too long"),
    ],
)
def test_bad_arguments_raise_our_error_and_leave_nothing(models, options, expected):
    before = held()
    with pytest.raises(harness.HarnessError, match=expected):
        harness.run(*models, **options)
    assert (held(), Path("reports").exists()) == (before, False)


@pytest.mark.parametrize("failing", [Connection, LocalTarget])
def test_all_is_closed_and_the_result_kept_when_a_close_fails(monkeypatch, failing):
    close = failing.close

    def close_and_fail(self):
        # Idle parents of forks are closed last, with everything else.
        last = getattr(self, "forked", True)
        close(self)
        if last:
            raise OSError(5, "Input/output error")

    before = held()
    monkeypatch.setattr(failing, "close", close_and_fail)
    with pytest.raises(harness.HarnessError, match="cleaning up after it failed: Input/output error") as raised:
        harness.run(TINY_CNN, delegate="builtin,xnnpack", rounds=4)
    assert raised.value.result.summary.rounds.tolist() == [4, 4]
    assert held() == before


def test_ctrl_c_keeps_the_rounds_and_they_can_be_resumed_from_elsewhere(monkeypatch):
    journal = Path("out/journal.jsonl").absolute()

    def interrupt():
        wait_until(lambda: journal.exists() and '{"round"' in journal.read_text())
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    Path("m.tflite").write_bytes(TINY_CNN.read_bytes())
    before = held()
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt) as raised:
        harness.run("m.tflite", delegate="builtin", rounds=30, out="out")
    assert (1 <= raised.value.result.summary.rounds[0] < 30, held()) == (True, before)
    monkeypatch.chdir("tmp")
    assert harness.run(resume="../out").summary.rounds[0] == 30
    assert Path.cwd().name == "tmp"


@pytest.mark.parametrize("inputs", ["samples", "."])
def test_resuming_finds_relative_paths_without_changing_the_working_directory(monkeypatch, inputs):
    Path("work/samples").mkdir(parents=True)
    for folder in ("old", "new"):
        Path(folder).mkdir()
        Path(folder, "m.tflite").write_bytes(toy_models.binary("SUB"))
    monkeypatch.chdir("work")
    for number in range(2):
        np.savez(f"{inputs}/{number}.npz", a=np.ones((2, 4), np.float32), b=np.full((2, 4), number, np.float32))
    models, options = ["../old/m.tflite", "../new/m.tflite"], {"delegate": "builtin", "rounds": 2, "runs": 2}
    harness.run(*models, baseline=models[1], input=inputs, out="../out", **options)
    monkeypatch.chdir("..")
    with monkeypatch.context() as patched:
        patched.setattr(os, "chdir", lambda _: pytest.fail("the caller's other threads would see this"))
        resumed = harness.run(resume="out")
    assert list(resumed.summary.model) == models
    assert resumed.exit_status == 0
