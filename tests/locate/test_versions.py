import shlex

import numpy as np
import pytest

from tests.made_up import faulty
from tests.support import TINY_CNN, shared

SAMPLES = list(np.random.default_rng(0).normal(size=(12, 16, 8)).astype(np.float32))


@pytest.fixture
def pair(cli):
    np.save(cli.folder / "samples.npy", np.stack(SAMPLES))

    def write(**options):
        cli.write("float.tflite", faulty.dense(SAMPLES))
        cli.write("int8.tflite", faulty.dense(SAMPLES, quantised=True, **options))
        return "float.tflite", "int8.tflite", "--input", "samples.npy"

    return write


def test_a_sound_quantisation_has_no_finding(cli, pair):
    result = cli("locate", *pair(), "--json")
    (search,) = result.json["searches"]
    assert (result.status, result.json["findings"], search["result"]) == (0, [], "right")
    assert [layer["op"] for layer in search["layers"]] == ["input", *["FULLY_CONNECTED"] * 4]
    # A step is 1/127 of about 4 deviations, and rounding errs by 0.29 of that.
    assert all(0.005 < layer["of_tensor"] < 0.015 for layer in search["layers"])


@pytest.mark.parametrize(
    ("fault", "kind", "in_float"),
    [
        ({"narrowed": 6}, "clipped", [1, 2]),
        ({"narrowed": 0.01}, "coarse_step", [1, 2]),
        ({"coarse": True}, "weights", [1]),
    ],
)
def test_the_layer_that_adds_the_error_is_blamed_and_not_those_that_inherit_it(cli, pair, fault, kind, in_float):
    result = cli("locate", *pair(**fault), "--json")
    (finding,), (search,) = result.json["findings"], result.json["searches"]
    assert (result.status, finding["nodes"], finding["cause"], finding["loss"]["kind"]) == (
        1,
        [1],
        "quantisation",
        kind,
    )
    assert (search["float_nodes"], bool(finding["remedy"])) == (in_float, True)
    assert search["output_error_with_remedy"] < 0.03 < 0.2 < search["output_error"]


@pytest.mark.parametrize(
    ("name", "nodes", "op", "kind"),
    [
        ("boxes_and_scores", [21, 22], "CONCATENATION", "shared_scale"),
        ("outlier_activation", [9], "CONV_2D", "outlier_channel"),
    ],
)
def test_the_shared_cases(cli, name, nodes, op, kind):
    def locate(stem):
        models = (shared(f"cases/layers/{stem}_{side}.tflite") for side in ("f32", "int8"))
        return cli("locate", *models, "--input", shared(f"cases/layers/{name}_input.npy"), "--json")

    (finding,) = locate(name).json["findings"]
    assert (finding["nodes"], finding["op"], finding["loss"]["kind"], bool(finding["remedy"])) == (
        nodes,
        op,
        kind,
        True,
    )
    control = locate(f"{name}_control")
    assert (control.status, control.json["findings"]) == (0, [])


def test_graphs_that_cannot_be_aligned_are_said_to_be_so(cli, pair):
    arguments = pair(seed=1)
    retrained = cli("locate", *arguments)
    cli.write("int8.tflite", faulty.chain(4, (), shape=SAMPLES[0].shape))
    for result, words in (
        (retrained, "other weights"),
        (cli("locate", *arguments), "only 0 of the 4"),
        (cli("locate", "float.tflite", TINY_CNN), "inputs differ"),
    ):
        text = " ".join(result.stdout.split())
        assert (result.status, "cannot be aligned" in text, words in text) == (3, True, True)


def test_a_model_that_lacks_the_last_layer_is_not_called_right(cli, pair):
    arguments = pair()
    cli.write("int8.tflite", faulty.dense(SAMPLES, quantised=True, layers=3))
    result = cli("locate", *arguments, "--json")
    assert (result.status, "outputs come from different layers" in result.json["searches"][0]["message"]) == (3, True)


def test_made_up_inputs_neither_blame_a_calibration_nor_clear_it(cli):
    small = [0.05 * sample for sample in SAMPLES]
    models = (cli.write(f"{quantised}.tflite", faulty.dense(small, quantised)) for quantised in (False, True))
    result = cli("locate", *models, "--json")
    assert (result.status, result.json["findings"], result.json["searches"][0]["result"]) == (0, [], "inconclusive")


def test_a_run_whose_versions_differ_prints_the_command_that_finds_the_layer(cli, pair):
    cli.env["COLUMNS"] = "2000"
    printed = cli("run", *pair(narrowed=6), "--delegate", "xnnpack", "--rounds", 1, "--runs", 1).stdout
    command = shlex.split(printed.partition("To find the layer: tflite-harness ")[2].splitlines()[0])
    assert cli(*command, "--json").json["findings"][0]["nodes"] == [1]
