"""Ship, do not ship, or cannot tell yet. "Ship" is a claim, so most of these try to get it without its evidence."""

import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness.analysis.run_analysis import analyse
from harness.notices import Notice
from harness.report.assembly import make_report
from harness.report.decision.deciding import decide
from harness.results.records.answers import Agreement
from harness.results.records.cells import ModelRecord
from harness.results.records.outcomes import OutputCheck
from tests.made_up.classifiers import CLASSES, NAMES, picker, samples
from tests.made_up.runs import cell, made_up
from tests.support import STORED

MATCH = OutputCheck("match", against="builtin", samples=6)
REAL_MATCH = OutputCheck("match", against="builtin", samples=6, real_inputs=True)
NOISY = [900, 1100, 1000, 1200, 800, 1150, 850, 1050, 950]


def checked(latency_ns, check=MATCH, notices=(), agrees_with=None, **more):
    latencies = latency_ns if isinstance(latency_ns, list) else [latency_ns] * 9
    agreements = () if agrees_with is None else ((agrees_with, Agreement("agree", samples=50, real_inputs=True)),)
    return cell(latencies, outcome={"output_check": check, "notices": notices, "agreements": agreements}, **more)


def decisions(result):
    return json.loads(result.report("json"))["decisions"]


def decided(folder, *cells, models=None, **flags):
    (decision,) = decisions(harness.load(made_up(*cells, folder=folder / "run", models=models).directory, **flags))
    return decision["outcome"], decision["sentence"]


def one_file_twice():
    return [ModelRecord(name, f"/{name}", "same", 100) for name in ("old.tflite", "new.tflite")]


def test_the_fastest_of_three_ships(tmp_path):
    cells = checked(4000, delegate="builtin"), checked(1000, threads=2), checked(2000)
    assert decided(tmp_path, *cells) == (
        "ship",
        "Ship m0.tflite with xnnpack (2 threads): it is fastest, and its outputs pass the check.",
    )


def test_a_lead_over_one_rival_of_two_is_no_decision(tmp_path):
    outcome, sentence = decided(tmp_path, checked(4000, delegate="builtin"), checked(990, threads=2), checked(NOISY))
    assert outcome == "cannot_tell"
    assert "xnnpack (1 thread) may be just as fast" in sentence


def test_a_wrong_delegate_is_passed_over_however_fast(tmp_path):
    wrong = checked(100, OutputCheck("mismatch", against="builtin", message="off"), delegate="gpu", status="mismatch")
    outcome, sentence = decided(tmp_path, wrong, checked(2000), checked(4000, delegate="builtin"))
    assert (outcome, sentence.startswith("Ship m0.tflite with xnnpack (1 thread):")) == ("ship", True)


@pytest.mark.parametrize(
    ("only", "outcome", "reason"),
    [
        (checked(1000, None), "cannot_tell", "its outputs were not checked"),
        (checked(1000, OutputCheck("inconclusive", against="builtin")), "cannot_tell", "is inconclusive"),
        (checked(1000, delegate="gpu", options={"precision": "fp16"}), "cannot_tell", "computes in 16 bits"),
        (checked(1000, REAL_MATCH, delegate="gpu", options={"precision": "fp16"}), "ship", "pass the check"),
        (checked(1000, notices=(Notice("software_gpu", "Slow."),), delegate="gpu"), "cannot_tell", "CPU emulates"),
        (checked(1000, notices=(Notice("non_finite_output", "NaN."),)), "cannot_tell", "NaN or infinity"),
        (checked(1000, status="mismatch"), "do_not_ship", "its outputs are wrong"),
        (checked([], status="crashed"), "do_not_ship", "it crashes"),
        (checked([], status="unavailable"), "cannot_tell", "no valid result"),
    ],
)
def test_a_configuration_by_itself(tmp_path, only, outcome, reason):
    found, sentence = decided(tmp_path, only)
    assert (found, reason in sentence) == (outcome, True), sentence


