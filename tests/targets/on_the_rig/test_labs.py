"""Devices of several adb servers in one run."""

from contextlib import closing

import pytest

from tests.rig.relay import Relay
from tests.rig.rig import SERVER_PORT
from tests.support import TINY_CNN, litert_library, wait_until

OTHER_PORT = SERVER_PORT + 10
OTHER = f"adb://127.0.0.1:{OTHER_PORT}"


@pytest.fixture
def flags():
    return "--runtime", litert_library(), "--delegate", "builtin"


@pytest.fixture
def other_server(rig):
    server = rig.start_server(OTHER_PORT)
    yield
    server.kill()
    server.wait()


def test_equal_serials_on_two_servers_stay_apart_and_one_phone_on_both_is_measured_once(
    cli, rig, phone, other_server, flags
):
    twin = rig.devices[1]
    twin.set_properties(ro_serialno="RIG1", ro_product_model="Phone 1")
    serial = "127.0.0.1:5619"
    # Each server reaches one address while it leads to another phone.
    with closing(Relay(rig.socket, 5619, 5700 + phone.number)) as relay:
        try:
            rig.connect(serial)
            relay.device_port = 5700 + twin.number
            rig.connect(serial, OTHER_PORT)
            rig.connect(phone.serial, OTHER_PORT)
            result = cli.once(TINY_CNN, "--device", serial, "--device", OTHER, *flags, "--out", "a")
            again = cli.once(TINY_CNN, "--device", f"{OTHER}/{serial}", "--device", serial, *flags, "--out", "b")
        finally:
            rig.ask(f"host:disconnect:{serial}")
    assert [(cell["device"], cell["status"]) for cell in result.cells] == [(serial, "ok"), (f"{OTHER}/{serial}", "ok")]
    assert f"Leaving out {OTHER}/{phone.serial}: it is the same device as {serial}" in result.stderr
    assert again.statuses == ["ok", "ok"]
    merged = cli("report", "a", "b", "--json").json
    pairs = [
        [merged["cells"][comparison[side]]["device"] for side in ("baseline", "candidate")]
        for comparison in merged["comparisons"]
    ]
    assert sorted(pairs) == [[serial] * 2, [f"{OTHER}/{serial}"] * 2]


def test_a_server_that_is_away_empty_or_lacks_the_device_is_named(cli, rig, other_server):
    assert "`adb -H 127.0.0.1 -P 15099 devices`" in cli.once(TINY_CNN, "--device", "adb://127.0.0.1:15099").error
    assert not rig.is_listening(15099)
    assert f"{OTHER} sees no device 'ABC'" in cli.once(TINY_CNN, "--device", f"{OTHER}/ABC").error
    assert f"{OTHER} sees no device." in cli.once(TINY_CNN, "--device", OTHER).error


def test_one_stuck_device_holds_up_no_other(cli, rig, phone, flags):
    counts = ("--rounds", 12, "--runs", 200, "--warmup", 1, "--device-wait", 0)
    process = cli.start("run", TINY_CNN, "--device", "all", *flags, *counts, "--json", "--out", "out")
    cli.await_rounds("out", 1)
    phone.relay.frozen = True
    journal = cli.folder / "out/journal.jsonl"
    wait_until(lambda: journal.read_text().count('{"round": {"cell": 1') == 12, 30)
    assert process.poll() is None
    phone.relay.pull()
    assert cli.finish(process).statuses == ["failed", "ok"]
