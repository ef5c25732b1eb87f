import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays

from harness.model.graph import Quantisation
from harness.model.reader import read_model
from harness.model.writer import ModelWriter
from harness.outputs.comparison import Comparison, combine
from harness.outputs.fixed_tolerances import by_fixed_tolerances
from harness.outputs.rounding import Noise, beyond_noise, has_a_jumping_channel, sample_excesses, scales_of
from harness.outputs.rules import Rules, parse_tolerance
from harness.outputs.tensor_rules import TensorRules
from harness.outputs.traits import Traits, output_step, output_traits
from harness.outputs.verdicts import plain_verdict
from tests.made_up import toy_models
from tests.made_up.versions import ids, version
from tests.support import TINY_CNN, shared

ANSWERS = list(np.random.default_rng(0).uniform(0, 1, (6, 1, 50)))
FLOAT = Rules("y", Traits())
HALF = Rules("y", Traits(half_precision=True))
QUANTISED = Rules("y", Traits(quantised=True), step=1 / 256)
JUMPY = Rules("y", Traits(behind="ARG_MAX"))


def shifted(by, answers=ANSWERS):
    return [answer + by for answer in answers]


def compare_output(rules, reference, candidate):
    comparison = Comparison(replace(rules, between_versions=True), reference, candidate)
    return comparison.difference(by_fixed_tolerances(comparison))


def unexplained(rules, reference, candidate, moved):
    """`moved` is what the reference gives with the delegate's rounding added to it."""
    noise, scales = Noise(), scales_of(reference)
    for plain, other in zip(reference, moved, strict=True):
        noise.add(rules, scales, plain, other)
    return beyond_noise(Comparison(rules, reference, candidate), noise, scales)


@pytest.mark.parametrize(
    ("rules", "candidate", "expected"),
    [
        (FLOAT, shifted(1e-5), "match"),
        (HALF, shifted(1e-2), "match"),
        (QUANTISED, shifted(1 / 256), "match"),
        (QUANTISED, shifted(2 / 256), "in doubt"),
        (QUANTISED, ANSWERS[::-1], "mismatch"),
        (FLOAT, shifted(1e-2), "in doubt"),
        (JUMPY, shifted(0.5), "in doubt"),
        (HALF, shifted(0.1), "mismatch"),
        (QUANTISED, shifted(np.nan), "mismatch"),
        (JUMPY, [ANSWERS[0]] * 6, "mismatch"),
        (FLOAT, [answer[:, 1:] for answer in ANSWERS], "mismatch"),
        (Rules("y", Traits(), exact=True), shifted(1), "mismatch"),
        (Rules("y", Traits(quantised=True), tolerance=parse_tolerance("1e-3")), shifted(1e-2), "mismatch"),
        (Rules("y", Traits(random=True)), ANSWERS[::-1], "inconclusive"),
    ],
)
def test_what_the_outputs_alone_decide(rules, candidate, expected):
    comparison = Comparison(rules, ANSWERS, candidate)
    assert (plain_verdict(comparison, sample_excesses(comparison)) or ["in doubt"])[0] == expected


@pytest.mark.parametrize(
    ("rules", "candidate", "expected"),
    [
        (FLOAT, shifted(1e-5), "match"),
        (FLOAT, shifted(1e-2), "mismatch"),
        (HALF, shifted(1e-2), "match"),
        (QUANTISED, shifted(4 / 256), "match"),
        (QUANTISED, shifted(0.15), "inconclusive"),
        (QUANTISED, ANSWERS[::-1], "mismatch"),
        (QUANTISED, [ANSWERS[0]] * 6, "mismatch"),
        (JUMPY, shifted(0.5), "inconclusive"),
        (JUMPY, [ANSWERS[0]] * 6, "mismatch"),
        (JUMPY, [answer * 0 for answer in ANSWERS], "mismatch"),
        (JUMPY, shifted(np.inf), "mismatch"),
        (FLOAT, [answer[:, 1:] for answer in ANSWERS], "mismatch"),
        (Rules("y", Traits(), tolerance=parse_tolerance("2%")), shifted(1e-2), "match"),
        (Rules("y", Traits(quantised=True), tolerance=parse_tolerance("1e-3")), shifted(1e-2), "mismatch"),
        (Rules("y", Traits(random=True)), ANSWERS[::-1], "inconclusive"),
    ],
)
def test_verdicts_by_fixed_tolerances(rules, candidate, expected):
    assert compare_output(rules, ANSWERS, candidate).result == expected


def test_a_stale_answer_within_tolerance_is_never_a_match():
    alike = [0.5 + answer / 100 for answer in ANSWERS]
    assert compare_output(QUANTISED, alike, [alike[0]] * 6).result == "inconclusive"
    assert compare_output(FLOAT, [ANSWERS[0]] * 6, [ANSWERS[0]] * 6).result == "inconclusive"