@pytest.mark.parametrize(
    ("new_ns", "flags", "outcome"),
    [
        (1000, {}, "ship"),
        (1100, {}, "do_not_ship"),
        (1100, {"fail_if_slower": "20%"}, "ship"),
        (1100, {"fail_if_slower": "5%"}, "do_not_ship"),
        (NOISY, {}, "cannot_tell"),
        (NOISY, {"fail_if_slower": "5%"}, "cannot_tell"),
        (500, {"limit": "median=100ns"}, "do_not_ship"),
    ],
)
def test_a_slowdown_is_held_to_the_users_bar_or_else_to_the_margin(tmp_path, new_ns, flags, outcome):
    assert decided(tmp_path, checked(1000), checked(new_ns, model=1, agrees_with=0), **flags)[0] == outcome


def test_slower_but_smaller_is_the_users_to_weigh(tmp_path):
    models = [ModelRecord("float", "/float", "0", 400), ModelRecord("int8", "/int8", "1", 100)]
    assert decided(tmp_path, checked(1000), checked(2000, model=1, agrees_with=0), models=models)[0] == "cannot_tell"


def test_a_version_that_loses_its_best_delegate_does_not_ship_on_the_others(tmp_path):
    old = checked(4000), checked(1000, delegate="gpu")
    new = checked(3000, model=1), checked([], model=1, delegate="gpu", status="fallback")
    outcome, sentence = decided(tmp_path, *old, *new, models=one_file_twice())
    assert (outcome, "where the old version was at its best" in sentence) == ("do_not_ship", True)


def test_a_version_that_never_ran_on_the_old_best_delegate_is_not_called_no_slower(tmp_path):
    cells = checked(4000), checked(1000, delegate="gpu"), checked(4000, model=1)
    assert decided(tmp_path, *cells, models=one_file_twice()) == (
        "cannot_tell",
        "Cannot tell yet whether to ship new.tflite: it was not measured with gpu, the old version's best.",
    )


def test_faster_on_the_cpu_does_not_hide_slower_on_the_gpu_that_would_ship(tmp_path):
    old = checked(4000), checked(1000, delegate="gpu")
    new = checked(3000, model=1, agrees_with=0), checked(2000, model=1, delegate="gpu", agrees_with=1)
    outcome, sentence = decided(tmp_path, *old, *new)
    assert (outcome, "2.00 times as long" in sentence) == ("do_not_ship", True)


def test_a_passed_gate_on_speed_ships_no_answers_that_were_not_compared(tmp_path):
    outcome, sentence = decided(tmp_path, checked(1000), checked(500, model=1), fail_if_slower="5%")
    assert (outcome, "answers were not compared" in sentence) == ("cannot_tell", True), sentence


def test_a_limit_that_only_the_old_version_breaks_is_not_held_against_the_new(tmp_path):
    assert decided(tmp_path, checked(9000), checked(1000, model=1, agrees_with=0), limit="median=2us")[0] == "ship"


def test_as_little_memory_does_not_ship_a_far_slower_version(tmp_path):
    outcome, sentence = decided(tmp_path, checked(1000), checked(50_000, model=1, agrees_with=0), metric="memory")
    assert (outcome, "its median is 50.0 us, against 1.00 us" in sentence) == ("cannot_tell", True)


@pytest.mark.parametrize(("old_ns", "outcome"), [(1600, "cannot_tell"), (900_000, "ship")])
def test_a_quicker_runner_is_no_quicker_version(tmp_path, old_ns, outcome):
    new = checked(old_ns - 1300, model=1, agrees_with=0, runner="c-tflite")
    assert decided(tmp_path, checked(old_ns), new)[0] == outcome


