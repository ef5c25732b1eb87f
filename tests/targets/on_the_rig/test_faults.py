"""Cables pulled, processes killed, runs resumed."""

import json
import signal
import subprocess
from itertools import count

import pytest

from harness.targets.platforms import c_runner
from tests import stand_ins
from tests.delegate_behaviours import external
from tests.made_up import toy_models
from tests.support import TINY_CNN, codes, cpu_seconds, litert_library, require_linux_x86_64, wait_until

pytestmark = pytest.mark.slow

BUILTIN = ("--delegate", "builtin")
STEADY = ("--rounds", 12, "--runs", 200, "--warmup", 1, "--json", "--out", "out")


def await_message(process, words):
    assert any(words in line for line in process.stderr)


def running_model(device):
    return wait_until(lambda: next((p for p, _ in device.processes() if cpu_seconds(p) > 1), None))


def stored_rounds(cli):
    return json.loads((cli.folder / "out/run.json").read_text())["rounds"]


def test_a_drop_in_mid_push_is_survived_and_half_a_file_is_never_used(cli, phone, on_phone):
    cli.once(TINY_CNN, *on_phone, *BUILTIN)
    model = cli.write("large.tflite", toy_models.convolution(4, 600))
    phone.relay.pull_at_bytes = phone.relay.bytes_to_device + 5_000_000
    process = cli.start("run", model, *on_phone, *BUILTIN, "--rounds", 1, "--json")
    await_message(process, "lost")
    assert all(path.stat().st_size < 1_000_000 for path in phone.ours.rglob("model.tflite"))
    phone.relay.plugged = True
    assert cli.finish(process).statuses == ["ok"]
    assert model.read_bytes() in [path.read_bytes() for path in phone.ours.rglob("model.tflite")]
    assert not list(phone.ours.rglob("*.part"))


def test_a_drop_in_mid_round_repeats_the_round(cli, phone, on_phone):
    process = cli.start("run", TINY_CNN, *on_phone, *BUILTIN, *STEADY)
    cli.await_rounds("out", 2)
    phone.relay.pull()
    await_message(process, "lost")
    phone.relay.plugged = True
    (cell,) = cli.finish(process).cells
    assert (cell["status"], cell["rounds"], cell["runs"]) == ("ok", 12, 12 * 200)


def test_a_silent_link_is_a_lost_device_and_no_timeout_of_the_model(cli, phone, on_phone):
    process = cli.start("run", TINY_CNN, *on_phone, *BUILTIN, *STEADY, "--timeout", 1, "--device-wait", 0)
    cli.await_rounds("out", 2)
    phone.relay.frozen = True
    await_message(process, "lost")
    phone.relay.pull()
    (cell,) = cli.finish(process).cells
    assert (cell["status"], "did not return" in cell["message"]) == ("failed", True)


def test_a_device_that_stays_away_keeps_its_rounds_and_is_resumed_later(cli, rig, phone, native_runtime):
    arguments = ("--device", "all", "--runtime", native_runtime, "--delegate", "builtin,xnnpack", "--device-wait", 1)
    process = cli.start("run", TINY_CNN, *arguments, *STEADY)
    journal = cli.folder / "out/journal.jsonl"
    wait_until(
        lambda: journal.exists() and all(f'{{"round": {{"cell": {cell}' in journal.read_text() for cell in (0, 1))
    )
    phone.relay.pull()
    first = cli.finish(process)
    assert (first.status, first.statuses) == (3, ["failed", "failed", "ok", "ok"])
    assert [1 <= cell["rounds"] < 12 for cell in first.cells] == [True, True, False, False]
    assert "--resume" in first.cells[0]["message"]
    before = stored_rounds(cli)

    phone.relay.plugged = True
    rig.connect(phone.serial)
    phone.set_properties(ro_build_fingerprint="rig/phone:15/1")
    assert "the OS build" in cli("run", "--resume", "out").error
    phone.set_properties()
    second = cli("run", "--resume", "out", "--json")
    assert (second.status, second.json["complete"], {cell["rounds"] for cell in second.cells}) == (0, True, {12})
    after = stored_rounds(cli)
    assert after[: len(before)] == before
    # Rounds pair by index.
    assert min(record["index"] for record in after[len(before) :]) > max(r["index"] for r in before if r["cell"] < 2)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_process_and_no_lock_outlives_the_harness(cli, phone, on_phone, number):
    process = cli.start("run", cli.write("m.tflite", toy_models.endless()), *on_phone, *BUILTIN)
    running_model(phone)
    assert "another run was still measuring" in cli.once(TINY_CNN, *on_phone, "--lock-wait", 0).error
    assert cli.once(TINY_CNN, *on_phone, *BUILTIN, "--lock-wait", 0, "--dry-run").statuses == ["planned"]
    assert "a run is using it" in cli("clean", "--device", phone.serial).error
    process.send_signal(number)
    assert cli.finish(process).status == (130 if number == signal.SIGINT else -9)
    wait_until(lambda: not phone.processes(), 10)
    assert cli.once(TINY_CNN, *on_phone, *BUILTIN, "--lock-wait", 0).statuses == ["ok"]


