"""The whole path: harness, adb server, adbd, the Android runner, a real runtime."""

import json
import os
import zipfile
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from tests.made_up import toy_models
from tests.rig.relay import Relay
from tests.rig.rig import BATTERY, SERVER_PORT, THERMAL
from tests.support import TINY_CNN, asset, codes, litert_library, wait_until

pytestmark = pytest.mark.slow

BUILTIN = ("--delegate", "builtin")


def pushes(device):
    return device.relay.services.count("sync:")


def test_all_devices_and_this_machine_share_a_report_and_agree(cli, rig, native_runtime):
    arguments = ("--device", "all", "--device", "local", "--runtime", native_runtime, "--delegate", "builtin,xnnpack")
    result = cli.once(TINY_CNN, *arguments, "--rounds", 4, "--runs", 400, "--save-outputs", "--profile", "--out", "out")
    assert (result.status, result.statuses) == (0, ["ok"] * 6)
    assert [cell["device"] for cell in result.cells[::2]] == ["local", *(device.serial for device in rig.devices)]
    assert all(cell["profile"]["ops"] and cell["output_check"]["result"] == "match" for cell in result.cells)
    scores = [np.load(cli.folder / f"out/outputs/cell-{cell}.npz")["scores"] for cell in range(6)]
    np.testing.assert_allclose(scores, [scores[0]] * 6, atol=1e-6)
    # The rig's devices share one clock, so their samples show that they worked at the same time.
    spans = pd.read_csv(cli.folder / "out/samples.csv").groupby("cell").start_ns.agg(["min", "max"])
    assert spans["min"][2] < spans["max"][4]
    assert spans["min"][4] < spans["max"][2]
    for device in rig.devices:
        wait_until(lambda device=device: not device.processes(), 10)


def test_devices_lists_facts_state_and_problems(cli, rig, phone):
    cli.afresh = True
    (phone.folder / "sys/devices/system/cpu/cpu999/cpufreq/cpuinfo_max_freq").chmod(0o600)
    rig.devices[1].relay.pull()
    wait_until(lambda: f"{rig.devices[1].serial}\toffline" in rig.ask("host:devices"))
    text = " ".join(cli("devices").stdout.split())
    for words in (
        "Rig Phone 1",
        "R1",
        "Android 14 (API 34)",
        "x86_64",
        "999, 1 at 1.80 GHz, 0 at 2.80 GHz",
        "battery 80%",
    ):
        assert words in text
    assert f"{rig.devices[1].serial} is offline. Reconnect" in text
    assert cli("devices", "--json").json["devices"][0]["condition"]["cpu_celsius"] == 41.5
    assert "Reconnect" in cli.once(TINY_CNN, "--device", rig.devices[1].serial).error
    assert f"Did you mean '{phone.serial}'" in cli.once(TINY_CNN, "--device", phone.serial[:-5] + "-5601").error


def test_a_missing_adb_and_an_unreachable_server(cli, rig):
    # Nothing listens on this port of the rig's own loopback.
    cli.env.update(ANDROID_ADB_SERVER_PORT="15038", ADBUTILS_ADB_PATH=str(cli.folder / "no-adb"))
    assert "apt install adb" in cli("devices").error
    cli.env["ADB_SERVER_SOCKET"] = "tcp:127.0.0.2:15038"
    assert "Cannot reach the adb server at 127.0.0.2:15038" in cli("devices").error


def test_a_server_is_started_where_none_is_running(cli, rig):
    quiet = {"ADB_MDNS": "0", "ADB_EMU": "0", "ADB_USB": "0", "HOME": str(cli.folder)}
    cli.env.update(quiet, ANDROID_ADB_SERVER_PORT="15039")
    try:
        assert (cli("devices", "--json").json["devices"], rig.is_listening(15039)) == ([], True)
    finally:
        rig.ask("host:kill", 15039)


def test_the_server_and_the_device_can_come_from_adbs_variables(cli, rig):
    cli.env.update(ANDROID_ADB_SERVER_PORT="1", ADB_SERVER_SOCKET=f"tcp:localhost:{SERVER_PORT}")
    cli.env["ANDROID_SERIAL"] = rig.devices[1].serial
    for flags in ((), ("--device", "all")):
        (cell,) = cli.once(TINY_CNN, *flags, *BUILTIN, "--runtime", litert_library()).cells
        assert (cell["device"], cell["status"]) == (rig.devices[1].serial, "ok")


