"""Why is it slower? Ops traced to layers, versions aligned, and causes."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.analysis.run_analysis import analyse
from harness.model.inspection import inspect_model
from harness.model.layer_changes import align_layers
from harness.model.layers import list_layers, unnamed
from harness.model.reader import read_model
from harness.model.subsequence import common_places
from harness.results.records.outcomes import Placement
from harness.results.records.profiles import Layer, OpTime, Profile
from harness.runner.op_tracing import trace_ops
from tests.made_up import toy_models
from tests.made_up.planted_layers import SIDE, branches, heaviest, planted
from tests.made_up.runs import cell, made_up
from tests.support import TINY_CNN, litert_library, shared

PROFILED = ("--delegate", "xnnpack", "--profile", "--no-check", "--unrelated")


@pytest.mark.parametrize("runtime", ["litert", "classic"])
def test_a_planted_heavy_layer_is_found_wherever_it_is(cli, native_runtime, runtime):
    models = [planted(heavy, on_cpu) for heavy in (0, 2, 3, 5) for on_cpu in (None, 0, 1)]
    paths = [cli.write(f"{at}.tflite", content) for at, (content, _) in enumerate(models)]
    cells = cli.once(*paths, *PROFILED, "--runtime", native_runtime if runtime == "classic" else litert_library()).cells
    assert [heaviest(measured)["nodes"] for measured in cells] == [[node] for _, node in models]
    assert heaviest(cells[0])["output_shape"] == [1, SIDE, SIDE, 16]
    assert heaviest(cells[0])["macs"] == SIDE**2 * 16**2 * 81


def test_the_work_of_public_models_is_traced_to_the_last_multiplication(cli):
    litert_library()
    names = ("coral_movenet_single_pose_lightning_ptq", "support_deeplabv3", "tiny_kws_ref_model_float32")
    names += ("support_coco_ssd_mobilenet_v1_1.0_quant_2018_06_29", "tiny_pretrainedResnet", "tiny_ad01_int8")
    paths = [shared(f"models/{name}.tflite") for name in names]
    for path, measured in zip(paths, cli.once(*paths, *PROFILED).cells, strict=True):
        ops, model = measured["profile"]["ops"], inspect_model(path)
        assert sum(op["macs"] or 0 for op in ops) == model.signatures[0].multiply_accumulates, path
        nodes = [node for op in ops for node in op["nodes"] or ()]
        assert len(nodes) == len(set(nodes))
        assert all(op["name"] == model.nodes[op["nodes"][0]].name for op in ops if op["nodes"])


def traced(tmp_path, content, names, **changes):
    (path := tmp_path / "m.tflite").write_bytes(content)
    model = read_model(path)
    ops = [replace(OpTime(0, 0, at, name, "xnnpack", 1), **changes.get(f"op{at}", {})) for at, name in enumerate(names)]
    return [op.nodes for op in trace_ops(model, list_layers(model, [0]), ops)]


def test_what_cannot_be_traced_surely_is_not_guessed(tmp_path):
    content, _ = branches([3, 1, 3])
    convolution, dense, add = "Convolution (NHWC, F32) IGEMM", "Fully Connected (NC, F32) GEMM", "Add (ND)"
    assert traced(tmp_path, content, [convolution, dense, convolution, add]) == [(0,), (1,), (2,), (3,)]
    assert traced(tmp_path, content, [convolution, convolution, add]) == [None, None, (3,)]
    assert traced(tmp_path, content, [dense, convolution, convolution, add]) == [None, None, None, (3,)]
    # Either of two delegates may have taken either branch.
    assert traced(tmp_path, content, [convolution] * 3 + [add], op0={"ran_on": "gpu"}) == [None, None, None, (3,)]


def test_a_fused_activation_is_among_its_ops_nodes(tmp_path):
    assert traced(tmp_path, toy_models.unary("TANH", "RELU", "ABS"), ["TanH (NC)", "Abs (NC)"]) == [(0, 1), (2,)]
    assert traced(tmp_path, toy_models.unary("TANH", "RELU", "ABS"), ["tanh 0 -> relu 1 -> abs 2"]) == [(0, 1, 2)]


def test_the_files_shapes_are_not_given_for_a_resized_model(cli):
    litert_library()
    (measured,) = cli.once(TINY_CNN, *PROFILED, "--shape", "2,96,96,3").cells
    assert (heaviest(measured)["macs"], heaviest(measured)["output_shape"]) == (None, None)


def layers(kernels, names=None):
    return tuple(
        Layer(0, "main", at, "CONV_2D", name, "float32", (1, 8, 8, 4), (4, kernel, kernel, 4), "float32", kernel**2)
        for at, (kernel, name) in enumerate(
            zip(kernels, names or [unnamed("CONV_2D", at) for at in range(99)], strict=False)
        )
    )


def changes(old, new):
    return [
        (pair.old and pair.old.node, pair.new and pair.new.node, pair.change)
        for pair in align_layers(old, new)
        if pair.change
    ]


@given(st.lists(st.sampled_from([1, 3, 5]), min_size=1, max_size=30), st.data(), st.booleans())
def test_one_changed_added_or_removed_layer_is_the_only_change(kernels, data, numbered):
    at = data.draw(st.integers(0, len(kernels) - 1))
    names = [f"conv2d_{number}" for number in range(99)] if numbered else None
    old, longer = layers(kernels, names), layers([*kernels[:at], 7, *kernels[at:]], names)
    grown = layers([*kernels[:at], 7, *kernels[at + 1 :]], names)
    assert changes(old, grown) == [(at, at, f"went from {kernels[at]}x{kernels[at]} to 7x7")]
    assert changes(old, longer) == [(None, at, "was added")]
    assert changes(longer, old) == [(at, None, "was removed")]


def test_names_tell_which_of_two_equal_layers_went():
    assert changes(layers([3, 3, 3], "abc"), layers([3, 3], "bc")) == [(0, None, "was removed")]


def profiled(op_layers, times_ns, model=0, on_cpu=(), slowed=1, **placement):
    ops = tuple(
        OpTime(0, None if at in on_cpu else 0, at, "op", "xnnpack", round(ns * slowed), name=layer.name, nodes=(at,))
        for at, (layer, ns) in enumerate(zip(op_layers, times_ns, strict=True))
    )
    profile = Profile("c", 30, sum(op.mean_ns for op in ops), ops, layers=op_layers)
    outcome = {"profile": profile, "placement": Placement(len(ops), len(ops) - len(on_cpu), 1, {}, **placement)}
    return cell([sum(times_ns)] * 9, model=model, outcome=outcome)


def causes(*cells):
    return [
        (cause.name, cause.change, round(cause.share, 2)) for cause in analyse(made_up(*cells)).comparisons[0].causes
    ]


def test_a_profile_that_met_a_slow_moment_blames_no_other_layer():
    old = profiled(layers([3, 3, 3], "abc"), [1000, 1000, 1000])
    new = profiled(layers([3, 7, 3, 1], "abcd"), [1000, 4000, 1000, 1000], model=1, slowed=1.7)
    assert causes(old, new) == [("b", "went from 3x3 to 7x7", 0.75), ("d", "was added", 0.25)]


def test_a_layer_that_fell_off_the_delegate_is_a_cause_with_the_runtimes_reason():
    same = layers([3, 3], "ab")
    new = profiled(same, [1000, 5000], model=1, on_cpu=[1], reason="Dilation is not supported.")
    assert causes(profiled(same, [1000, 1000]), new) == [("b", "fell off the delegate (Dilation is not supported)", 1)]


def test_noise_is_no_cause_even_where_a_verdict_was_false():
    random, same = np.random.default_rng(0), layers([3] * 8)
    for _ in range(40):
        old, new = (1000 * random.lognormal(0, 0.07, 8) * factor for factor in (1, 1.1))
        assert causes(profiled(same, old), profiled(same, new, model=1)) == []


def test_a_real_change_is_explained_in_words_and_by_inspect_without_running(cli):
    litert_library()
    models = [
        cli.write(f"{name}.tflite", branches(kernels)[0]) for name, kernels in (("a", [3] * 5), ("b", [3, 3, 3, 9, 3]))
    ]
    result = cli("run", *models, "--delegate", "xnnpack", "--profile", "--rounds", 8, "--runs", 20, "--out", "out")
    assert "CONV_2D at node 3 went from 3x3 to 9x9: +" in " ".join(result.stdout.split())
    first = cli("report", "out", "--json").json["comparisons"][0]["causes"][0]
    assert first["new_ns"] > 4 * first["old_ns"]
    assert "CONV_2D at node 3  went from 3x3 to 9x9" in cli("inspect", *models).stdout
    assert [change["new"]["node"] for change in cli("inspect", *models, "--json").json["changes"]] == [3]
    assert "has the same layers" in cli("inspect", "a.tflite", "a.tflite").stdout
    assert "float32[16,9,9,16]" in cli("inspect", models[1], "--nodes").stdout
    ((name, graph),) = json.loads(
        cli("report", "out", "--format", "model-explorer", "--baseline", "b.tflite").stdout
    ).items()
    assert name == "serving_default"
    assert max(graph["results"], key=lambda node: graph["results"][node]["value"]) == "3"


def test_model_explorer_needs_a_profile(cli):
    cli.once(TINY_CNN, "--delegate", "builtin", "--out", "out")
    assert "--profile" in cli("report", "out", "--format", "model-explorer").error


@given(st.lists(st.integers(0, 3), max_size=30), st.lists(st.integers(0, 3), max_size=30))
def test_the_common_subsequence_is_as_long_as_the_plain_table_says(old, new):
    lengths = np.zeros((len(old) + 1, len(new) + 1), int)
    for row, column in np.ndindex(len(old), len(new)):
        diagonal = lengths[row, column] + (old[row] == new[column])
        lengths[row + 1, column + 1] = max(diagonal, lengths[row, column + 1], lengths[row + 1, column])
    places = common_places(old, new)
    assert len(places) == lengths[-1, -1]
    assert all(old[first] == new[second] for first, second in places)
    assert all(list(side) == sorted(set(side)) for side in zip(*places, strict=True))