@pytest.mark.parametrize("rules", [HALF, QUANTISED])
def test_an_offset_in_the_output_hides_no_gross_error(rules):
    raised = shifted(2)
    for candidate in (raised[-1:] + raised[:-1], [0.55 * answer for answer in raised]):
        assert compare_output(rules, raised, candidate).result == "mismatch"


def test_the_figures():
    difference = compare_output(FLOAT, [np.array([[3.0, 4], [1, 0]])], [np.array([[4.0, 3], [1, 0]])])
    assert (difference.max_abs_error, difference.max_rel_error, difference.top1_agreement) == (1, 0.25, 0.5)
    assert difference.cosine_similarity == pytest.approx(25 / 26)


def test_a_constant_output_does_not_hold_back_a_match():
    count = compare_output(FLOAT, [np.array([10.0])] * 6, [np.array([10.0])] * 6)
    assert combine([count], "builtin").result == "inconclusive"
    assert combine([count, compare_output(FLOAT, ANSWERS, ANSWERS)], "builtin").result == "match"


@given(arrays(np.float64, (3, 4)), arrays(np.float64, (3, 4)))
def test_any_values_give_finite_figures_and_equal_ones_never_mismatch(reference, candidate):
    assert compare_output(FLOAT, list(reference), list(reference)).result != "mismatch"
    figures = vars(compare_output(QUANTISED, list(reference), list(candidate))).values()
    assert all(np.isfinite(figure) for figure in figures if isinstance(figure, float))


@pytest.mark.parametrize(
    ("name", "quantised", "behind"),
    [
        ("tiny_vww_96_float", False, None),
        ("tiny_kws_ref_model_float32", True, None),
        ("support_coco_ssd_mobilenet_v1_1.0_quant_2018_06_29", True, "TFLite_Detection_PostProcess"),
    ],
)
def test_traits_come_from_the_graph(name, quantised, behind):
    model = read_model(shared(f"models/{name}.tflite"))
    traits = output_traits(model, model.signatures[0], model.signatures[0].outputs[0])
    assert (traits.quantised, traits.behind) == (quantised, behind)


def test_saved_outputs_are_what_expect_takes(cli):
    cli.once(TINY_CNN, "--delegate", "builtin", "--save-outputs", "--out", "golden")
    golden = cli.folder / "golden" / "outputs" / "cell-0.npz"
    assert np.load(golden)["scores"].sum() == pytest.approx(1)
    (cell,) = cli.once(TINY_CNN, "--delegate", "xnnpack", "--expect", golden).cells
    assert (cell["output_check"]["result"], cell["output_check"]["against"]) == ("match", "--expect")
    other = cli.once(TINY_CNN, "--delegate", "xnnpack", "--expect", golden, "--range", "image=0,9")
    assert (other.status, other.statuses) == (3, ["mismatch"])
    assert "Did you mean 'scores'" in cli.once(TINY_CNN, "--expect", f"score={golden}").error


def test_a_folder_of_inputs_gives_a_folder_of_outputs(cli):
    for number in range(3):
        cli.write(f"inputs/{number}.csv", f"{number},1")
    arguments = (
        cli.write("m.tflite", toy_models.unary("NEG", shape=(2,))),
        "--delegate",
        "builtin",
        "--input",
        "inputs",
    )
    cli.once(*arguments, "--save-outputs", "--out", "out")
    saved = cli.folder / "out" / "outputs" / "cell-0"
    assert [np.load(saved / f"{number}.npz")["y"][0] for number in range(3)] == [0, -1, -2]
    assert cli.once(*arguments, "--expect", saved).cells[0]["output_check"]["result"] == "match"
    assert "one file of outputs for each" in cli.once(*arguments, "--expect", saved / "0.npz").error


def test_the_check_can_be_turned_off(cli):
    assert cli.once(TINY_CNN, "--delegate", "xnnpack", "--no-check").cells[0]["output_check"] is None


def test_outputs_that_expect_leaves_out_are_still_checked(cli, plugin):
    np.save(cli.folder / "x.npy", np.arange(1, 17, dtype=np.float32))
    np.save(cli.folder / "sign.npy", np.ones(16, np.float32))
    arguments = ("--delegate", f"external:path={plugin}:mode=wrong", "--input", "x.npy", "--expect", "sign=sign.npy")
    (cell,) = cli.once(cli.write("m.tflite", toy_models.negations()), *arguments).cells
    assert [output["result"] for output in cell["output_check"]["outputs"]] == ["match", "mismatch"]


def test_a_reference_of_nan_proves_nothing(cli, plugin):
    np.save(cli.folder / "nan.npy", np.full((1, 16), np.nan, np.float32))
    model = cli.write("m.tflite", toy_models.unary("ABS", "NEG"))
    (cell,) = cli.once(model, "--delegate", f"external:path={plugin}:mode=flip", "--expect", "nan.npy").cells
    assert cell["output_check"]["result"] == "inconclusive"
    assert "proves nothing" in cell["output_check"]["message"]


