"""Is it still right? Agreement between versions, accuracy on labels, and their gates."""

import json
from xml.etree import ElementTree

import jsonschema
import numpy as np
import pytest
from PIL import Image

import harness
from harness.inputs.feeding.pairing import pair_tensors
from harness.progress import Progress
from harness.stats.shares import drop_interval, share_interval
from tests.made_up import toy_models
from tests.made_up.classifiers import CLASSES, NAMES, picker, samples, write_samples
from tests.support import ONE_ROUND, codes, shared, strict_schema

BUILTIN = ("--delegate", "builtin")
LABELLED = ("--input", "set", "--labels", "labels.txt")
SWAPPED = [1, 0, *range(2, CLASSES)]


@pytest.fixture
def labelled(cli):
    cli.write("labels.txt", "\n".join(map(str, write_samples(cli))))
    for name, content in {
        "old": picker(),
        "int8": picker(scale=1 / 255),
        "clipped": picker(scale=1e-5),
        "swapped": picker(SWAPPED),
    }.items():
        cli.write(f"{name}.tflite", content)
    return cli


def flowing(text):
    return " ".join(text.split())


def agreements(result):
    return [comparison["agreement"] for comparison in result.json["comparisons"] if comparison["kind"] == "model"]


@pytest.mark.parametrize("kind", ["npy", "png"])
def test_mnist_gives_the_accuracies_of_a_plain_interpreter_loop(cli, kind):
    interpreter = pytest.importorskip("ai_edge_litert.interpreter")
    digits = np.load(shared("cases/digits.npz"))
    pixels, labels = digits["pixels"], digits["labels"]
    for at, (picture, label) in enumerate(zip(pixels, labels, strict=True)):
        path = cli.write(f"digits/{label}/{at}.{kind}", "")
        Image.fromarray(picture).save(path) if kind == "png" else np.save(path, (picture / 255).astype(np.float32))
    models = [shared(f"cases/mnist_{name}.tflite") for name in ("f32", "int8", "int8_badcal")]

    def scores(model):
        loop = interpreter.Interpreter(str(model))
        loop.allocate_tensors()
        (into,), (out,) = loop.get_input_details(), loop.get_output_details()
        scale, zero_point = into["quantization"]
        for picture in pixels / 255:
            values = np.clip(np.round(picture / scale) + zero_point, -128, 127) if scale else picture
            loop.set_tensor(into["index"], values.reshape(into["shape"]).astype(into["dtype"]))
            loop.invoke()
            yield loop.get_tensor(out["index"])[0].astype(float)

    expected = [np.argsort(-np.array(list(scores(model))), kind="stable") for model in models]
    normalise = ["--normalize", "0..1"] if kind == "png" else []
    result = cli.once(*models, "--delegate", "xnnpack", "--input", "digits", "--labels", "folders", *normalise)
    assert [cell["accuracy"]["top1"] for cell in result.cells] == [0.964, 0.956, 0.1]
    for cell, ranks in zip(result.cells, expected, strict=True):
        assert cell["accuracy"]["top1"] == np.mean(ranks[:, 0] == labels)
        assert cell["accuracy"]["top5"] == np.mean((ranks[:, :5] == labels[:, None]).any(axis=1))
    assert [agreement["result"] for agreement in agreements(result)] == ["agree", "differ"]
    assert [agreement["top1"] for agreement in agreements(result)] == [
        np.mean(ranked[:, 0] == expected[0][:, 0]) for ranked in expected[1:]
    ]


def test_three_versions_on_two_delegates_each_get_their_own_figures(labelled):
    models = ("old.tflite", "int8.tflite", "swapped.tflite")
    result = labelled.once(*models, *LABELLED, "--delegate", "builtin,xnnpack", "--profile", "--out", "out")
    jsonschema.validate(result.json, strict_schema())
    values, labels = samples()
    untouched = values.argmax(-1).ravel() > 1
    swapped_right = np.mean(values[:, 0, SWAPPED].argmax(-1) == labels)
    assert [cell["accuracy"]["top1"] for cell in result.cells] == [0.9] * 4 + [swapped_right] * 2
    assert result.cells[0]["accuracy"]["top5"] == 0.975
    assert [(agreement["result"], agreement["top1"]) for agreement in agreements(result)] == [("agree", 1)] * 2 + [
        ("differ", untouched.mean())
    ] * 2
    assert result.json["comparisons"][-1]["accuracy_drop"]["drop"] == pytest.approx(0.9 - swapped_right)
    assert result.status == 0
    for name in ("summary", "table", "markdown", "html"):
        text = flowing(labelled("report", "out", "--format", name).stdout)
        assert "Their answers agree: top-1 is the same for 100.0% of 160 inputs." in text
        assert (
            f"top-1 is the same for {untouched.mean():.1%} of 160 inputs." in text.partition("Do not ship swapped")[2]
        )


