"""An NPU's performance mode. Qualcomm's real compiler plug-in reads its options here, and then finds no NPU."""

import json
import re
import shutil

import pytest

import harness
from harness.runner.connection import Connection
from harness.runtimes.npu_modes import choose_mode, vendor_options
from tests import stand_ins
from tests.made_up.runs import cell, made_up
from tests.support import TINY_CNN, codes, litert_library


def folder_of(tmp_path, *vendors):
    for vendor in vendors:
        (tmp_path / f"libLiteRtDispatch_{vendor}.so").touch()
    return {"libs": str(tmp_path)}


@pytest.mark.parametrize(
    ("vendor", "key", "fastest", "sustained"),
    [
        ("Qualcomm", "qualcomm.htp_performance_mode", "2", "1"),
        ("MediaTek", "mediatek.performance_mode", "3", "2"),
        ("GoogleTensor", "google_tensor.performance_mode", "5", "4"),
    ],
)
def test_each_vendor_gets_its_own_value(tmp_path, vendor, key, fastest, sustained):
    options = folder_of(tmp_path, vendor)

    def sent(is_sustained=False, **more):
        return vendor_options(options, choose_mode(options | more, is_sustained))

    assert (sent()[key], sent(True)[key], sent(True, mode="fastest")[key]) == (fastest, sustained, fastest)
    assert all(name.startswith(key.partition(".")[0]) for name in sent())
    assert sent(mode="default") == sent(**{key: "0"}) == {}
    assert choose_mode(options | {key: "0"}, False) == f"{key}=0"


def test_no_mode_is_claimed_for_a_vendor_that_has_none(cli, npu):
    (measured,) = cli.once(TINY_CNN, "--delegate", f"{npu}:mode=fastest").cells
    assert (measured["status"], measured["npu_mode"], "npu_mode_ignored" in codes(measured)) == ("ok", None, True)


def test_qualcomms_plug_in_is_told_the_mode_that_is_recorded(cli, in_process, monkeypatch):
    (plug_in,) = litert_library().parent.glob("vendors/qualcomm/compiler/*.so")
    # It links Qualcomm's own libraries, and prints its options before it needs anything from them.
    empty = stand_ins.build(cli.folder / "npu/libQnnHtp.so", "companion.c")
    for name in ("Ir", "Lpai", "Saver", "System"):
        shutil.copy(empty, empty.with_name(f"libQnn{name}.so"))
    empty.with_name(plug_in.name).symlink_to(plug_in)
    logs, final_log = [], Connection.final_log
    monkeypatch.setattr(Connection, "final_log", lambda connection: logs.append(final_log(connection)) or logs[-1])

    def modes(option="", **keywords):
        result = harness.run(TINY_CNN, delegate=f"npu:libs=npu{option}", rounds=1, no_check=True, **keywords)
        (recorded,) = json.loads(result.report("json"))["cells"]
        return recorded["npu_mode"], re.search(r"HtpPerformanceMode *: *(\w+)", logs.pop())[1]

    assert modes() == ("fastest", "Burst")
    assert modes(sustain="1s") == modes(":mode=sustained") == ("sustained", "SustainedHighPerformance")
    # It prints them only if it is given any.
    assert modes(":mode=default:qualcomm.vtcm_size=0") == ("default", "Default")
    assert modes(":qualcomm.htp_performance_mode=4") == ("qualcomm.htp_performance_mode=4", "PowerSaver")


@pytest.mark.parametrize(("old", "named"), [(None, {}), ("sustained", {"mode": "sustained"})])
def test_runs_in_other_modes_are_compared_and_the_report_says_so(tmp_path, old, named):
    for name, mode, options in (("old", old, named), ("new", "fastest", {})):
        made_up(cell([1000] * 8, delegate="npu", options=options, npu_mode=mode), folder=tmp_path / name, label=name)
    difference = f"NPU mode: {old or 'default'}, then fastest"
    compared = harness.compare(tmp_path / "old", tmp_path / "new", fail_if_slower="50%")
    assert compared.exit_status == 0
    for result in (compared, harness.load(tmp_path / "old", tmp_path / "new")):
        assert difference in " ".join(result.report("table").split())
