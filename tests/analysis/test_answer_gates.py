"""The gates on answers cover every output, sample and label, each beside a sound twin that must still pass."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import harness
from harness.inputs.even_order import even_order
from harness.outputs.scorers.label_doubts import doubt_about_labels
from harness.outputs.versions import Evidence, OutputPair
from harness.results.records.answers import OutputFacts
from tests.made_up import toy_models
from tests.made_up.versions import SAME, WIDTH, head, ids, peaked, scores, version, write_folder
from tests.support import codes, litert_library, shared

SWAPPED = [1, 0, 2, 3]
BOXES_AND_A_SCORE = np.diag([600, 600, 600, 1])
HALVES = np.array([[1.0, 1, -1, -1]])
MIXED = np.random.default_rng(1).uniform(0.2, 1, (WIDTH, WIDTH))


@pytest.fixture
def run(cli, in_process):
    """Through the C runner, which starts the soonest."""
    write_folder(cli, "set", peaked(80))
    quick = {"runtime": litert_library(), "delegate": "builtin", "rounds": 1, "runs": 1, "warmup": 0, "input": "set"}
    return lambda *models, **options: harness.run(*models, **{**quick, **options})


def document(result):
    return json.loads(result.report("json"))


def gate(result):
    (only,) = document(result)["gates"]
    return only["result"], only["message"]


def said(result):
    return " ".join(result.report("summary").split())


PAIRS = {
    "a retrained classifier": (version(y=scores()), version(y=scores(sharpness=7)), "pass", "100.0% of 80 inputs"),
    "other answers": (version(y=scores()), version(y=scores(SWAPPED)), "fail", "50.0% of 80 inputs"),
    "a lost softmax": (version(y=scores()), version(y=scores(ending=None)), "fail", "has changed its scores"),
    "a gained softmax": (version(y=scores(ending=None)), version(y=scores()), "fail", "has changed its scores"),
    "a sigmoid for a softmax": (version(y=scores()), version(y=scores(ending="LOGISTIC")), "fail", "from LOGISTIC"),
    "a second softmax": (version(y=scores()), version(y=scores(ending="SOFTMAX SOFTMAX")), "unclear", "the highest"),
    "a sound second head": (
        version(y=scores(), box=head(MIXED)),
        version(y=scores(step=1 / 256), box=head(MIXED, step=0.01)),
        "pass",
        "their other outputs agree",
    ),
    "a broken second head": (
        version(y=scores(), box=head(MIXED)),
        version(y=scores(), box=head(MIXED[::-1])),
        "fail",
        "output 'box' is off",
    ),
    "a second classifier that is wrong": (
        version(kind=scores(), colour=scores()),
        version(kind=scores(), colour=scores(SWAPPED)),
        "fail",
        "top-1 of output 'colour'",
    ),
    "scores that are rounded away": (
        version(y=head(BOXES_AND_A_SCORE)),
        version(y=head(BOXES_AND_A_SCORE, step=2.4)),
        "fail",
        "index 3 of axis 1, and now runs from 0 to 0",
    ),
    "scores on the scale of the boxes": (version(y=head()), version(y=head(step=1 / 255)), "pass", "off by 0.4%"),
    "a factor that hides in int8's tolerance": (
        version(y=head(MIXED)),
        version(y=head(1.08 * MIXED, step=0.01)),
        "fail",
        "1.08 times what it was",
    ),
    "fp16 weights": (version(y=head(MIXED)), version(y=head(1.002 * MIXED, half=True)), "pass", "off by 1.0%"),
    "tags that have all fallen": (
        version(y=scores(ending="LOGISTIC")),
        version(y=scores(ending="LOGISTIC", sharpness=1)),
        "fail",
        "output 'y' is off",
    ),
    "large ids that are off by one": (version(y=ids(50_000)), version(y=ids(50_001)), "fail", "has another value 100%"),
    "permuted class names": (
        version(y=scores(), names="ant\nbee\ncat\ndog"),
        version(y=scores(), names="ant\ncat\nbee\ndog"),
        "fail",
        "class names",
    ),
    "names whose numbers an app does not read": (
        version(y=scores(), names="1. ant\n2. bee\n3. cat\n4. dog"),
        version(y=scores(), names="4. dog\n3. cat\n2. bee\n1. ant"),
        "fail",
        "class names",
    ),
    "named values that are no classes": (
        version(y=head(100 * SAME), names="kcal\nfat\nsugar\nsalt"),
        version(y=head(), names="kcal\nfat\nsugar\nsalt"),
        "fail",
        "output 'y' is off",
    ),
    "one probability that has gone flat": (
        version(y=head(12 * HALVES, "LOGISTIC")),
        version(y=head(HALVES / 100, "LOGISTIC")),
        "unclear",
        "1.00 on average, and is 0.50",
    ),
    "a log-softmax that has gone flat": (
        version(y=scores(ending="LOG_SOFTMAX")),
        version(y=scores(ending="LOG_SOFTMAX", sharpness=0.01)),
        "unclear",
        "and is 0.25",
    ),
    "a single score that is rounded away": (
        version(box=head(), score=head(2 * HALVES, "LOGISTIC")),
        version(box=head(), score=head(2 * HALVES, "LOGISTIC", step=4)),
        "fail",
        "output 'score'",
    ),
    "the same names, written otherwise": (
        version(y=scores(), names="ant\nbee\ncat\ndog"),
        version(y=scores(), names="\ufeffAnt\r\nBee\r\nCat\r\nDog\r\n"),
        "pass",
        "100.0%",
    ),
}


@pytest.mark.parametrize("name", PAIRS)
def test_a_pair_is_judged_alike_in_one_run_and_between_two(run, name):
    old, new, expected, words = PAIRS[name]
    together = run(old, new)
    for result in (
        harness.load(together.directory, min_agreement="90%"),
        harness.compare(run(old), run(new), min_agreement="90%"),
    ):
        found, message = gate(result)
        assert (found, result.exit_status) == (expected, expected == "fail"), message
        assert words in message
    word = {"pass": "agree", "fail": "differ", "unclear": "may differ"}[expected]
    assert f"Their answers {word}" in said(together)
    assert said(together).startswith("Do not ship") or expected != "fail"


@pytest.mark.parametrize("is_sound", [True, False])
def test_an_int8_detectors_scores_beside_boxes_in_pixels(run, is_sound):
    name = "cases/layers/boxes_and_scores" + "_control" * is_sound
    inputs = shared("cases/layers/boxes_and_scores_input.npy")
    result = run(shared(f"{name}_f32.tflite"), shared(f"{name}_int8.tflite"), input=inputs, min_agreement="98%")
    assert gate(result)[0] == ("unclear" if is_sound else "fail")


@pytest.mark.parametrize("place", [0, 40, 79])
def test_one_wrong_sample_fails_in_whichever_batch_it_runs(cli, run, monkeypatch, place):
    monkeypatch.setattr("harness.measure.passes.versions.streaming._BATCH_BYTES", 13 * 64)
    values = peaked(80) * [1, 1, 1, 0]
    values[even_order(80, 0)[place], 3] = 1
    write_folder(cli, "rare", values.astype(np.float32))
    large, small = np.diag([1000.0, 1000, 1000, 0]), np.diag([0.01, 0.01, 0.01, 0])
    old = version(large=head(large), small=head(small))
    harmless = version(large=head(1.0001 * large), small=head(small))
    wrong = version(large=head(1.0001 * large), small=head(small + np.diag([0, 0, 0, 0.01])))
    result = run(old, harmless, wrong, input="rare", min_agreement="95%")
    assert [entry["result"] for entry in document(result)["gates"]] == ["pass", "fail"]


def test_what_is_asked_of_every_input_cannot_pass_on_some(run, monkeypatch):
    for module in ("check.check_inputs", "versions.accuracy"):
        monkeypatch.setattr(f"harness.measure.passes.{module}.MOST_SAMPLES", 50)
    classifier, regressor = version(y=scores()), version(y=head())
    for model, least, expected in (
        (classifier, "100%", "unclear"),
        (classifier, "90%", "pass"),
        (regressor, "90%", "unclear"),
    ):
        stored = run(model, model).directory
        for result in (harness.load(stored, min_agreement=least), harness.compare(stored, stored, min_agreement=least)):
            entry = document(result)["gates"][0]
            assert (entry["result"], "50 inputs, with 30 more left out" in entry["message"]) == (expected, True)
    assert gate(run(regressor, regressor, min_agreement="100%")) == ("pass", "the values are equal on 80 inputs")


def test_a_model_that_fails_on_a_late_sample_does_not_pass_on_the_early_ones(cli, run, monkeypatch):
    monkeypatch.setattr("harness.measure.passes.check.check_inputs.MOST_SAMPLES", 30)
    rows = np.random.default_rng(0).integers(0, 5, (80, 64), np.int32)
    rows[even_order(80, 0)[-1]] = 99
    write_folder(cli, "rows", rows)
    model = toy_models.lookup()
    result = run(model, model, input="rows", min_agreement="50%")
    assert "no_deviation" in codes(document(result)["cells"][1])
    assert gate(result)[0] == "fail"


def test_only_class_scores_have_a_top_1(cli, run):
    cli.write("labels.txt", "\n".join(str(number % WIDTH) for number in range(80)))
    plain, named = version(y=head()), version(y=head(), names="a\nb\nc\nd")
    for model, options, expected in ((plain, {}, None), (named, {}, None), (plain, {"labels": "labels.txt"}, 1)):
        report = document(run(model, model, **options))
        assert report["comparisons"][0]["agreement"]["top1"] == expected
        assert report["cells"][0]["output_check"]["outputs"][0]["top1_agreement"] == expected


def test_scores_for_each_token_are_not_one_vector_of_classes(cli, run):
    write_folder(cli, "sentences", 3 * np.random.default_rng(0).normal(size=(20, 7, WIDTH)).astype(np.float32))
    model = toy_models.unary("LOG_SOFTMAX", shape=(1, -1, WIDTH))
    assert gate(run(model, model, input="sentences", min_agreement="95%")) == (
        "pass",
        "the values are equal on 20 inputs",
    )


def test_a_fault_that_is_rarer_than_the_share_allows_still_fails(cli, run):
    """One class in fifty is never found, and a few samples give no numbers."""
    rare = peaked(200)[np.r_[0:4, 1:200:4]]
    write_folder(cli, "rare", rare)
    awake, dead = (version(y=head(weights, "LOGISTIC")) for weights in ([[12, -12, -1, -1]], [[-99] * WIDTH]))
    assert gate(run(awake, dead, input="rare", min_agreement="80%"))[0] == "fail"
    values = peaked(80)
    values[5, 0] = -0.1
    write_folder(cli, "negative", values)
    old, new = version(y=scores(ending="ABS SOFTMAX")), version(y=scores(ending="SQRT SQUARE SOFTMAX"))
    assert gate(run(old, new, min_agreement="80%"))[0] == "pass"
    assert gate(run(old, new, input="negative", min_agreement="80%")) == (
        "fail",
        "on 80 inputs, output 'y' is not a number for 1 of them",
    )


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        (scores(ending=None), scores(ending=None, sharpness=0.01), "the highest probability"),
        (head(12 * SAME - 3, "LOGISTIC"), head(6 * SAME + 1, "LOGISTIC"), "the mean probability"),
    ],
)
def test_labels_do_not_let_other_scores_pass_on_their_top_1(run, old, new, change):
    result, message = gate(run(version(y=old), version(y=new), labels=[0, 1, 2, 3] * 20, min_agreement="90%"))
    assert (result, change in message) == ("unclear", True)


def test_labels_that_are_only_partly_in_the_models_order_pass_no_gate(run):
    labels = np.array(SWAPPED * 20)
    report = document(run(version(y=scores()), version(y=scores(SWAPPED)), labels=labels, max_accuracy_drop="5%"))
    assert ["labels_in_other_order" in codes(cell) for cell in report["cells"]] == [True, False]
    assert report["gates"][0]["result"] == "unclear"


@pytest.mark.parametrize("classes", [3, 10, 300])
def test_a_weak_model_is_not_taken_for_misnumbered_labels(classes):
    random = np.random.default_rng(classes)
    for _ in range(20):
        true = np.arange(12 * classes) % classes
        answers = np.where(random.random(true.size) < 0.4, true, random.integers(0, classes, true.size))
        # One class is always taken for another.
        answers[true == 0] = 1
        assert doubt_about_labels([(answer, (label,)) for answer, label in zip(answers, true, strict=True)]) is None


def test_a_vector_that_may_be_logits_is_doubted_where_its_largest_value_moves():
    facts = OutputFacts("y", (1, 100), False, 0, False, True, False, None, False, None, "FULLY_CONNECTED", False)
    random = np.random.default_rng(0)
    old = random.normal(size=(300, 1, 100))
    new = old + random.uniform(-0.25, 0.25, old.shape)

    def conclusion(before, after):
        pair = OutputPair(
            replace(facts, quantised=False), facts, Evidence(dict.fromkeys(range(300), "")), is_alone=True
        )
        pair.add_values(list(before), list(after))
        return pair.conclusion()

    plain = conclusion(old, new)
    assert (plain.apart_from_top1, plain.top1) == ("agree", None)
    assert plain.same_largest == pytest.approx(np.mean(old.argmax(-1) == new.argmax(-1)), abs=0.02)
    assert plain.same_largest < 0.9
    assert conclusion(*(side / np.linalg.norm(side, axis=-1, keepdims=True) for side in (old, new))).same_largest == 1


def test_copies_of_a_sample_neither_add_evidence_nor_dilute_it(cli, run):
    values = peaked(40)
    padded = np.concatenate([values, np.repeat(values[2:3], 400, axis=0)])
    write_folder(cli, "padded", padded)
    write_folder(cli, "two", np.tile(values[2:4], (100, 1)))
    old, new = version(y=scores()), version(y=scores(SWAPPED))
    gates = {"min_agreement": "90%", "max_accuracy_drop": "10%"}
    diluted = run(old, new, input="padded", labels=padded.argmax(1), **gates)
    assert [entry["result"] for entry in document(diluted)["gates"]] == ["fail", "fail"]
    assert "50.0% of 40 different inputs" in said(diluted)
    few = document(run(old, new, input="two", labels=[2, 3] * 100, **gates))
    assert [entry["result"] for entry in few["gates"]] == ["unclear", "unclear"]
    assert "samples_repeated" in codes(few["cells"][1])
    assert few["cells"][1]["accuracy"]["interval"][0] < 0.5


def test_samples_that_differ_only_past_their_start_are_other_samples(cli, run):
    width = 5000
    for seed in (1, 2):
        write_folder(cli, f"long{seed}", np.pad(peaked(8, seed=seed), ((0, 0), (width - WIDTH, 0))))
    model = version(width, y=head(6 * np.eye(WIDTH, width, width - WIDTH), "SOFTMAX"))
    first, second = (run(model, input=f"long{seed}", labels=[0, 1, 2, 3] * 2) for seed in (1, 2))
    for options in ({"min_agreement": "10%"}, {"max_accuracy_drop": "90%"}):
        result, message = gate(harness.compare(first, second, **options))
        assert (result, "other samples" in message) == ("fail", True)
        assert gate(harness.compare(first, first, **options))[0] == "pass"


def test_changed_labels_stop_a_comparison_and_are_no_step_of_a_history(cli, run):
    true = np.arange(80) % WIDTH
    wrong = version(y=scores(SWAPPED))
    for number, labels in enumerate([true, true, np.array(SWAPPED)[true]]):
        run(wrong, labels=labels, out=f"history/{number}")
    cli.write("same.csv", "".join(f"{number}.npy;{label}\n" for number, label in enumerate(true)))
    resaved = harness.compare("history/0", run(wrong, labels="same.csv"), max_accuracy_drop="5%")
    assert "went from 50.0% to 50.0%" in gate(resaved)[1]
    result, message = gate(harness.compare("history/1", "history/2", max_accuracy_drop="5%"))
    assert (result, "other labels" in message) == ("fail", True)
    history = harness.load("history")
    assert "The labels changed in 2" in said(history)
    assert "accurate" not in said(history)
    assert document(history)["trends"][0]["steps"] == []


def test_a_run_is_not_resumed_with_other_labels_or_untimed_samples(cli, run, monkeypatch):
    monkeypatch.setattr("harness.plan.labelled_sets._MOST_TIMED_BYTES", 100)
    labels = cli.write("labels.txt", "0\n1\n2\n3\n" * 20)
    stored = run(cli.write("m.tflite", version(y=scores())), labels="labels.txt").directory
    assert harness.run(resume=stored).exit_status == 0
    labels.write_text("0\n1\n2\n2\n" * 20)
    with pytest.raises(harness.HarnessError, match=r"the labels of m\.tflite have changed"):
        harness.run(resume=stored)
    np.save(cli.folder / f"set/{even_order(80, 0)[-1]}.npy", peaked(1))
    with pytest.raises(harness.HarnessError, match=r"the inputs of m\.tflite have changed"):
        harness.run(resume=stored)


@pytest.mark.parametrize("folders", [sorted(map(str, range(12))), list(map(str, range(12))), list("123")])
def test_numbered_folders_take_the_order_that_the_old_version_fits(cli, run, folders):
    width = len(folders)
    write_folder(cli, "numbered", peaked(10 * width, width), lambda number: f"{folders[number % width]}/{number}")
    # It has learnt the other order, which its app does not expect.
    other = np.argsort(folders) if folders != sorted(folders) else np.argsort(list(map(int, folders)))
    models = [version(width, y=scores(order)) for order in (range(width), other)]
    cells = document(run(*models, input="numbered", labels="folders"))["cells"]
    assert [cell["accuracy"]["top1"] for cell in cells] == [1, np.mean(other == np.arange(width))]
    assert ("labels_in_text_order" in codes(cells[0])) == (folders == sorted(folders))
    assert "labels_off_by_one" not in codes(cells[0])


@pytest.mark.parametrize(
    ("old", "new", "labels"),
    [
        (scores(), scores(SWAPPED), np.arange(80) // WIDTH % WIDTH),
        (scores(), scores([1, 2, 3, 0]), np.where(np.arange(80) % WIDTH, (np.arange(80) + 1) % WIDTH, 0)),
        # Each always gives the commonest class, which is right nine times in ten.
        (head(np.diag([1, 0, 0, 0]), "SOFTMAX"), head(np.diag([2, 0, 0, 0]), "SOFTMAX"), [0] * 72 + [1] * 8),
    ],
)
def test_a_drop_between_two_that_may_be_guessing_shows_nothing(run, old, new, labels):
    result = run(version(y=old), version(y=new), labels=labels, max_accuracy_drop="20%")
    assert gate(result)[0] == "unclear"
    assert "both may be no better than guessing" in gate(result)[1]
    assert codes(document(result)["cells"][0]) & {"accuracy_near_chance", "labels_off_by_one"}


def test_a_sample_without_a_label_holds_back_the_gate_only_if_its_answer_changed(cli, run):
    cli.write("some.csv", "".join(f"{number}.npy,{number % WIDTH}\n" for number in range(80) if number % WIDTH > 1))
    models = version(y=scores()), version(y=scores(sharpness=7)), version(y=scores(SWAPPED))
    gates = document(run(*models, labels="some.csv", max_accuracy_drop="10%"))["gates"]
    assert [entry["result"] for entry in gates] == ["pass", "unclear"]
    assert "40 more have no label and another answer" in gates[1]["message"]


def test_a_sample_behind_a_broken_link_holds_back_both_gates(cli, run):
    (cli.folder / "set/80.npy").symlink_to("nowhere")
    model = version(y=scores())
    report = document(run(model, model, labels=[0, 1, 2, 3] * 20, min_agreement="90%", max_accuracy_drop="10%"))
    assert [entry["result"] for entry in report["gates"]] == ["unclear", "unclear"]
    assert "samples_lost" in codes(report["cells"][0])


def test_a_damaged_photo_is_refused_before_anything_is_measured(cli, run, monkeypatch):
    monkeypatch.setattr("harness.plan.labelled_sets._MOST_TIMED_BYTES", 100)
    for number in range(30):
        Image.new("RGB", (40, 40), (number, 0, 0)).save(cli.write(f"photos/{number}.jpg", ""))
    untimed = sorted(even_order(30, 0)[-2:])
    for path in (cli.folder / f"photos/{number}.jpg" for number in untimed):
        path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(harness.HarnessError, match=rf"{untimed[0]}\.jpg: cannot read .* {untimed[1]}\.jpg cannot be"):
        run(toy_models.unary("NEG", shape=(1, 8, 8, 3)), input="photos", labels=[0] * 30, out="out")
    assert not (cli.folder / "out").exists()


def test_every_run_of_the_new_side_is_gated(run):
    good, bad = version(y=scores()), version(y=scores(SWAPPED), padding=head(SAME))
    old = run(good)
    for name, model in {"new/1": bad, "new/2": good}.items():
        run(model, out=name)
    for options in ({"min_agreement": "90%"}, {"limit": f"size={len(good)}B"}):
        compared = harness.compare(old, "new", **options)
        assert [entry["result"] for entry in document(compared)["gates"]] == ["fail", "pass"]
        assert "in new/1" in compared.alerts[0]


@pytest.mark.parametrize(
    ("earlier_labels", "cause"), [(None, "accuracy was not measured"), (SWAPPED * 20, "they had other labels")]
)
def test_an_earlier_new_run_does_not_borrow_the_latest_ones_accuracy(run, earlier_labels, cause):
    model, true = version(y=scores()), [0, 1, 2, 3] * 20
    old = run(model, labels=true)
    run(model, labels=earlier_labels, out="new/1")
    run(model, labels=true, out="new/2")
    result, message = gate(harness.compare(old, "new", max_accuracy_drop="10%"))
    assert (result, message.startswith(f"in new/1, {cause}")) == ("fail", True)


def test_a_mismatch_shows_its_accuracy_and_fails_the_gate(cli, run, native_runtime, plugin):
    write_folder(cli, "negated", -peaked(80))
    result = run(
        toy_models.unary("NEG", shape=(1, WIDTH)),
        input="negated",
        labels=[0, 1, 2, 3] * 20,
        runtime=native_runtime,
        delegate=f"builtin,xnnpack,external:path={plugin}:mode=flip",
        max_accuracy_drop="10%",
    )
    assert list(result.summary.status) == ["ok", "ok", "mismatch"]
    assert [entry["result"] for entry in document(result)["gates"]] == ["pass", "fail"]
    assert "Its top-1 accuracy is 0.0% on 80 inputs." in said(result)


def as_version_0_2(result, folder):
    """Without what later releases store."""
    shutil.copytree(result.directory, folder, ignore=shutil.ignore_patterns("answers"))
    added = {"answers", "outputs", "copies", "left_out", "chance", "labels", "samples_sha256"}
    stored = json.loads((folder / "run.json").read_text())
    for cell, outcome in zip(stored["cells"], stored["outcomes"], strict=True):
        for record in (cell, outcome, *(agreement for _, agreement in outcome["agreements"])):
            for name in added & record.keys():
                del record[name]
    for model in stored["models"]:
        del model["class_lists"]
    (folder / "run.json").write_text(json.dumps(stored))
    return folder


def test_runs_of_version_0_2_pass_only_what_they_hold_the_evidence_for(cli, run):
    true, gates = np.arange(80) % WIDTH, {"min_agreement": "90%", "max_accuracy_drop": "10%"}
    one, two = version(y=scores()), version(y=scores(), box=head(MIXED))
    new = run(one, labels=true)
    # What version 0.2 stored for these samples.
    assert json.loads((new.directory / "run.json").read_text())["outcomes"][0]["predictions"][
        "samples_sha256"
    ].startswith("48744d3338e91c78")
    old = as_version_0_2(new, cli.folder / "old")
    assert [entry["result"] for entry in document(harness.compare(old, new, **gates))["gates"]] == ["pass", "pass"]
    relabelled = run(version(y=scores(SWAPPED)), labels=np.array(SWAPPED)[true])
    assert gate(harness.compare(old, relabelled, max_accuracy_drop="10%"))[0] == "fail"
    both = as_version_0_2(run(two, version(y=scores(), box=head(MIXED[::-1]))), cli.folder / "both")
    assert gate(harness.load(both, min_agreement="90%"))[0] == "unclear"
    for changed in (version(y=scores(ending=None)), version(y=scores(), names="bee\nant\ncat\ndog")):
        result, message = gate(harness.compare(old, run(changed), min_agreement="90%"))
        assert (result, "not kept by the earlier release" in message) == ("unclear", True)


def test_a_run_without_its_file_of_answers_cannot_be_compared_and_a_damaged_one_is_named(run):
    old, new = run(version(y=head())), run(version(y=head(step=1 / 255)))
    (path := new.directory / "answers/cell-0.npz").write_bytes(b"PK")
    with pytest.raises(harness.HarnessError, match=r"cell-0\.npz is damaged"):
        harness.compare(old, new, min_agreement="90%")
    path.unlink()
    assert gate(harness.compare(old, new, min_agreement="90%"))[0] == "fail"