def test_one_phone_connected_twice_is_measured_once(cli, rig, phone):
    with closing(Relay(rig.socket, 5609, 5700 + phone.number)):
        try:
            result = cli.once(
                TINY_CNN, "--device", "all", "--device", "127.0.0.1:5609", *BUILTIN, "--runtime", litert_library()
            )
        finally:
            rig.ask("host:disconnect:127.0.0.1:5609")
    assert len(result.cells) == 2
    assert "the same device as" in result.stderr


def test_files_are_pushed_once_by_content(cli, phone, on_phone):
    cli.afresh = True
    model = cli.write("a 'model' $(touch pwned).tflite", toy_models.unary("NEG"))
    cli.once(model, *on_phone, *BUILTIN)
    phone.relay.services.clear()
    assert cli.once(model, *on_phone, *BUILTIN).statuses == ["ok"]
    assert pushes(phone) == 0
    assert not any("pwned" in service for service in phone.relay.services)
    retrained = toy_models.unary("ABS")
    assert len(retrained) == model.stat().st_size
    model.write_bytes(retrained)
    assert cli.once(model, *on_phone, *BUILTIN).cells[0]["placement"]["left_on_cpu"] == {"ABS": 1}
    assert pushes(phone) == 1
    assert [path.name for path in (phone.data / "local/tmp").iterdir()] == ["tflite-harness"]


def test_a_round_costs_one_call_to_run_and_one_for_its_readings(cli, phone, on_phone):
    cli.once(TINY_CNN, *on_phone, *BUILTIN)
    calls = []
    for rounds in (1, 21):
        phone.relay.services.clear()
        cli.once(TINY_CNN, *on_phone, *BUILTIN, "--rounds", rounds)
        services = [service for service in phone.relay.services if "dumpsys" not in service]
        calls.append(sum("time_in_state" not in service for service in services))
    assert calls[1] - calls[0] == 20
    # The first round reads the clocks at its start too, and so does one that follows a pause.
    assert 22 <= sum("time_in_state" in service for service in services) < 32
    assert sum("dumpsys" in service for service in phone.relay.services) < 10


def test_the_cache_is_bounded_and_can_be_cleaned(cli, rig):
    device = rig.devices[1]
    flags = ("--device", device.serial, "--runtime", litert_library(), *BUILTIN)
    cli.once(TINY_CNN, *flags)
    cli.env["TFLITE_HARNESS_DEVICE_CACHE_MB"] = "0"
    models = [cli.write(f"{op}.tflite", toy_models.unary(op)) for op in ("SIN", "COS")]
    # Everything is over the bound, and yet nothing in use may go.
    assert cli.once(*models, *flags).statuses == ["ok", "ok"]
    assert {path.read_bytes() for path in device.ours.rglob("model.tflite")} == {path.read_bytes() for path in models}
    wait_until(lambda: not device.processes(), 10)
    assert "removed" in cli("clean", "--device", device.serial).stdout
    assert not device.ours.exists()


def test_free_space_is_checked_before_pushing(cli, phone, on_phone):
    phone.mount_small_disk("70m")
    try:
        error = cli.once(TINY_CNN, *on_phone).error
    finally:
        phone.unmount_small_disk()
    assert "Free some space" in error
    assert phone.relay.bytes_to_device < 1_000_000


def test_the_abi_is_checked_before_pushing(cli, phone):
    with zipfile.ZipFile(asset("tensorflow-lite-2.16.1.aar")) as archive:
        library = archive.extract("jni/arm64-v8a/libtensorflowlite_jni.so", cli.folder)
    # An emulator lists the ARM ABIs that it translates.
    phone.set_properties(ro_product_cpu_abilist="x86_64,arm64-v8a")
    assert (
        "built for arm64, and this device needs x86_64"
        in cli.once(TINY_CNN, "--device", phone.serial, "--runtime", library).error
    )
    assert phone.relay.bytes_to_device < 1_000_000


def test_a_linux_board_gets_the_linux_runner(cli, phone):
    phone.set("getprop", "")
    assert "--runtime litert-lm" in cli.once(TINY_CNN, "--device", phone.serial).error
    result = cli.once(TINY_CNN, "--device", phone.serial, "--runtime", litert_library(), *BUILTIN)
    assert (result.statuses, result.json["devices"][0]["system"]) == (["ok"], "linux")


