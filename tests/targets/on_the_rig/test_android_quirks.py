"""What Android does to a shell process, as far as the rig can show it."""

import json
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from harness.targets.platforms import c_runner
from tests.support import TINY_CNN, asset, codes, wait_until

BUILTIN = ("--delegate", "builtin")


def test_a_job_runner_offers_itself_to_the_out_of_memory_killer_and_the_lock_does_not(cli, phone, on_phone):
    process = cli.start("run", TINY_CNN, *on_phone, *BUILTIN, "--no-check", "--sustain", "3s", "--warmup", 1)

    def scores():
        try:
            runners = [(runner, words) for runner, words in phone.processes() if words.split()[0].endswith("/runner")]
            return {
                "--lock" in words: Path(f"/proc/{runner.pid}/oom_score_adj").read_text() for runner, words in runners
            }
        except OSError:
            return {}

    seen = wait_until(lambda: (found := scores()).get(False) == "1000\n" and found)
    assert seen[True] != "1000\n"
    assert cli.finish(process).status == 0


@pytest.mark.parametrize(
    ("power", "warned"),
    [("mWakefulness=Awake", False), ("mWakefulness=Dozing", True), ("getWakefulnessLocked()=Asleep", True)],
)
def test_a_dark_screen_is_a_warning(cli, phone, on_phone, power, warned):
    phone.set("dumpsys-power", f"  {power}\n")
    (cell,) = cli.once(TINY_CNN, *on_phone, *BUILTIN, "--no-check").cells
    assert ("screen_off" in codes(cell)) == warned


def test_a_runtime_that_does_not_fit_the_pages_is_refused_before_it_is_pushed(cli, phone):
    phone.set("getconf-PAGESIZE", "16384\n")
    # Other tests leave this runtime on the device.
    assert cli("clean", "--device", phone.serial).status == 0
    error = cli.once(TINY_CNN, "--device", phone.serial, "--runtime", asset("tensorflow-lite-2.16.1.aar")).error
    assert "aligned to 4 KiB" in error
    assert "LiteRT 1.4" in error
    assert not list(phone.ours.rglob("libtensorflowlite_jni.so"))


def test_each_round_keeps_its_readings_and_a_capped_clock_is_a_warning(cli, phone, on_phone):
    phone.set_cpu_file("cpufreq/policy0/related_cpus", "0\n")
    phone.set_cpu_file("cpufreq/policy0/scaling_max_freq", "1400000\n")
    (cell,) = cli.once(TINY_CNN, *on_phone, *BUILTIN, "--no-check", "--out", "out").cells
    readings = json.loads((cli.folder / "out/run.json").read_text())["rounds"][0]["readings"]
    assert readings["clocks"] == [{"cores": [0], "mean_khz": None, "cap_khz": 1400000}]
    assert readings["swapped_bytes"] is not None
    assert readings["gpu_memory_bytes"] is None
    assert any("capped at 1.40 GHz of 2.80 GHz" in warning["message"] for warning in cell["warnings"])


@pytest.mark.parametrize("abi", ["arm64-v8a", "armeabi-v7a", "x86_64"])
def test_the_android_runners_have_only_the_flag_that_android_7_knows(abi):
    with c_runner(f"android-{abi}").path.open("rb") as stream:
        tags = ELFFile(stream).get_section_by_name(".dynamic").iter_tags("DT_FLAGS_1")
        assert [tag["d_val"] for tag in tags] == [1]


def test_the_runtime_is_preloaded_for_a_plugin_and_for_nothing_else(cli, phone, on_phone, plugin):
    """The rig's glibc would show the plug-in the runtime's symbols anyway, and bionic would not."""
    for delegate, preloads in (("xnnpack", False), (f"external:path={plugin}", True)):
        phone.relay.services.clear()
        cli.once(TINY_CNN, *on_phone, "--delegate", delegate, "--no-check")
        assert any("LD_PRELOAD" in str(service) for service in phone.relay.services) == preloads


def test_thermal_zones_that_gave_nothing_are_not_asked_again(cli, phone, on_phone):
    phone.set("dumpsys-thermalservice", "")
    assert cli("run", TINY_CNN, *on_phone, *BUILTIN, "--no-check", "--sustain", "7s").status == 0
    conditions = [service for service in phone.relay.services if "dumpsys" in service]
    assert len(conditions) > 1
    assert sum("thermal_zone" in service for service in conditions) == 1
