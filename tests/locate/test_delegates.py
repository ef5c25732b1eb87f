"""The search itself, on the stand-in delegate, whose faults can be put anywhere."""

import json
import shlex
import signal
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import pytest

from harness.model.reader import read_model
from tests.delegate_behaviours import external
from tests.made_up import faulty
from tests.support import TINY_CNN, require_linux_x86_64, shared, wait_until


@pytest.fixture
def locate(cli, plugin):
    def run(model, *flags, **options):
        delegate = external(plugin, computes="fp32", **options)
        return cli("locate", cli.write("m.tflite", model), "--delegate", delegate, "--out", "out", "--json", *flags)

    return run


def blamed(result):
    return [(finding["nodes"], finding["cause"]) for finding in result.json["findings"]]


@pytest.mark.parametrize("place", [1, 149, 299])
@pytest.mark.parametrize(
    ("fault", "before", "cause"), [("wrong", 0, "wrong_result"), ("fused", 1, "wrong_result"), ("crash", 0, "crash")]
)
def test_one_fault_among_300_nodes_takes_30_jobs_at_most(locate, place, fault, before, cause):
    result = locate(faulty.chain(300, {place}), abs=fault)
    assert (result.status, blamed(result)) == (1, [(list(range(place - before, place + 1)), cause)])
    assert (result.json["findings"][0]["op"], result.json["findings"][0]["name"]) == ("ABS", f"layer_{place}")
    # One more asks the runtime what it can do.
    assert result.json["searches"][0]["jobs"] < 30


@pytest.mark.parametrize(("fault", "symptom"), [("hang", "hang"), ("refuse", "refusal")])
def test_a_hang_and_a_refusal_have_a_node_too(locate, fault, symptom):
    result = locate(faulty.chain(4, {2}), "--timeout", 1, abs=fault)
    assert (blamed(result), result.json["searches"][0]["symptom"]) == ([([2], "crash")], symptom)


def test_a_crash_that_comes_every_time_and_needs_two_nodes_is_laid_on_both(locate):
    result = locate(faulty.chain(9, {4}), abs="crash_fused")
    assert (blamed(result), result.json["searches"][0]["tries"]) == ([([3, 4], "crash")], 1)
    assert result.json["findings"][0]["reproducer_facts"]["is_steady"]


@pytest.mark.parametrize("fault", ["crash_at_times", "crash_at_times_alone"])
@pytest.mark.parametrize("place", [3, 20, 39])
def test_a_crash_that_does_not_always_come_is_laid_on_its_node_alone(cli, locate, fault, place):
    result = locate(faulty.chain(40, {place}), abs=fault, tally=cli.folder / "tally")
    assert (blamed(result), result.json["searches"][0]["tries"]) == ([([place], "crash")], 6)
    assert not result.json["findings"][0]["reproducer_facts"]["is_steady"]
    assert "does not come every time" in (cli.folder / "out/report.html").read_text()


def test_no_node_is_blamed_where_the_delegate_crashes_on_anything_now_and_then(cli, locate):
    result = locate(faulty.chain(40, {20}), mode="crash_at_times", tally=cli.folder / "tally")
    assert (result.status, blamed(result), result.json["searches"][0]["narrowed_to"]) == (1, [], [0, 39])


# The stand-in has no other setting, and XNNPACK does not crash, so here XNNPACK's third process is made to.
REMEDY_THAT_CRASHES_AT_TIMES = """
from harness.locate.delegate.whole_model import WholeModel, WholeRun
run, names = WholeModel.run, []
def crashing(whole, kernels):
    names.append(kernels.name)
    return WholeRun("wrong", "killed", "crash") if names.count("xnnpack") == 3 else run(whole, kernels)
WholeModel.run = crashing
import harness.__main__
"""


def test_one_lucky_process_is_no_remedy_for_a_crash(cli, locate):
    cli.command = [sys.executable, "-c", REMEDY_THAT_CRASHES_AT_TIMES]
    result = locate(faulty.chain(4, {2}), abs="crash")
    (remedy,) = result.json["searches"][0]["remedies"]
    assert (remedy["delegate"], remedy["result"], result.json["findings"][0]["remedy"]) == ("xnnpack", "wrong", None)


# The stand-in has no other precision, so here it gets one at which the first three processes get through.
PRECISION_THAT_CRASHES_AT_TIMES = """
from harness.locate.delegate import causes, remedies
causes.at_the_other_precision = lambda delegate: remedies.changed(delegate, computes="fp16", abs="crash_at_times_alone")
import harness.__main__
"""