@pytest.mark.skipif(os.cpu_count() < 2, reason="needs two cores")
def test_cores_are_an_axis_and_the_mask_in_force_is_recorded(cli, on_phone):
    big, little = cli.once(TINY_CNN, *on_phone, *BUILTIN, "--cores", "big,little").cells
    assert (big["cores"], big["cores_in_force"], "cores_refused" in codes(big)) == ("big", [0], False)
    # The rig lists a core 999 that no host has.
    assert (little["cores_in_force"], "cores_refused" in codes(little)) == ([1], True)
    (refused,) = cli.once(TINY_CNN, *on_phone, *BUILTIN, "--cores", "999").cells
    assert (refused["status"], "cores_refused" in codes(refused)) == ("ok", True)
    assert "no cores 5" in cli.once(TINY_CNN, *on_phone, "--cores", "5").error


def test_a_hot_device_is_waited_for(cli, phone, on_phone):
    phone.set("dumpsys-thermalservice", THERMAL.format(status=2, celsius=80))
    process = cli.start("run", TINY_CNN, *on_phone, *BUILTIN, "--rounds", 1, "--json")
    assert any("it is hot" in line for line in process.stderr)
    phone.set("dumpsys-thermalservice", THERMAL.format(status=0, celsius=40))
    (cell,) = cli.finish(process).cells
    assert (cell["status"], "hot" in codes(cell)) == ("ok", False)


def test_bad_conditions_are_recorded_and_told(cli, phone, on_phone):
    phone.set("dumpsys-thermalservice", THERMAL.format(status=2, celsius=80))
    phone.set("dumpsys-battery", BATTERY.format(level=7))
    phone.set("dumpsys-power", "  mWakefulness=Asleep\n")
    phone.set("setting-low_power", "1\n")
    phone.set_properties(ro_kernel_qemu="1")
    (cell,) = cli.once(TINY_CNN, *on_phone, *BUILTIN, "--rounds", 3, "--cool-wait", 0.5, "--out", "out").cells
    assert {"hot", "low_battery", "battery_saver", "emulator"} <= codes(cell)
    for record in json.loads((cli.folder / "out/run.json").read_text())["rounds"]:
        condition = record["condition"]
        assert (record["hot"], condition["cpu_celsius"], condition["screen_on"], condition["charging"]) == (
            True,
            80,
            False,
            True,
        )


def test_a_dumpsys_that_hangs_leaves_its_part_unknown(cli, phone, on_phone):
    phone.set("hang-thermalservice", "")
    assert cli.once(TINY_CNN, *on_phone, *BUILTIN, "--out", "out").statuses == ["ok"]
    condition = json.loads((cli.folder / "out/run.json").read_text())["rounds"][0]["condition"]
    assert (condition["battery_percent"], condition["thermal_status"]) == (80, None)
    wait_until(lambda: not phone.processes(), 10)


def test_another_folder_holds_the_files_and_shares_the_phones_lock(cli, phone, on_phone):
    elsewhere = ("--device-folder", "/data/local/tmp")
    ours = phone.data / "local/tmp/tflite-harness-device"
    process = cli.start("run", cli.write("m.tflite", toy_models.endless()), *on_phone, *BUILTIN, *elsewhere)
    try:
        wait_until(lambda: list(ours.rglob("model.tflite")))
        assert "another run was still measuring" in cli.once(TINY_CNN, *on_phone, "--lock-wait", 0).error
    finally:
        process.kill()
        process.communicate()
    wait_until(lambda: not phone.processes(), 10)
    assert cli("clean", "--device", phone.serial, *elsewhere).status == 0
    assert (ours.exists(), (phone.data / "local/tmp/tflite-harness/lock").exists()) == (False, True)


def test_doctor_checks_the_path_and_names_no_serial(cli, phone, on_phone):
    result = cli("doctor", *on_phone)
    assert (result.status, "PASSED" in result.stdout, "rig/phone:14/1" in result.stdout) == (0, True, True)
    assert phone.serial not in result.stdout
    assert "RIG1" not in result.stdout
    failed = cli("doctor", "--device", phone.serial, "--runtime", asset("tensorflow-lite-2.16.1.aar"))
    assert (failed.status, "FAILED" in failed.stdout) == (3, True)


def test_a_sustained_run_reads_the_temperature_as_it_goes(cli, phone, on_phone):
    process = cli.start("run", TINY_CNN, *on_phone, *BUILTIN, "--sustain", "8s", "--json")
    wait_until(lambda: "low_power" in (phone.data / "rig/calls").read_text())
    phone.set("dumpsys-thermalservice", THERMAL.format(status=3, celsius=85))
    sustained = cli.finish(process).cells[0]["sustained"]
    assert [sustained["timeline"][at]["condition"]["cpu_celsius"] for at in (0, -1)] == [41.5, 85]
    assert sustained["throttled_after_s"] > 0
