"""The parsers, on output that real devices printed."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.errors import HarnessError
from harness.runner.logs import delegate_reason, effective_settings
from harness.targets.adb.listing import Listed, parse_devices
from harness.targets.cores import parse_clusters, parse_core_list, resolve_cores
from harness.targets.platforms import platforms_of
from harness.targets.shell import condition, facts
from harness.units import format_core_list
from tests.support import shared

BOTH_ARMS = ["android-arm64-v8a", "android-armeabi-v7a"]


def sample(name):
    return shared(f"android-samples/{name}").read_bytes().decode()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("l-leading-space", [(" SERIAL00000002", "device")]),
        ("l-mdns-conflict", [("adb-0123456789abcdef (2)._adb-tls-connect._tcp", "device")]),
        ("l-offline", [("SERIAL00001", "offline")]),
        ("l-tcp-unauthorized", [("192.0.2.13:5555", "device"), ("192.0.2.12:5555", "unauthorized")]),
        (
            "mdns-and-tcp",
            [("192.0.2.104:40559", "device"), ("adb-SERIAL03-AAAAAA (2)._adb-tls-connect._tcp", "device")],
        ),
        ("no-permissions", [("SERIAL04", "no permissions")]),
        ("server-restart", [("SERIAL000000000005", "unauthorized")]),
    ],
)
def test_device_lists(name, expected):
    assert parse_devices(sample(f"adb-devices-{name}.txt")) == [Listed(*row) for row in expected]


@given(st.from_regex(r"[\w.:()-]+( [\w.()-]+){0,2}", fullmatch=True), st.sampled_from(["device", "offline"]))
def test_any_serial_survives(serial, state):
    assert parse_devices(f"{serial}\t{state}\n") == [Listed(serial, state)]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("pixel-tensor", (0, 27, 24.8)),
        ("pixel-snapdragon", (0, 44.1, 30.1)),
        ("samsung-sdhms", (0, 24, 25.3)),
        ("samsung-a52-android12", (0, 25.6, 24.7)),
        ("nvidia-shield-cut", (0, None, None)),
        ("hal-not-ready-oneline", (None, None, None)),
    ],
)
def test_thermal_service(name, expected):
    parsed = condition.parse_thermal_service(sample(f"thermalservice-{name}.txt"))
    assert (parsed.thermal_status, parsed.cpu_celsius, parsed.skin_celsius) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("aosp", (94, 28.1, True)),
        ("crlf", (45, 18, True)),
        ("samsung-2018", (100, 30.9, True)),
        ("samsung-s23-cut", (33, 40.7, False)),
        ("zero-temperature", (89, None, True)),
    ],
)
def test_battery(name, expected):
    parsed = condition.parse_battery(sample(f"battery-{name}.txt"))
    assert (parsed.battery_percent, parsed.battery_celsius, parsed.charging) == expected


def test_made_up_dumps_that_no_sample_covers():
    throttled = "IsStatusOverride: false\nThermal Status: 3\nHAL Ready: true\n"
    assert condition.parse_thermal_service(throttled).thermal_status == 3
    assert condition.parse_thermal_service(throttled.replace("false", "true")).thermal_status is None
    assert (
        condition.parse_battery("  (UPDATES STOPPED -- use 'reset' to restart)\n  level: 50\n").battery_percent is None
    )


def test_thermal_zones():
    def zones(kinds, temperatures):
        pairs = enumerate(zip(kinds, temperatures, strict=True))
        return {
            f"/zone{at}/{name}": text for at, pair in pairs for name, text in zip(("type", "temp"), pair, strict=True)
        }

    kinds, temperatures = (sample(f"thermal-zones-msm8953-{name}.txt").split() for name in ("type", "temp"))
    assert condition.parse_thermal_zones(zones(kinds, temperatures)) == 32.2
    # This listing has no readings, so each zone is given a made-up one.
    kinds = sample("thermal-zones-msm8998-type-cut.txt").split()
    assert condition.parse_thermal_zones(zones(kinds, ["40" if "tsens" in kind else "90" for kind in kinds])) == 40


@pytest.mark.parametrize(
    ("name", "expected", "big", "little"),
    [
        ("pixel-8", ("Google Pixel 8", "zuma", "Android 14", ["android-arm64-v8a"]), "4-8", "0-3"),
        ("galaxy-s9-us", ("samsung SM-G960U", "SDM845", "Android 8.0.0", BOTH_ARMS), "4-7", "0-3"),
        ("huawei-mate-20", ("HUAWEI HMA-L29", "kirin980", "Android 9", BOTH_ARMS), "4-7", "0-3"),
        ("meizu-pro-7-plus", ("Meizu PRO 7 Plus", "mt6799", "Android 7.0", BOTH_ARMS), "4-9", "0-3"),
        ("moto-g-gen5", ("motorola Moto G (5)", "msm8937", "Android 7.0", ["android-armeabi-v7a"]), "0-3", "4-7"),
    ],
)
def test_facts_and_clusters(name, expected, big, little):
    device = facts.parse_facts("serial", {"properties": sample(f"getprop-{name}.txt")})
    assert (device.model, device.soc, device.os_version, platforms_of(device)) == expected
    clusters = parse_clusters(json.loads(sample(f"cpufreq-{name}.json")))
    assert [format_core_list(resolve_cores(choice, clusters)) for choice in ("big", "little")] == [big, little]


def test_raw_properties():
    properties = facts.parse_properties(sample("getprop-nexus5-raw-excerpt.txt").replace("\n", "\r\n"))
    assert (properties["ro.board.platform"], properties["ro.boot.hardware.sku"]) == ("msm8974", "D820")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("galaxy-s9-us", "Qualcomm Technologies, Inc SDM845"),
        ("meizu-pro-7-plus", "mt6799"),
        ("moto-g-gen5", "Qualcomm Technologies, Inc MSM8937"),
        ("nexus4", "QCT APQ8064 MAKO"),
        ("pixel-8", None),
        ("huawei-mate-20", None),
        ("galaxy-s8-global-armeabi", None),
    ],
)
def test_cpuinfo(name, expected):
    assert facts.parse_hardware(sample(f"cpuinfo-{name}.txt")) == expected


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("gpu-unsupported-all-cpu", "Not supported"),
        ("gpu-unsupported-then-init-failure", "Not supported"),
        ("gpu-unsupported-2019", "Not supported"),
        ("nnapi-compile-failure", "NN API returned error"),
    ],
)
def test_reasons_in_logs(name, words):
    assert words in delegate_reason(sample(f"log-{name}.txt"))


def test_the_gpu_back_end_is_the_one_that_started():
    assert effective_settings("gpu", sample("log-gpu-opengl-fallback.txt")) == {"backend": "opengl"}
    assert effective_settings("gpu", sample("log-litert-cl-subgraph.txt")) == {"backend": "opencl"}


def test_a_section_cut_short_is_missing():
    assert facts.parse_sections("80\n@@tflite-harness battery\nThermal Sta") == {"battery": "80\n"}


def test_cores_without_a_known_speed_are_neither_big_nor_little():
    clusters = parse_clusters({"/sys/devices/system/cpu/present": "0-3"})
    assert resolve_cores("all", clusters) == (0, 1, 2, 3)
    with pytest.raises(HarnessError, match="unknown"):
        resolve_cores("big", clusters)


def test_made_up_chips_with_one_frequency_or_a_denied_file():
    def clusters(name, values):
        files = {f"/sys/devices/system/cpu/cpu{core}/{name}": value for core, value in enumerate(values)}
        return parse_clusters({"/sys/devices/system/cpu/present": "0-3", **files})

    assert resolve_cores("big", clusters("cpu_capacity", ["1024", "1024", "400", "400"])) == (0, 1)
    assert resolve_cores("big", clusters("cpufreq/cpuinfo_max_freq", ["1000", "", "2000", "2000"])) == (2, 3)


@given(st.sets(st.integers(0, 63), min_size=1))
def test_core_lists_read_back(cores):
    assert parse_core_list(format_core_list(cores)) == tuple(sorted(cores))


@given(st.text("Thermal Status:HRdytu level0123456789.-[]\n²"))
def test_garbage_is_unknown_and_never_an_error(text):
    parsed = condition.parse_condition(dict.fromkeys(("battery", "thermal", "power", "zones"), text))
    assert parsed.battery_percent is None or 0 <= parsed.battery_percent <= 100
    assert facts.parse_facts("serial", dict.fromkeys(("properties", "files", "cpuinfo"), text)).clusters == ()
