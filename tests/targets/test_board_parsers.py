"""Addresses, and what a Linux board says of itself."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.errors import HarnessError
from harness.targets.addresses import AdbAddress, parse_adb, parse_device_folder, parse_ssh
from harness.targets.shell.facts import parse_facts
from harness.targets.ssh.condition import parse_condition
from tests.support import TINY_CNN


@pytest.mark.parametrize("text", ["", "work", "~/work", "C:/work", "/a:b", "/a;b", "/a\nb"])
def test_a_device_folder_is_a_whole_path_that_a_loader_can_search(text):
    with pytest.raises(HarnessError, match="--device-folder"):
        parse_device_folder(text)


def test_addresses():
    assert parse_ssh("ssh://pi@raspberrypi.local").words == ["--", "pi@raspberrypi.local"]
    assert parse_ssh("ssh://me@lab.example@[fe80::1%eth0]:2222/").words == [
        "-p",
        "2222",
        "--",
        "me@lab.example@fe80::1%eth0",
    ]
    assert parse_adb("adb://lab-1:5037") == (AdbAddress("lab-1", 5037), None)
    assert parse_adb("adb://lab-1:5037/10.0.0.7:5555") == (AdbAddress("lab-1", 5037), "10.0.0.7:5555")


@pytest.mark.parametrize(
    "name", ["ssh://-oProxyCommand=x", "ssh://-l@host", "ssh://a b", "ssh://$(x)", "ssh://h:0", "ssh://", "adb://host"]
)
def test_a_bad_address_is_refused_before_anything_starts(name):
    with pytest.raises(HarnessError, match="is no such address"):
        (parse_adb if name.startswith("adb") else parse_ssh)(name)


def test_the_command_refuses_one_too(cli):
    assert "Write ssh://[USER@]HOST[:PORT]" in cli.once(TINY_CNN, "--device", "ssh://pi@-oProxyCommand=x").error


@given(st.text("ab1-@:[]%. '`$;\n=/", max_size=12))
def test_no_name_that_passes_is_an_option_or_means_anything_to_a_shell(text):
    with contextlib.suppress(HarnessError):
        destination = parse_ssh(f"ssh://{text}").words[-1]
        assert not destination.startswith("-")
        assert not destination.rpartition("@")[2].startswith("-")
        assert not set(destination) & set(" '`$;\n=/[]")


def test_a_32_bit_system_on_a_64_bit_kernel_is_32_bit_arm():
    sections = {"machine": "aarch64\n", "board": "Raspberry Pi 4\0\n", "cpuinfo": "Hardware\t: BCM2835\n"}
    facts = parse_facts("pi", {**sections, "compatible": "raspberrypi,4\0brcm,bcm2711\0\n", "elf_class": "\x01\n"})
    assert facts.abis == ("armv7l",)
    assert facts.soc == "BCM2711"
    assert parse_facts("pi", {**sections, "elf_class": "\x02\n"}).abis == ("aarch64",)


@pytest.mark.parametrize(
    ("flags", "earlier", "throttled", "under_voltage"),
    [
        ("0x0", None, False, False),
        ("0x50000", None, False, False),
        ("0x50000", 0x50000, False, False),
        ("0x50000", 0, True, True),
        ("0x50005", None, True, True),
        ("0x20002", 0x20002, True, False),
        ("", None, None, None),
    ],
)
def test_a_pis_flags_count_only_from_the_run_on(flags, earlier, throttled, under_voltage):
    condition = parse_condition({"flags": f"throttled={flags}\n"}, earlier)
    assert (condition.throttled, condition.under_voltage) == (throttled, under_voltage)


def test_without_vcgencmd_the_kernel_tells_of_the_voltage():
    folder = "/sys/class/hwmon/hwmon"
    alarms = (
        f"{folder}0/name=other\n{folder}1/name=rpi_volt\n{folder}0/in0_lcrit_alarm=0\n{folder}1/in0_lcrit_alarm=1\n"
    )
    condition = parse_condition({"flags": "VCHI initialization failed\n", "alarms": alarms}, None)
    assert (condition.throttled, condition.under_voltage) == (None, True)