def test_one_lucky_process_does_not_clear_a_precision_of_a_crash(cli, locate):
    cli.command = [sys.executable, "-c", PRECISION_THAT_CRASHES_AT_TIMES]
    (finding,) = locate(faulty.chain(4, {2}), abs="crash", tally=cli.folder / "tally").json["findings"]
    assert (finding["fails_at"], finding["works_at"]) == (["fp16", "fp32"], [])


def test_neighbours_in_the_graph_need_not_be_neighbours_in_the_file(locate):
    assert blamed(locate(faulty.two_branches(10, with_abs={11}), abs="fused")) == [([9, 11], "wrong_result")]


@pytest.mark.parametrize("fault", ["wrong", "crash"])
def test_two_faults_are_both_found_and_each_gets_a_reproducer(locate, fault):
    result = locate(faulty.chain(30, {5, 20}), abs=fault)
    assert [nodes for nodes, _ in blamed(result)] == [[5], [20]]
    assert [finding["reproducer"] for finding in result.json["findings"]] == ["out/reproducer", "out/reproducer-2"]


def test_faults_side_by_side_are_both_blamed(locate):
    assert [nodes for nodes, _ in blamed(locate(faulty.two_branches(5, with_abs={4, 5}), abs="wrong"))] == [[4], [5]]


def test_a_node_that_computes_a_constant_is_named_with_its_reader(locate):
    (finding,) = locate(faulty.with_a_computed_constant(), abs="wrong").json["findings"]
    assert (finding["nodes"], finding["helpers"]) == ([0, 1], [0])


def test_no_node_is_blamed_where_the_delegate_refuses_anything(locate):
    result = locate(faulty.chain(6, {3}), mode="refuse")
    assert (result.status, blamed(result), result.json["searches"][0]["narrowed_to"]) == (1, [], [0, 5])


def test_a_fault_that_only_a_cut_has_is_neither_a_mismatch_nor_blamed(cli, locate, plugin):
    assert locate(faulty.chain(9, {8}), mode="wrong_last_neg").status == 0
    # Here every NEG is wrong alone, and so is every prefix that ends in one. The real fault needs two nodes.
    delegate = external(plugin, computes="fp32", mode="wrong_last_neg", abs="fused")
    (cell,) = cli.once("m.tflite", "--delegate", delegate).cells
    assert (cell["status"], cell["output_check"]["wrong_nodes"]) == ("mismatch", [])
    found = cli("locate", "m.tflite", "--delegate", delegate, "--json")
    assert found.status == 1
    assert all(8 in nodes for nodes, _ in blamed(found))
    assert found.json["findings"] or found.json["searches"][0]["narrowed_to"][1] == 8


def test_the_reproducer_fails_with_the_runtime_alone_and_says_what_it_holds(cli, locate, plugin):
    np.save(cli.folder / "mine.npy", np.arange(16, dtype=np.float32))
    (finding,) = locate(faulty.chain(9, {4}), "--input", "mine.npy", abs="wrong").json["findings"]
    folder = cli.folder / finding["reproducer"]
    assert [node.name for node in read_model(folder / "model.tflite").subgraphs[0].operators] == ["ABS"]
    assert (finding["reproducer_facts"]["holds_inputs"], finding["reproducer_facts"]["weight_bytes"]) == (True, 0)
    expected, got = (np.load(folder / f"{name}.npz")["output_0"] for name in ("expected", "got"))
    np.testing.assert_allclose(got, 1.5 * expected)
    script = subprocess.run([sys.executable, folder / "reproduce.py"], capture_output=True, text=True)
    assert (script.returncode, "is off by up to 7.5" in script.stdout) == (1, True), script.stderr
    assert "harness" not in (folder / "reproduce.py").read_text().replace(str(plugin), "")
    again = cli.once(
        folder / "model.tflite", "--input", folder / "inputs.npz", "--delegate", external(plugin, abs="wrong")
    )
    assert again.statuses == ["mismatch"]
    report = (folder / "bug-report.md").read_text()
    assert all(words in report for words in ("ABS", "runtime: litert", "SHA-256", "device: "))
    assert finding["remedy"] == "xnnpack"


