"""--fixed-clocks, with real adbd and Android's shell. The rig's `cmd` stands in for the power service."""

import signal

import pytest

from tests.support import TINY_CNN, codes, wait_until

pytestmark = pytest.mark.slow

FIXED = (TINY_CNN, "--delegate", "builtin", "--no-check", "--fixed-clocks")
LONG = ("--rounds", 30, "--runs", 300, "--warmup", 1, "--json", "--out", "out")


def modes(phone):
    """Each that the phone was put in."""
    calls = (phone.data / "rig/calls").read_text().splitlines()
    return [call.split()[-1] for call in calls if call.startswith("cmd power set-fixed-performance-mode-enabled ")]


def holder(phone):
    return next(process for process, words in phone.processes() if "set-fixed-performance-mode-enabled" in words)


def test_the_mode_is_recorded_and_restored_and_runs_in_other_modes_are_not_compared_silently(cli, phone, on_phone):
    # The mode caps the clocks, which is then no sign of heat.
    for name, text in {"related_cpus": "0", "scaling_max_freq": "1400000"}.items():
        phone.set_cpu_file(f"cpufreq/policy0/{name}", f"{text}\n")
    free = cli.once(*FIXED[:-1], *on_phone, "--out", "free")
    assert (cli("run", *FIXED, *on_phone, "--dry-run").status, modes(phone)) == (0, [])
    fixed = cli.once(*FIXED, *on_phone, "--out", "fixed")
    assert (modes(phone), "confirm" in fixed.stderr) == (["true", "false"], False)
    assert [result.json["devices"][0]["fixed_clocks"] for result in (free, fixed)] == [None, True]
    assert ["clock_moved" in codes(result.cells[0]) for result in (free, fixed)] == [True, False]
    (gate,) = cli("compare", "free", "fixed", "--fail-if-slower", "5%", "--json").json["gates"]
    assert "clocks: free, then fixed performance mode" in gate["message"]
    assert cli("report", "free", "fixed", "--json").json["differences"] == ["clocks: free, then fixed performance mode"]


@pytest.mark.parametrize(
    ("answer", "status"),
    [("Failed to set FIXED_PERFORMANCE mode", 255), ("Unknown command: set-fixed", 255), ("No shell command", 0)],
)
def test_a_phone_that_refuses_is_measured_and_says_so(cli, phone, on_phone, answer, status):
    phone.set("cmd", f"echo '{answer}' >&2; exit {status}\n")
    result = cli.once(*FIXED, *on_phone)
    assert (result.status, result.json["devices"][0]["fixed_clocks"], answer in result.stderr) == (0, False, True)
    assert ("clocks_not_fixed" in codes(result.cells[0]), (phone.ours / "fixed-clocks").exists()) == (True, False)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL, "cable"])
def test_the_mode_is_restored_however_the_run_ends(cli, phone, on_phone, ending):
    process = cli.start("run", *FIXED, *on_phone, *LONG, "--device-wait", 0)
    cli.await_rounds("out", 1)
    assert modes(phone) == ["true"]
    phone.relay.pull() if ending == "cable" else process.send_signal(ending)
    result = cli.finish(process)
    wait_until(lambda: not phone.processes())
    assert (modes(phone), (phone.ours / "fixed-clocks").exists()) == (["true", "false"], False)
    assert ("could not confirm" in result.stderr) == (ending == "cable")


@pytest.mark.parametrize("loss", ["cable", "shell"])
def test_a_run_that_loses_the_mode_has_it_again_before_it_goes_on(cli, phone, on_phone, loss):
    process = cli.start("run", *FIXED, *on_phone, *LONG)
    cli.await_rounds("out", 1)
    phone.relay.pull() if loss == "cable" else holder(phone).terminate()
    wait_until(lambda: modes(phone)[:2] == ["true", "false"])
    phone.relay.plugged = True
    (cell,) = cli.finish(process).cells
    assert (cell["rounds"], modes(phone)[-2:], modes(phone).count("true")) == (30, ["true", "false"], 2)


def test_the_next_run_restores_what_a_killed_shell_could_not(cli, phone, on_phone):
    process = cli.start("run", *FIXED, *on_phone, *LONG)
    cli.await_rounds("out", 1)
    process.send_signal(signal.SIGSTOP)
    holder(phone).kill()
    process.kill()
    cli.finish(process)
    assert modes(phone) == ["true"]
    assert (cli.once(*FIXED[:-1], *on_phone).status, modes(phone)) == (0, ["true", "false"])


def test_this_machine_has_no_such_mode(cli):
    result = cli.once(*FIXED)
    assert ("only Android" in result.stderr, "clocks_not_fixed" in codes(result.cells[0])) == (True, True)
