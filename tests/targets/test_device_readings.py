"""The text here is made up, in the kernel's layouts."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.analysis.warnings.clocks import clock_notices
from harness.results.records.devices import Cluster, DeviceFacts
from harness.results.records.rounds import Clock, Readings
from harness.runtimes.npu_folders import folder_notices
from harness.targets.adb.android_sdk import find_adb
from harness.targets.shell.readings import parse_readings

POLICY = "/sys/devices/system/cpu/cpufreq/policy4"
PHONE = DeviceFacts("p", "android", ("arm64-v8a",), soc="QTI SM8650", clusters=(Cluster((4, 5), 2_000_000),))


def clocks(cap_khz, slow_ticks, fast_ticks):
    states = [f"stats/time_in_state:1000000 {slow_ticks}", f"stats/time_in_state:2000000 {fast_ticks}"]
    lines = ["related_cpus:4 5", f"scaling_max_freq:{cap_khz}", *states]
    return {"clocks": "".join(f"{POLICY}/{line}\n" for line in lines)}


@pytest.mark.parametrize(("ticks", "mean_khz"), [((110, 530), 1_750_000), ((100, 500), None), ((0, 600), None)])
def test_the_mean_clock_is_of_the_round_alone_and_unknown_if_the_counts_restarted(ticks, mean_khz):
    readings = parse_readings(clocks(2_000_000, 100, 500), clocks(1_500_000, *ticks))
    assert readings.clocks == (Clock((4, 5), mean_khz, 1_500_000),)


def test_gpu_memory_is_adrenos_mappings_or_what_mali_adds_to_the_count():
    adreno = "1000-3000 rw-s 0 00:11 9 /dev/kgsl-3d0\n8000-9000 rw-s 0 00:11 9 /dev/kgsl-3d0\n"
    assert parse_readings({}, {"maps": adreno}).gpu_memory_bytes == 0x3000
    mali = {"maps": "1000-9000 rw-s 0 00:11 9 /dev/mali0\n", "status": "VmRSS:\t 900 kB\nVmSwap:\t 4 kB\n"}
    assert parse_readings({}, mali) == Readings(swapped_bytes=4096)
    assert parse_readings({}, {**mali, "rollup": "Rss:  600 kB\n"}).gpu_memory_bytes == 300 * 1024


@given(st.integers(0, 400), st.integers(0, 400))
def test_an_answer_that_is_cut_short_never_raises(before_length, after_length):
    before, after = (
        {"clocks": clocks(2_000_000, 5, ticks)["clocks"][:length]}
        for ticks, length in ((5, before_length), (9, after_length))
    )
    for clock in parse_readings(before, after).clocks:
        assert clock.mean_khz in (None, 2_000_000)


@pytest.mark.parametrize(
    ("cores", "second", "words"),
    [
        ((4, 5), (1_950_000, 2_000_000), None),
        ((4, 5), (1_200_000, 2_000_000), "mean clock of cores 4-5 moved between 1.20 GHz and 2.00 GHz"),
        ((0, 4, 5), (1_200_000, 2_000_000), None),
        ((0, 4, 5), (2_000_000, 1_500_000), "cap on cores 4-5 moved"),
        ((0,), (1_200_000, 1_500_000), None),
    ],
)
def test_only_the_clocks_that_the_runner_met_are_warned_of(cores, second, words):
    both = (Clock((4, 5), 2_000_000, 2_000_000), Clock((4, 5), *second))
    rounds = [SimpleNamespace(cores=cores, readings=Readings(clocks=(clock,))) for clock in both]
    messages = [notice.message for notice in clock_notices(PHONE, rounds)]
    assert [words in message for message in messages] == ([True] if words else [])


def test_a_vendors_folder_for_another_chip_is_told_what_this_one_needs(tmp_path):
    names = ["LiteRtDispatch_Qualcomm", "LiteRtCompilerPlugin_Qualcomm", "QnnSystem", "QnnHtp", "QnnHtpPrepare"]
    for name in [*names, "QnnIr", "QnnSaver", "QnnHtpV73Stub", "QnnHtpV73Skel"]:
        (tmp_path / f"lib{name}.so").touch()
    (notice,) = folder_notices({"libs": str(tmp_path)}, PHONE)
    assert "lacks libQnnHtpV75Stub.so, libQnnHtpV75Skel.so, which" in notice.message
    (notice,) = folder_notices({"libs": str(tmp_path)}, replace(PHONE, soc="QTI SM8845"))
    assert "lacks libQnnHtpV81Stub.so" in notice.message
    assert not list(folder_notices({"libs": str(tmp_path)}, replace(PHONE, soc="QTI SM7675")))
    (tmp_path / "libQnnSystem.so").unlink()
    (notice,) = folder_notices({"libs": str(tmp_path)}, replace(PHONE, soc="a chip of next year"))
    assert "lacks libQnnSystem.so, which" in notice.message


@pytest.mark.parametrize("sdk", ["Library/Android/sdk", "Android/Sdk", "AppData/Local/Android/Sdk", "named"])
def test_adb_is_found_in_the_sdk(tmp_path, monkeypatch, sdk):
    for name, value in {"HOME": tmp_path, "PATH": tmp_path, "ANDROID_HOME": tmp_path / "named"}.items():
        monkeypatch.setenv(name, str(value))
    for name in ("ANDROID_SDK_ROOT", "LOCALAPPDATA"):
        monkeypatch.delenv(name, raising=False)
    assert find_adb() is None
    adb = tmp_path / sdk / "platform-tools/adb"
    adb.parent.mkdir(parents=True)
    adb.touch(0o755)
    assert find_adb() == str(adb)