def test_ctrl_c_keeps_how_far_it_got(cli, plugin):
    model = cli.write("m.tflite", faulty.chain(40, {25}))
    process = cli.start("locate", model, "--delegate", external(plugin, abs="hang"), "--timeout", 2, "--out", "out")
    seen = set()
    # Each cut is a file for as long as it runs. The first reads every layer, and the second passes.
    wait_until(
        lambda: (
            seen.update((cli.folder / "tmp").glob("*/*.tflite"))
            or any(len(read_model(path).subgraphs[0].operators) < 40 for path in hanging(seen))
        )
    )
    process.send_signal(signal.SIGINT)
    result = cli.finish(process)
    stored = json.loads((cli.folder / "out/locate.json").read_text())
    first, last = stored["searches"][0]["narrowed_to"]
    assert (result.status, stored["interrupted"], 0 < first <= 25 <= last) == (130, True, True)
    assert f"among nodes {first} to {last}" in " ".join(result.stdout.split())


def hanging(paths):
    """Those that have been there for half a second."""
    for path in paths:
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > 0.5:
                yield path


def test_a_mismatch_names_its_node_or_a_command_that_finds_it(cli, plugin):
    cli.write("my model.tflite", faulty.chain(9, {4}))
    delegates = f"{external(plugin, abs='wrong')},{external(plugin, abs='fused')}"
    alone, fused = cli.once("my model.tflite", "--delegate", delegates, "--seed", 3).cells
    assert (alone["output_check"]["wrong_nodes"], fused["output_check"]["wrong_nodes"]) == ([4], [])
    assert 'Node 4, ABS "layer_4", is wrong' in alone["message"]
    command = shlex.split(fused["message"].partition("To find the node: tflite-harness ")[2])
    assert command[-2:] == ["--seed", "3"]
    assert blamed(cli(*command, "--json")) == [([3, 4], "wrong_result")]


@pytest.mark.parametrize(("failure", "words"), [("refusal", "out of bounds"), ("crash", "SIGFPE")])
def test_a_failure_that_the_reference_shares_is_not_the_delegate_s(cli, failure, words):
    require_linux_x86_64()
    result = cli("locate", cli.write("m.tflite", faulty.failing_in_time(failure)), "--delegate", "xnnpack", "--json")
    (search,) = result.json["searches"]
    assert (result.status, search["result"], search["remedies"], blamed(result)) == (3, "not_run", [], [])
    assert ("so does builtin" in search["message"], search["message"].count(words)) == (True, 2)


# No model crashes the builtin kernels only when it is cut, and does so every time.
FAILING_TRACE = """
from harness.measure.passes.check import examination
from harness.runner.connection import RunnerFailure
def fail(*_):
    raise RunnerFailure("crashed", "invoke", "killed by {0}", signal="{0}")
examination.take_trace = fail
import harness.__main__
"""


@pytest.mark.parametrize(("killed_by", "expected"), [("SIGABRT", (3, "not_run")), ("SIGKILL", (1, "wrong"))])
def test_a_reference_that_crashes_on_a_cut_clears_the_delegate_unless_memory_ran_out(cli, locate, killed_by, expected):
    cli.command = [sys.executable, "-c", FAILING_TRACE.format(killed_by)]
    result = locate(faulty.chain(4, {2}), abs="crash")
    assert (result.status, result.json["searches"][0]["result"]) == expected


@pytest.mark.slow
def test_nothing_is_blamed_on_xnnpack(cli):
    models = [path for path in shared("models").glob("*.tflite") if path.stat().st_size < 900_000]
    for path in models:
        cli.write(f"models/{path.name}", path.read_bytes())
    result = cli("locate", "models", "--delegate", "xnnpack", "--json")
    assert result.json["findings"] == []
    searches = {(search["model"], search["signature"]): search for search in result.json["searches"]}
    # The builtin SVDF kernel writes past this model's buffers, so which processes survive it is a matter of luck.
    assert searches.pop(("micro_keyword_scrambled_8bit.tflite", None))["result"] != "wrong"
    results = {model: search["result"] for model, search in searches.items()}
    assert set(results.values()) == {"right", "not_run"}, results


def test_what_cannot_be_looked_into_is_said(cli):
    absent = cli("locate", TINY_CNN, "--delegate", "gpu")
    assert (absent.status, "was not checked: no usable GPU" in absent.stdout) == (3, True)
    assert cli("locate", TINY_CNN).status == 0
    assert "Name another --delegate" in cli("locate", TINY_CNN, "--delegate", "builtin").error
    assert "CPU kernels" in cli("locate", TINY_CNN, TINY_CNN, "--delegate", "gpu").error
    cli.write("taken/notes.txt", "mine")
    assert "nothing is overwritten" in cli("locate", TINY_CNN, "--out", "taken").error
    assert "Add precision=fp16" in cli("locate", TINY_CNN, "--delegate", "gpu:accumulate=fp32").error
    assert "as in 14+15" in cli("locate", TINY_CNN, "--delegate", "gpu:cpu_nodes=1-3").error