def test_made_up_inputs_show_a_float_model_right_or_wrong_and_a_quantised_one_neither(labelled):
    labelled.write("copy.tflite", picker(names=NAMES))
    models = [f"{name}.tflite" for name in ("old", "copy", "swapped", "int8", "clipped")]
    result = labelled.once(*models, *BUILTIN)
    assert [agreement["result"] for agreement in agreements(result)] == [
        "agree",
        "differ",
        "inconclusive",
        "inconclusive",
    ]
    # The int8 model can hold only 0 to 1, so both were given that.
    assert agreements(result)[2]["max_abs_error"] < 1e-6


def test_inputs_are_paired_by_name_and_models_that_do_not_correspond_say_so(cli):
    models = [toy_models.difference(("a", "b")), toy_models.difference(("b", "a")), picker()]
    result = cli.once(
        *(cli.write(f"{at}.tflite", content) for at, content in enumerate(models)), *BUILTIN, "--out", "out"
    )
    assert [agreement["result"] for agreement in agreements(result)] == ["agree", "not_compared"]
    assert "old version's, because their inputs differ in number or shape" in flowing(cli("report", "out").stdout)


def test_tensors_are_paired_by_name_then_by_shape_and_only_then_in_order():
    old = [("a", 1), ("b", 1), ("c", 2)]
    sure = pair_tensors(old, [("z", 2), ("y", 1), ("a", 1)])
    assert (sure.old_positions, sure.is_guess) == ([2, 1, 0], False)
    assert pair_tensors(old, [("x", 1), ("y", 1), ("z", 2)]).is_guess
    assert pair_tensors(old, [("a", 1), ("b", 2), ("c", 2)]) is None


def test_whole_numbers_that_mean_other_values_to_the_new_model_do_not_pass_for_a_difference(labelled):
    for at, value in enumerate(samples(30)[0]):
        np.save(labelled.write(f"whole/{at}.npy", ""), np.round(value * 7).astype(np.int8))
    labelled.write("wide.tflite", picker(scale=7 / 255))
    result = labelled.once("old.tflite", "wide.tflite", "--input", "whole", *BUILTIN)
    assert agreements(result)[0]["max_abs_error"] < 0.01
    assert "inputs_differ" in codes(result.cells[1])


@pytest.mark.parametrize(
    ("new", "gate", "expected"),
    [
        ("int8", ("--min-agreement", "98%"), "pass"),
        ("int8", ("--min-agreement", "99.9%"), "unclear"),
        ("clipped", ("--min-agreement", "98%"), "fail"),
        ("int8", ("--max-accuracy-drop", "2%"), "pass"),
        ("int8", ("--max-accuracy-drop", "0.1%"), "unclear"),
        ("swapped", ("--max-accuracy-drop", "2%"), "fail"),
        ("int8", ("--limit", "size=100B"), "fail"),
        ("int8", ("--limit", "size=1MB"), "pass"),
    ],
)
def test_gates_judge_alike_in_a_run_and_between_runs(labelled, in_process, new, gate, expected):
    options = {"input": "set", "labels": "labels.txt", "delegate": "builtin", "rounds": 1, "runs": 2}
    keyword = {gate[0][2:].replace("-", "_"): gate[1]}
    together = harness.run("old.tflite", f"{new}.tflite", **options, **keyword)
    old, alone = harness.run("old.tflite", **options), harness.run(f"{new}.tflite", **options)
    for result in (together, harness.compare(old, alone.directory, **keyword)):
        assert json.loads(result.report("json"))["gates"][-1]["result"] == expected
        assert result.exit_status == (expected == "fail")
        case = ElementTree.fromstring(result.report("junit")).find("testsuite[@name='gates']")[-1]
        assert case[0].tag == {"pass": "system-out", "unclear": "skipped", "fail": "failure"}[expected]


