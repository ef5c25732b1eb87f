"""Interrupts, kills, crashes and other runs."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

from harness.progress import Progress
from harness.results.reader import load_run
from harness.results.writer import RunWriter
from harness.storage.file_lock import FileLock
from harness.targets.parallel import on_each
from tests.made_up import toy_models
from tests.made_up.runs import cell, made_up
from tests.support import ONE_ROUND, TINY_CNN, cpu_seconds, wait_until

pytestmark = pytest.mark.slow

LONG_RUN = ("run", TINY_CNN, "--delegate", "xnnpack", "--rounds", 5000, "--runs", 50, "--out", "out")


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def busy_runner(harness):
    """The runner that is inside an endless model."""

    def find():
        for child in psutil.Process(harness.pid).children(recursive=True):
            if not gone(child) and cpu_seconds(child) > 2:
                return child
        return None

    return wait_until(find)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupt_prints_the_finished_rounds(cli, number):
    process = cli.start(*LONG_RUN)
    cli.await_rounds("out", 2)
    process.send_signal(number)
    result = cli.finish(process)
    assert result.status == 130
    assert "xnnpack (1 thread)" in result.stdout
    assert "unfinished" in result.stdout
    assert not list((cli.folder / "tmp").iterdir())


def test_a_kill_keeps_the_finished_rounds_and_ends_forked_runners(cli):
    process = cli.start(*LONG_RUN)
    cli.await_rounds("out", 6)
    runners = wait_until(lambda: psutil.Process(process.pid).children(recursive=True))
    process.kill()
    cli.finish(process)
    wait_until(lambda: all(map(gone, runners)))
    assert not list((cli.folder / "tmp").iterdir())
    # As if the kill had come in the middle of a write.
    for name, fragment in (("samples.csv", "0,999,tim"), ("journal.jsonl", '{"round": {"ce')):
        with (cli.folder / "out" / name).open("a") as stream:
            stream.write(fragment)
    (cell,) = cli("report", "out", "--format", "json").cells
    assert cell["runs"] == 50 * cell["rounds"] >= 300


def test_a_runner_stuck_in_the_model_dies_with_the_harness(cli):
    process = cli.start("run", cli.write("m.tflite", toy_models.endless()), "--delegate", "builtin")
    runner = busy_runner(process)
    process.kill()
    cli.finish(process)
    assert wait_until(lambda: gone(runner), 10)


def test_a_killed_runner_names_its_signal_and_the_other_cells_go_on(cli):
    model = cli.write("m.tflite", toy_models.endless())
    process = cli.start("run", model, TINY_CNN, "--delegate", "builtin", "--rounds", 1, "--no-check", "--json")
    busy_runner(process).kill()
    result = cli.finish(process)
    assert (result.status, result.statuses) == (3, ["crashed", "ok"])
    assert "SIGKILL" in result.cells[0]["message"]
    assert "memory" in result.cells[0]["message"]


def test_two_runs_take_turns(cli):
    arguments = ("run", TINY_CNN, "--delegate", "builtin", "--rounds", 5, "--runs", 300, "--out")
    results = [cli.finish(process) for process in [cli.start(*arguments, name) for name in "ab"]]
    assert [result.status for result in results] == [0, 0]
    spans = sorted(tuple(pd.read_csv(cli.folder / name / "samples.csv").start_ns.agg(["min", "max"])) for name in "ab")
    assert spans[0][1] < spans[1][0]


def test_waiting_for_another_run_has_a_limit(cli):
    first = cli.start(*LONG_RUN)
    try:
        cli.await_rounds("out", 1)
        assert "another run was still measuring" in cli("run", TINY_CNN, "--lock-wait", 0.2).error
        planned = cli("run", TINY_CNN, "--delegate", "builtin", "--lock-wait", 0.2, "--dry-run", "--json")
        assert (planned.statuses, "a real run would wait" in planned.stderr) == (["planned"], True)
    finally:
        first.kill()
        cli.finish(first)


def test_a_model_rewritten_during_the_run_is_not_measured_under_its_old_hash(cli):
    model = cli.write("m.tflite", TINY_CNN.read_bytes())
    process = cli.start("run", model, *LONG_RUN[2:], "--json")
    cli.await_rounds("out", 1)
    cli.write("new.tflite", toy_models.unary("ABS")).replace(model)
    assert cli.finish(process).statuses == ["failed"]


@pytest.mark.parametrize("changed", ["m.tflite", "x.npy"])
def test_resume_finishes_a_killed_run_unless_something_changed(cli, changed):
    cli.write("m.tflite", toy_models.unary("NEG"))
    np.save(cli.folder / "x.npy", np.ones(16, np.float32))
    process = cli.start("run", "m.tflite", "--input", "x.npy", "--delegate", "builtin", "--rounds", 25, "--out", "out")
    cli.await_rounds("out", 1)
    process.kill()
    cli.finish(process)
    original = (cli.folder / changed).read_bytes()
    cli.write(changed, original[:-1] + b"\1" if changed == "x.npy" else toy_models.unary("ABS"))
    assert "changed" in cli("run", "--resume", "out").error
    cli.write(changed, original)
    assert "give only --json" in cli("run", "--resume", "out", "--rounds", 3).error
    result = cli("run", "--resume", "out", "--json")
    assert (result.status, result.cells[0]["rounds"], result.json["complete"]) == (0, 25, True)


def test_an_interrupt_that_the_kernel_hands_to_a_worker_thread_stops_the_work():
    progress = Progress()
    stopped = []

    def work(_):
        time.sleep(0.3)  # until the main thread is asleep
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        stopped.append(progress.stop.wait(10))

    # A shell starts its background jobs with SIGINT ignored.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            on_each([0], work, progress)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert stopped == [True]


def test_an_interrupt_keeps_what_a_sustained_round_has_measured(cli):
    process = cli.start(
        "run", TINY_CNN, "--delegate", "xnnpack", "--sustain", "8s", "--no-check", "--json", "--out", "out"
    )
    busy_runner(process)
    process.send_signal(signal.SIGINT)
    result = cli.finish(process)
    (short,) = result.cells
    assert (result.status, short["status"]) == (130, "ok")
    assert 1 <= short["sustained"]["duration_s"] < 8
    assert short["placement"]["delegated"] == 6
    assert "cut_short" in [warning["code"] for warning in short["warnings"]]
    (whole,) = cli("run", "--resume", "out", "--json").cells
    assert whole["rounds"] == 1
    assert whole["sustained"]["duration_s"] >= 8


def test_resume_does_not_take_an_edited_suites_counts(cli):
    suite = 'delegate = "builtin"\nrounds = {}\n[[model]]\npath = "m.tflite"\n'
    cli.write("m.tflite", toy_models.unary("NEG"))
    process = cli.start("run", cli.write("suite.toml", suite.format(25)), "--out", "out")
    cli.await_rounds("out", 1)
    process.kill()
    cli.finish(process)
    cli.write("suite.toml", suite.format(2))
    assert "rounds was 25 and is now 2" in cli("run", "--resume", "out").error
    cli.write("suite.toml", "# A comment changes nothing.\n" + suite.format(25))
    assert cli("run", "--resume", "out", "--json").cells[0]["rounds"] == 25


@pytest.mark.parametrize("streams", [("stdout",), ("stdout", "stderr")])
@pytest.mark.parametrize(("limit", "status"), [("median=1s", 3), ("median=1ns", 1)])
def test_a_closed_pipe_loses_no_report_and_is_no_failed_gate(cli, streams, limit, status):
    reading, writing = os.pipe()
    os.close(reading)
    arguments = ("run", TINY_CNN, *ONE_ROUND, "--delegate", "builtin", "--limit", limit, "--report", "r.json")
    with cli.start(*arguments, "--out", "out", **dict.fromkeys(streams, writing)) as process:
        assert process.wait(120) == status
    assert json.loads((cli.folder / "r.json").read_text())["cells"][0]["status"] == "ok"
    assert cli("report", "out", stdout=writing).status == 3
    os.close(writing)


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="needs root, to be other users")
def test_users_take_turns_at_a_lock_file_that_another_made():
    def tries_as(user):
        if not (child := os.fork()):
            try:
                os.umask(0o077)
                os.setuid(user)
                os._exit(0 if FileLock(path).try_acquire() else 1)
            finally:
                os._exit(2)
        return {0: "took it", 1: "busy"}.get(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), "refused")

    # Sticky and open to all, as /tmp is. Only its owner can enter pytest's own folder.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder).chmod(0o1777)
        path = Path(folder, "lock")
        assert [tries_as(user) for user in (2001, 2002, 0)] == ["took it"] * 3
        lock = FileLock(path)
        assert lock.try_acquire()
        assert tries_as(2002) == "busy"
        lock.release()


def test_folding_beside_another_devices_rounds_always_leaves_a_run_that_opens(tmp_path):
    stored = made_up(cell([[5, 6]]), folder=tmp_path / "all")
    made_up(cell([]), folder=tmp_path / "out")
    writer = RunWriter.existing(tmp_path / "out")
    records = iter(load_run(tmp_path / "all").run.rounds)

    class LockThatLetsARoundIn:
        """Another device's thread gets the lock just before this one does."""

        def __enter__(self):
            writer._lock, record = threading.Lock(), next(records)
            writer.add_round(record, stored.samples[0, record.index])

        def __exit__(self, *_):
            pass

    writer._lock = LockThatLetsARoundIn()
    writer.fold()
    assert len(load_run(tmp_path / "out").run.rounds) == 1


def test_a_model_named_in_chinese_runs_under_a_latin_1_locale(cli):
    if not Path("/usr/share/i18n/locales/en_US").exists():
        pytest.skip("needs the sources of locales (Debian's locales)")
    subprocess.run(["localedef", "-i", "en_US", "-f", "ISO-8859-1", cli.folder / "en_US.ISO-8859-1"], check=True)
    cli.env |= {"LOCPATH": str(cli.folder), "LC_ALL": "en_US.ISO-8859-1"}
    name = "\u6a21\u578b"
    chain = toy_models.Chain(signature=name)
    cli.write(f"{name}.tflite", chain.finish(chain.op("NEG", chain.input(name, [4]))))
    cli.write("suite.toml", f'[[model]]\npath = "{name}.tflite"\nname = "{name}"\n')
    for given in (f"{name}.tflite", "suite.toml"):
        arguments = ("run", given, *ONE_ROUND, "--delegate", "builtin", "--report", "r.json")
        with cli.start(*arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            assert process.wait(120) == 0
        (reported,) = json.loads((cli.folder / "r.json").read_bytes())["cells"]
        assert reported["model"].startswith(name)
