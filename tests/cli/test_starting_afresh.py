"""Most tests run the command in a fork that has imported everything, which would hide a missing or circular import."""

import sys

import pytest

from harness.cli.main import cli as command_line
from harness.report.formats.by_name import FORMATS
from tests.support import MAY_FORK, ONE_ROUND, STORED, TINY_CNN

RUN = STORED / "finished"
BRIEFLY = ("--num_runs=3", "--min_secs=0", "--warmup_min_secs=0")
# Each with its exit status. The stored run has cells without a result, and no layers for Model Explorer.
COMMANDS = {
    **{f"report as {name}": (("report", RUN, "--format", name), 0) for name in FORMATS},
    "report as model-explorer": (("report", RUN, "--format", "model-explorer"), 2),
    "compare": (("compare", RUN, RUN), 3),
    "inspect": (("inspect", TINY_CNN, "--delegate", "xnnpack"), 0),
    "synth": (("synth", "conv:size=8", "-o", "made.tflite"), 0),
    "a refusal": (("run", "missing.tflite"), 2),
}
MEASURING = {
    "run": ("run", TINY_CNN, *ONE_ROUND, "--delegate", "xnnpack", "--profile", "--report", "page.html"),
    "locate": ("locate", TINY_CNN, "--delegate", "xnnpack"),
    "benchmark-model": ("benchmark-model", f"--graph={TINY_CNN}", "--use_xnnpack=true", *BRIEFLY),
}
# These need TensorFlow or the rig. The tests that have those start them afresh.
ELSEWHERE = {"convert", "devices", "doctor", "clean"}


def test_no_command_is_left_out():
    here = {arguments[0] for arguments, _ in COMMANDS.values()} | set(MEASURING)
    assert here | ELSEWHERE == set(command_line.commands)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_new_python_answers_as_a_fork_does(cli, name):
    arguments, status = COMMANDS[name]
    forked = cli(*arguments)
    (cli.folder / "made.tflite").unlink(missing_ok=True)
    cli.afresh = True
    assert cli(*arguments) == forked
    assert forked.status == status, forked.stderr


@pytest.mark.parametrize("name", MEASURING)
def test_a_new_python_measures(cli, name):
    cli.afresh = True
    result = cli(*MEASURING[name])
    assert result.status == 0, result.stderr
    assert "xnnpack" in result.stdout.lower()


def test_a_fork_is_used_only_where_it_would_start_as_a_new_python_does(cli):
    cli.env["COLUMNS"] = "70"
    assert cli.can_fork() == MAY_FORK
    cli.env["PYTHONIOENCODING"] = "utf-32"
    assert not cli.can_fork()


def test_a_fork_is_not_used_for_another_command_line(cli):
    cli.command = [sys.executable, "-c", "print('another')"]
    assert cli("--version").stdout == "another\n"