def test_a_suite_has_labels_and_gates_and_a_stored_run_can_be_gated_later(labelled):
    labelled.write(
        "s.toml",
        'model = ["old.tflite", "swapped.tflite"]\ninput = "set"\nlabels = "labels.txt"\nmin-agreement = "50%"',
    )
    assert labelled.once("s.toml", *BUILTIN, "--out", "out").status == 0
    assert labelled("report", "out", "--max-accuracy-drop", "1%").status == 1
    assert labelled("report", "out", "--max-accuracy-drop", "3%", "--baseline", "swapped.tflite").status == 0


def test_unlabelled_runs_can_be_compared_later_but_only_on_the_same_samples(labelled):
    for name, flags in {"old": (), "swapped": (), "int8": ("--seed", 1)}.items():
        labelled.once(f"{name}.tflite", "--input", "set", *BUILTIN, *flags, "--out", name)
    differing = labelled("compare", "old", "swapped", "--min-agreement", "98%")
    assert differing.status == 1
    assert "Their answers differ" in flowing(differing.stdout)
    refused = labelled("compare", "old", "int8", "--min-agreement", "9%")
    assert "other samples, or another --seed" in flowing(refused.stdout)


def test_gates_without_their_evidence_never_pass(labelled):
    models = ("old.tflite", "int8.tflite", *BUILTIN)
    assert "--labels" in labelled.once(*models, "--max-accuracy-drop", "1%").error
    assert "--input" in labelled.once(*models, "--labels", "labels.txt").error
    assert "nothing to compare" in labelled.once("old.tflite", "--min-agreement", "1%").error
    assert [gate["result"] for gate in labelled.once(*models, "--min-agreement", "1%").json["gates"]] == ["unclear"]


def test_a_delegate_that_loses_accuracy_shows_it_and_fails_the_gate(cli, native_runtime, plugin):
    values, labels = samples()
    for at, value in enumerate(values):
        np.save(cli.write(f"set/{at}.npy", ""), -value)
    cli.write("labels.txt", " ".join(map(str, labels)))
    model = cli.write("m.tflite", toy_models.unary("NEG", shape=(1, CLASSES)))
    delegates = f"builtin,external:path={plugin}:mode=flip"
    flags = ("--runtime", native_runtime, "--delegate", delegates, "--no-check", "--max-accuracy-drop", "5%")
    result = cli.once(model, *LABELLED, *flags)
    assert [cell["accuracy"]["top1"] for cell in result.cells] == [0.9, np.mean(values.argmin(-1).ravel() == labels)]
    assert result.status == 1


@pytest.mark.parametrize(
    ("order", "added", "advice"), [([CLASSES, *range(CLASSES)], 0, "Add 1"), (range(CLASSES), 1, "Take 1")]
)
def test_labels_that_are_off_by_one_are_named_and_pass_no_gate(cli, order, added, advice):
    cli.write("labels.txt", "\n".join(str(label + added) for label in write_samples(cli)))
    model = cli.write("m.tflite", picker(order))
    result = cli.once(model, model, *LABELLED, *BUILTIN, "--max-accuracy-drop", "50%")
    (warning,) = (notice for notice in result.cells[0]["warnings"] if notice["code"] == "labels_off_by_one")
    assert f"{advice} " in warning["message"]
    assert "90.0% in place of" in warning["message"]
    assert [gate["result"] for gate in result.json["gates"]] == ["unclear"]


@pytest.mark.parametrize(
    ("packed", "beside", "warned"), [(True, False, False), (False, True, False), (False, False, True)]
)
def test_subfolders_are_named_by_the_models_own_list_or_one_beside_them_or_the_alphabet(cli, packed, beside, warned):
    names = NAMES if packed or beside else sorted(NAMES)
    write_samples(cli, lambda label: f"val/{names[label].replace(' ', '_').title()}")
    if beside:
        cli.write("set/labels.txt", "\n".join(f"{at} {name}" for at, name in enumerate(names)))
    model = cli.write("m.tflite", picker(names=names if packed else None))
    (cell,) = cli.once(model, "--input", "set", "--labels", "folders", *BUILTIN).cells
    assert cell["accuracy"]["top1"] == 0.9
    assert ("labels_assumed" in codes(cell)) == warned