@pytest.mark.parametrize("rules", [FLOAT, HALF, QUANTISED])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_small_channel_is_judged_on_its_own_scale_along_any_axis(rules, axis):
    generator = np.random.default_rng(1)
    reference = [
        np.moveaxis(boxes, 1, axis) for boxes in generator.uniform(0, 1, (6, 100, 5)) * [640, 640, 640, 640, 1]
    ]
    halved = [np.moveaxis(np.moveaxis(boxes, axis, 1) * [1, 1, 1, 1, 0.5], 1, axis) for boxes in reference]
    steady = [boxes * generator.uniform(0.999, 1.001, boxes.shape) for boxes in reference]
    place = re.search(r"at \[(\d+),(\d+)\]", unexplained(rules, reference, halved, steady))
    assert place[axis + 1] == "4"
    assert unexplained(rules, reference, halved, halved) is None


def test_wrong_labels_are_a_mismatch_unless_the_reference_is_as_unstable():
    rules = Rules("y", Traits(quantised=True, behind="ARG_MAX"), exact=True)
    labels = list(np.random.default_rng(2).integers(0, 10, (6, 50)).astype(float))
    wrong = [(label + 1) % 10 for label in labels]
    assert "100% of the time" in unexplained(rules, labels, wrong, labels)
    assert unexplained(rules, labels, wrong, labels[::-1]) is None


def test_one_wrong_channel_behind_a_discontinuous_op_shows_and_a_few_jumps_do_not():
    points = list(np.random.default_rng(3).uniform(0.2, 1, (6, 17, 3)))
    halved = [sample * [1, 0.5, 1] for sample in points]
    jumped = [np.where(np.arange(17)[:, None] == place, 0, sample) for place, sample in enumerate(points)]
    assert [has_a_jumping_channel(Comparison(JUMPY, points, got)) for got in (halved, jumped)] == [True, False]


def test_whoever_gave_real_inputs_gets_their_agreement_and_no_advice_to_give_them():
    real = replace(QUANTISED, real_inputs=True, own_samples=4)
    candidate = [*shifted(0.15)[:3], np.roll(ANSWERS[3], 1) * 0.01 + 0.5, *shifted(0.15)[4:]]
    assert "--input" in compare_output(QUANTISED, ANSWERS, shifted(0.15)).message
    difference = compare_output(real, ANSWERS, candidate)
    assert difference.message.endswith("Top-1 agreement on your 4 samples: 75.0%.")
    assert "--input" not in difference.message


@pytest.mark.parametrize("others", [(), ("--runtime", "litert")], ids=["from this machine", "from the run"])
def test_a_second_reference_finds_that_the_first_is_the_wrong_one(cli, native_runtime, others):
    model = shared("cases/int4_weights.tflite")
    builtin, xnnpack = cli.once(model, "--delegate", "builtin,xnnpack", "--runtime", native_runtime, *others).cells[:2]
    assert builtin["status"] == "mismatch"
    assert xnnpack["output_check"]["result"] == "match"
    assert xnnpack["output_check"]["against"].startswith("builtin of litert")
    assert "reference_wrong" in {warning["code"] for warning in xnnpack["warnings"]}


@pytest.mark.parametrize(("ops", "step"), [((), 0.25), (("RELU", "RELU6"), 0.25), (("SQUARE",), 0)])
def test_a_float_output_has_the_step_of_the_integers_that_were_only_moved_into_it(tmp_path, ops, step):
    model = ModelWriter()
    graph = model.graph()
    y = graph.op("QUANTIZE", [graph.input("x", [1, 4])], graph.tensor([1, 4], "int8", Quantisation((0.25,), (0,))))
    for op in ("DEQUANTIZE", *ops):
        y = graph.op(op, [y], graph.tensor([1, 4]))
    graph.output("y", y)
    (path := tmp_path / "m.tflite").write_bytes(model.to_bytes())
    read = read_model(path)
    assert output_step(read, read.signatures[0], read.signatures[0].outputs[0]) == step


def test_a_move_of_less_than_a_step_is_allowed_for_in_a_score_that_is_nearly_always_0():
    scores = np.zeros((6, 1, 400))
    scores[:, 0, :50] = np.random.default_rng(0).integers(0, 256, (6, 50)) / 256
    got = scores.copy()
    got[0, 0, 99] = 3 / 256
    assert unexplained(QUANTISED, list(scores), list(got), list(scores)) is None
    assert "at [0,99]" in unexplained(replace(QUANTISED, step=0), list(scores), list(got), list(scores))


def test_whole_numbers_inside_a_model_are_allowed_no_error(cli):
    model = read_model(cli.write("m.tflite", version(y=ids(50_000))))
    rules = TensorRules(model, model.signatures[0], half=False)
    product, _, total = (operator.outputs[0] for operator in model.subgraphs[0].operators)
    for of in (rules.of_a_node_alone, rules.of_a_tensor):
        assert (of(product).allowed_error(90_000), of(total).allowed_error(90_000)) == (90, 0)