def test_a_kill_on_the_device_leaves_evidence(cli, phone, on_phone):
    model = cli.write("m.tflite", toy_models.endless())
    process = cli.start("run", model, *on_phone, "--delegate", "xnnpack", "--no-check", "--json")
    runner = running_model(phone)
    with open(f"/proc/{runner.pid}/status") as status:  # noqa: PTH123
        pid = next(line.split()[-1] for line in status if line.startswith("NSpid"))
    stamp = "01-01 00:00:00.000 90001 90001 I"
    phone.set(
        "logcat", f"{stamp} Messages: private\n{stamp} lowmemorykiller: Kill 'runner' ({pid})\n{stamp} Mail: private\n"
    )
    runner.kill()
    (cell,) = cli.finish(process).cells
    assert (cell["status"], "SIGKILL" in cell["message"], "memory" in cell["message"]) == ("crashed", True, True)
    assert "Created TensorFlow Lite XNNPACK" in cell["evidence"]
    assert "lowmemorykiller" in cell["evidence"]
    assert "private" not in cell["evidence"]


def test_sleep_and_linker_warnings_are_told(cli, on_phone, plugin):
    folder = stand_ins.build(cli.folder / "libs" / "libsleeper.so", "sleeper.c").parent
    delegate = external(plugin, libs=folder, **{"env.LD_PRELOAD": "{libs}/libsleeper.so"})
    sleepy, awake = cli.once(
        cli.write("m.tflite", toy_models.unary("NEG")), *on_phone, "--delegate", f"{delegate},builtin"
    ).cells
    assert (sleepy["status"], {"slept", "linker_warning"} <= codes(sleepy)) == ("ok", True)
    assert not {"slept", "linker_warning"} & codes(awake)


def test_a_cell_that_keeps_dropping_the_device_costs_only_itself(cli, phone, on_phone):
    model = cli.write("m.tflite", toy_models.endless())
    process = cli.start("run", model, TINY_CNN, *on_phone, *BUILTIN, "--rounds", 1, "--json")
    for _ in range(3):
        running_model(phone)
        phone.relay.pull()
        await_message(process, "lost")
        wait_until(lambda: not phone.processes())
        phone.relay.plugged = True
    result = cli.finish(process)
    assert (result.statuses, "dropped 3 times" in result.cells[0]["message"]) == (["crashed", "ok"], True)


def test_a_device_that_cannot_be_set_up_leaves_the_others(cli, rig, phone):
    phone.set_properties(ro_product_cpu_abilist="x86")
    result = cli.once(TINY_CNN, "--device", "all", "--runtime", litert_library(), *BUILTIN, "--out", "out")
    assert (result.status, result.statuses) == (3, ["unavailable", "ok"])
    assert "no runner" in result.cells[0]["message"]
    assert cli("run", "--resume", "out", "--json").cells == result.cells


def test_a_lock_whose_host_falls_silent_is_released(tmp_path):
    require_linux_x86_64()
    command = [c_runner("linux-x86_64").path, "--lock", tmp_path / "lock", "200"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"locked\n"
        assert holder.wait(30) == 1


@pytest.mark.parametrize("on_answer", [False, True], ids=["as it is opened", "as it answers"])
def test_a_drop_at_any_adb_call_of_a_run_is_survived(cli, rig, phone, on_phone, on_answer):
    arguments = (TINY_CNN, *on_phone, *BUILTIN, "--lock-wait", 20, "--device-wait", 20)
    cli.once(*arguments)
    for service in count():
        # The model is pushed anew each time, so that every run makes the same calls.
        for pushed in phone.ours.rglob("model.tflite"):
            pushed.unlink()
        rig.connect(phone.serial)
        phone.relay.services.clear()
        phone.relay.slip_at_service, phone.relay.slip_on_answer = service, on_answer
        result = cli.once(*arguments)
        assert (result.status, result.statuses) == (0, ["ok"]), (service, result.stderr)
        if phone.relay.slip_at_service is not None:
            phone.relay.slip_at_service = None
            break
    assert service > 10


def test_a_drop_while_waiting_for_the_lock_ends_in_a_turn(cli, phone, on_phone):
    command = [c_runner("linux-x86_64").path, "--lock", phone.ours / "lock", "100000"]
    cli.once(TINY_CNN, *on_phone, *BUILTIN)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"locked\n"
        process = cli.start("run", TINY_CNN, *on_phone, *BUILTIN, "--rounds", 1, "--lock-wait", 30, "--json")
        await_message(process, "another run is measuring")
        phone.relay.pull()
        await_message(process, "lost")
        phone.relay.plugged = True
    assert cli.finish(process).statuses == ["ok"]