def test_a_gain_where_the_old_version_was_weak_is_told_beside_its_best(tmp_path):
    old = checked(1000), checked(1500, threads=2)
    new = checked(1015, model=1, agrees_with=0), checked(1005, model=1, threads=2, agrees_with=1)
    summary = " ".join(harness.load(made_up(*old, *new, folder=tmp_path / "run").directory).report("summary").split())
    assert "Speed: With xnnpack (2 threads), it takes 0.670 times as long" in summary
    assert "m0.tflite leads with xnnpack (1 thread), and there the new version takes 1.015 times as long" in summary


def test_an_unfinished_run_ships_nothing():
    found = decisions(harness.load(STORED / "killed"))
    assert found
    assert "ship" not in {decision["outcome"] for decision in found}


def test_one_device_of_two_is_enough_to_stop_it(tmp_path):
    made_up(checked(1000), folder=tmp_path / "a", device="pixel")
    made_up(checked(1000, status="mismatch"), folder=tmp_path / "b", device="galaxy")
    (decision,) = decisions(harness.load(tmp_path / "a", tmp_path / "b"))
    assert (
        decision["sentence"]
        == "Do not ship m0.tflite with xnnpack (1 thread) on galaxy (run 2): its outputs are wrong."
    )


def test_an_answer_that_names_one_device_names_the_others_for_which_it_holds(tmp_path):
    for device, status in (("pixel", "mismatch"), ("moto", "ok"), ("galaxy", "crashed")):
        made_up(checked(1000, status=status), folder=tmp_path / device, device=device)
    (decision,) = decisions(harness.load(*(tmp_path / device for device in ("pixel", "moto", "galaxy"))))
    assert re.fullmatch(r"Do not ship .* on pixel .*same for m0.tflite on galaxy \(run 3\)\.", decision["sentence"])


def test_many_models_open_on_the_worst(tmp_path):
    cells = checked(1000), checked(1000, None, model=1), checked([], model=2, status="crashed"), checked(9, model=3)
    result = harness.load(made_up(*cells, folder=tmp_path / "run", unrelated=True).directory)
    assert [decision["outcome"] for decision in decisions(result)] == ["do_not_ship", "cannot_tell", "ship", "ship"]
    summary = " ".join(result.report("summary").split())
    assert summary.startswith("Do not ship m2.tflite")
    assert "Cannot tell yet for m1.tflite. Ship m0.tflite and m3.tflite." in summary


CELLS = st.tuples(
    st.sampled_from(["ok", "ok", "ok", "mismatch", "crashed", "fallback"]),
    st.sampled_from([1000, 1010, 2000, NOISY]),
    st.sampled_from([MATCH, MATCH, None, OutputCheck("inconclusive", against="builtin")]),
)