def test_a_model_that_gives_the_class_has_no_top_5_and_plain_values_no_accuracy(labelled):
    (cell,) = labelled.once(labelled.write("m.tflite", picker(ending="ARG_MAX")), *LABELLED, *BUILTIN).cells
    assert (cell["accuracy"]["top1"], cell["accuracy"]["top5"]) == (0.9, None)
    np.save(labelled.write("grids/0.npy", ""), np.ones((4, 4), np.float32))
    model = labelled.write("grid.tflite", toy_models.unary("NEG", shape=(4, 4)))
    result = labelled("run", model, *ONE_ROUND, *BUILTIN, "--input", "grids", "--labels", "labels.txt")
    assert "--labels gives this model no accuracy" in flowing(result.stdout)
    assert "agreement" in result.stdout


def test_the_api_takes_named_models_and_labels_in_memory(in_process):
    values, labels = samples(40)
    models = {"float": picker(), "int8": picker(scale=1 / 255)}
    result = harness.run(models, input={"x": list(values)}, labels=labels, delegate="builtin", rounds=1, runs=2)
    assert list(result.summary.model) == ["float", "int8"]
    assert list(result.summary.top1) == [0.9, 0.9]
    assert list(result.comparisons.agreement) == ["agree"]


def test_a_labelled_set_past_the_limit_streams_and_only_part_of_it_is_timed(labelled, in_process, monkeypatch):
    for name, size_bytes in {
        "inputs.feeding.bound_inputs.MAX_INPUT_BYTES": 1000,
        "inputs.need.MAX_INPUT_BYTES": 1000,
        "plan.labelled_sets._MOST_TIMED_BYTES": 640,
        "measure.passes.versions.streaming._BATCH_BYTES": 2000,
    }.items():
        monkeypatch.setattr(f"harness.{name}", size_bytes)
    options = {"input": "set", "delegate": "builtin", "rounds": 1, "runs": 40}
    with pytest.raises(harness.HarnessError, match="past the limit"):
        harness.run("old.tflite", **options)
    result = harness.run("old.tflite", "int8.tflite", labels="labels.txt", **options)
    assert list(result.summary.accuracy_samples) == [160, 160]
    assert list(result.summary.top1) == [0.9, 0.9]
    timed = (
        result.samples.query("phase == 'timed'")
        .groupby("cell")
        .sample_file.agg(lambda names: " ".join(sorted(set(names))))
    )
    assert timed[0] == timed[1]
    assert len(timed[0].split()) == 20


@pytest.mark.parametrize(("samples_", "share"), [(20, 0.9), (100, 0.5), (500, 0.96), (5000, 0.99)])
def test_an_accuracys_interval_covers_the_truth(samples_, share):
    hits = np.random.default_rng(0).binomial(samples_, share, 2000)
    assert (
        0.93 < np.mean([low <= share <= high for low, high in (share_interval(hit, samples_) for hit in hits)]) < 0.98
    )


@pytest.mark.parametrize(
    ("samples_", "lost", "gained"), [(50, 0.1, 0.02), (500, 0.01, 0.002), (500, 0.2, 0.2), (5000, 0.01, 0)]
)
def test_a_drops_interval_covers_the_truth_and_is_narrower_than_an_unpaired_one(samples_, lost, gained):
    draws = np.random.default_rng(0).multinomial(samples_, [lost, gained, 1 - lost - gained], 2000)
    intervals = np.array([drop_interval(draw[0], draw[1], samples_) for draw in draws])
    assert np.mean((intervals[:, 0] <= lost - gained) & (lost - gained <= intervals[:, 1])) > 0.93
    assert np.diff(intervals).mean() < 2 * 1.96 * np.sqrt(0.5 / samples_)


def test_progress_moves_with_each_sample_of_the_check_and_of_the_stream(labelled, in_process, monkeypatch):
    steps = []
    monkeypatch.setattr(Progress, "advance", lambda _, device, done, left_s, doing: steps.append((doing, done)))
    harness.run(picker(), input="set", labels="labels.txt", delegate="builtin", rounds=1, runs=1)
    for words in ("on the reference", "with builtin, sample", "running the samples"):
        shares = [done for doing, done in steps if words in doing]
        assert shares == sorted(shares)
        assert (len(set(shares)) > 50, 0.9 < shares[-1] < 1) == (True, True)
