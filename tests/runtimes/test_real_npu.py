"""LiteRT's NPU path with Intel's real plug-ins, which compute on the CPU here. Only the NPU's memory is a stand-in."""

import harness
from harness.measure.outcomes import Outcomes
from tests.made_up import faulty
from tests.support import TINY_CNN, codes, shared

HIT = "initialized from cached model"


def test_a_whole_model_is_counted_in_its_own_nodes(cli, npu):
    # glibc then fills new memory with a pattern, so a layout that is left uninitialised fails.
    cli.env["MALLOC_PERTURB_"] = "1"
    (cell,) = cli.once(TINY_CNN, "--delegate", f"{npu}:cache", "--profile").cells
    assert cell["status"] == "ok", cell["message"]
    assert (cell["placement"]["delegated"], cell["placement"]["nodes"]) == (6, 6)
    assert cell["output_check"]["result"] == "match"
    assert [op["ran_on"] for op in cell["profile"]["ops"]] == ["npu"]
    assert cell["cold_startup"]["delegate_ns"] > 0
    assert not codes(cell) & {"cache_unused", "npu_files_missing"}


def test_a_partly_delegated_model_is_timed_and_its_leftover_named(cli, npu):
    model = shared("models/support_coco_ssd_mobilenet_v1_1.0_quant_2018_06_29.tflite")
    (cell,) = cli.once(model, "--delegate", npu, "--profile", "--no-check").cells
    assert cell["status"] == "ok", cell["message"]
    assert (cell["placement"]["delegated"], cell["placement"]["nodes"]) == (63, 64)
    assert cell["placement"]["left_on_cpu"] == {"TFLite_Detection_PostProcess": 1}
    on_cpu = [(op["op"], op["index"]) for op in cell["profile"]["ops"] if op["ran_on"] == "cpu"]
    assert on_cpu == [("TFLite_Detection_PostProcess", 63)]


def test_a_compiler_that_gives_up_has_refused_and_one_that_lacks_the_ops_has_not(cli, npu):
    # It then compiles for an NPU, and there is none.
    for_an_npu = npu.replace(":intel_openvino.graph.0.graph_backend=0", "")
    refused = cli("locate", TINY_CNN, "--delegate", for_an_npu, "--json").json
    (search,) = refused["searches"]
    assert (search["symptom"], search["narrowed_to"], refused["findings"]) == ("refusal", [0, 5], [])
    assert "IntelOpenVINO compiler plugin" in search["message"]
    only_neg = cli.write("m.tflite", faulty.chain(3, with_abs=()))
    (search,) = cli("locate", only_neg, "--delegate", npu, "--json").json["searches"]
    assert (search["result"], "took none" in search["message"]) == ("not_run", True)


def test_an_option_without_its_vendor_is_refused(cli, npu):
    assert "VENDOR.KEY=VALUE" in cli.once(TINY_CNN, "--delegate", f"{npu}:fast=1").error


def test_the_untimed_passes_leave_the_cache_warm_for_the_first_round(in_process, npu, monkeypatch):
    logs, note = [], Outcomes.note
    monkeypatch.setattr(Outcomes, "note", lambda *given: logs.append(given[-1].log) or note(*given))
    result = harness.run(TINY_CNN, delegate=f"{npu}:cache", profile=True, rounds=1, runs=1, warmup=0)
    assert result.exit_status == 0
    assert HIT not in logs[0]
    assert HIT in logs[-1]


def test_the_check_and_locate_name_a_convolution_that_the_plug_in_gets_wrong(cli, npu):
    # Without VNNI, the sums of 8-bit products saturate in 16 bits. OpenVINO and its oneDNN each look at the processor,
    # and if only one of them is held to AVX2, some processors compile no depthwise convolution.
    without_vnni = f"{npu}:env.ONEDNN_MAX_CPU_ISA=AVX2:env.OV_CPU_MAX_ISA=AVX2"
    flags = (shared("models/tiny_kws_ref_model.tflite"), "--delegate", without_vnni)
    (cell,) = cli.once(*flags).cells
    assert (cell["status"], cell["output_check"]["wrong_nodes"][0]) == ("mismatch", 2)
    findings = cli("locate", *flags, "--json").json["findings"]
    assert {finding["op"] for finding in findings} == {"CONV_2D"}
    assert {node for finding in findings for node in finding["nodes"]} <= set(cell["output_check"]["wrong_nodes"])