@given(st.lists(CELLS, min_size=4, max_size=6))
def test_what_ships_is_ok_checked_and_no_slower_than_the_old_best(drawn):
    cells = [
        checked(latency, check, model=at // 3, threads=1 + at % 3, status=status)
        for at, (status, latency, check) in enumerate(drawn)
    ]
    (decision,) = decide(make_report([analyse(made_up(*cells, models=one_file_twice()))]))
    if decision.outcome == "ship":
        status, latency, check = drawn[decision.configuration.id]
        assert (decision.configuration.id >= 3, status, check) == (True, "ok", MATCH)
        assert np.median(latency) <= 1.02 * min(np.median(old) for status, old, _ in drawn[:3] if status == "ok")


class TestRealAnswers:
    """The gate on speed is so wide that only the answers decide."""

    EXCHANGED = (1, 0, *range(2, CLASSES))

    def run(self, new, count=160, with_labels=False, **flags):
        values, labels = samples(count)
        flags |= {"input": {"x": list(values)}} if count else {}
        flags |= {"labels": np.array(labels)} if with_labels else {}
        return harness.run(
            {"old": picker(), "new": new}, delegate="xnnpack", rounds=5, runs=3, fail_if_slower="900%", **flags
        )

    def decide(self, *arguments, **keywords):
        return decisions(self.run(*arguments, **keywords))[0]

    def test_the_same_answers_ship(self, in_process):
        decision = self.decide(picker(scale=1 / 255))
        assert (decision["outcome"], decision["not_checked"][0]) == ("ship", "accuracy (--labels)")

    def test_other_answers_do_not(self, in_process):
        decision = self.decide(picker(self.EXCHANGED))
        assert decision["outcome"] == "do_not_ship"
        assert re.match(r"Do not ship new: top-1 is the same for 7\d\.\d% of 160 inputs", decision["sentence"])

    def test_values_that_differ_are_named_beside_answers_that_are_the_same(self, in_process):
        summary = " ".join(self.run(picker(scale=1 / 255), 12).report("summary").split())
        assert "100.0% of 12 inputs, but those are few, and their outputs are up to 0.00026 apart" in summary

    def test_equal_answers_on_two_inputs_agree_only_so_far(self, in_process):
        result = self.run(picker(names=NAMES), 2)
        assert decisions(result)[0]["outcome"] == "cannot_tell"
        assert "Their answers agree so far" in result.report("summary")

    def test_labels_do_not_speak_for_scores_that_lost_their_softmax(self, in_process):
        decision = self.decide(picker(ending=None), with_labels=True, max_accuracy_drop="5%")
        assert (decision["outcome"], "has changed its scores" in decision["sentence"]) == ("cannot_tell", True)

    def test_labels_speak_for_a_retrained_model_under_the_users_bar(self, in_process):
        blind_to_one_class = picker((CLASSES, *range(1, CLASSES)))
        assert self.decide(blind_to_one_class, with_labels=True)["outcome"] == "do_not_ship"
        assert self.decide(blind_to_one_class, with_labels=True, max_accuracy_drop="40%")["outcome"] == "ship"

    @pytest.mark.parametrize(("count", "reason"), [(0, "made-up inputs only"), (12, "these inputs cannot show")])
    def test_too_few_real_inputs_decide_nothing(self, in_process, count, reason):
        decision = self.decide(picker(scale=1 / 255), count)
        assert (decision["outcome"], reason in decision["sentence"]) == ("cannot_tell", True)


class TestWording:
    FOR_PEOPLE = ("summary", "markdown", "html")

    def text(self, result, name):
        text = re.sub(r"<(style|script|svg|title).*?</\1>", "", result.report(name), flags=re.DOTALL)
        return " ".join(re.sub(r"<[^>]*>|[*\\]", "", text).split())

    @pytest.mark.parametrize("name", FOR_PEOPLE)
    def test_it_opens_on_the_decision_and_then_speed_rightness_and_size(self, tmp_path, name):
        stored = made_up(checked(4000, delegate="builtin"), checked(1000), folder=tmp_path / "run")
        text = self.text(harness.load(stored.directory), name)
        parts = ("Ship m0.tflite with", "Not checked: real inputs", "Speed", "Rightness", "Size", "median")
        assert sorted(parts, key=text.index) == list(parts)

    def test_a_gates_reason_is_printed_once(self, cli):
        made_up(checked(1000), checked(1500, model=1), folder=cli.folder / "run", models=one_file_twice())
        result = cli("report", "run", "--fail-if-slower", "5%")
        assert " ".join((result.stdout + result.stderr).split()).count("1.50 to 1.50 times as long") == 1
        assert (result.status, "GATE FAILED" in result.stderr) == (1, True)
        assert "1.50 to 1.50 times as long" in cli("report", "run", "--fail-if-slower", "5%", "--json").stderr

    @pytest.mark.parametrize("name", [*FOR_PEOPLE, "table"])
    def test_one_count_of_rounds_is_advised(self, tmp_path, name):
        other = [1040, 1000, 1100, 1060, 990, 1080, 1050, 1030, 1120]
        cells = checked(1000), checked(other, threads=2), checked(NOISY, model=1), checked(other, model=1, threads=2)
        text = self.text(harness.load(made_up(*cells, folder=tmp_path / "run", unrelated=True).directory), name)
        assert len(set(re.findall(r"--rounds (\d+)", text))) == 1
        assert "more rounds" not in text
