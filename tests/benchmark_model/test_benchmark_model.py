import ast
import hashlib
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import harness
from harness.benchmark_model.delegates import choose_delegate
from harness.benchmark_model.flags import HONOURED, NOTED, REFUSED, SPELLINGS, parse_flags
from harness.benchmark_model.session import Session
from harness.benchmark_model.timings import Stat
from harness.errors import HarnessError
from harness.progress import Progress
from tests.made_up import toy_models
from tests.support import ROOT, TINY_CNN, asset, shared

BRIEF = ("--num_runs=3", "--min_secs=0", "--warmup_min_secs=0")
NUMBER = r"([0-9.e+]+)"
COUNT = rf"count=(\d+) first=(\d+) curr=(\d+) min=(\d+) max=(\d+) avg={NUMBER} std=(\d+)"
TIMINGS = (
    r"Inference timings in us: Init: (\d+), First inference: (\d+), "
    rf"Warmup \(avg\): {NUMBER}, Inference \(avg\): {NUMBER}"
)
MEMORY = rf"Memory footprint delta from the start of the tool \(MB\): init={NUMBER} overall={NUMBER}"


@pytest.fixture
def benchmark(in_process):
    def benchmark(*arguments):
        printed = []
        words = list(map(str, arguments))
        Session(parse_flags(words), words, Progress(), printed.append).run()
        return "".join(printed)

    return benchmark


def test_what_parses_the_originals_output_parses_ours_and_gets_the_stored_figures(cli):
    result = cli(
        "benchmark-model",
        f"--graph={TINY_CNN}",
        "--use_xnnpack=true",
        "--min_secs=0.1",
        "--warmup_runs=4",
        "--warmup_min_secs=0",
        "--report_peak_memory_footprint=true",
        "--out",
        "out",
    )
    original = shared("android-samples/benchmark-external-full-2.15.txt").read_text()
    for pattern in (
        COUNT,
        TIMINGS,
        MEMORY,
        r"Initialized session in [0-9.]+ms\.",
        r"Running benchmark for at least \d+ iterations and at least [0-9.]+ seconds "
        r"but terminate if exceeding 150 seconds\.",
    ):
        assert len(re.findall(pattern, result.stdout)) == len(re.findall(pattern, original)) > 0
    samples = pd.read_csv(cli.folder / "out/samples.csv")
    phases_us = [samples[samples.phase == phase].latency_ns.to_numpy() / 1000 for phase in ("warmup", "timed")]
    for printed, us in zip(re.findall(COUNT, result.stdout), phases_us, strict=True):
        expected = (us.size, *map(int, (us[0], us[-1], us.min(), us.max())), us.mean(), int(us.std()))
        assert tuple(map(float, printed)) == pytest.approx(expected, rel=1e-5)
    (cell,) = cli("report", "out", "--json").cells
    init, first, *_ = map(float, re.search(TIMINGS, result.stdout).groups())
    assert (init, first, cell["runs"]) == (cell["init_ns"] // 1000, cell["first_ns"] // 1000, phases_us[1].size)
    at_start, overall = map(float, re.search(MEMORY, result.stdout).groups())
    assert 0 < at_start <= overall == pytest.approx((cell["peak_rss_bytes"] - cell["baseline_rss_bytes"]) / 2**20, 1e-4)
    assert "XNNPACK delegate, and the model graph will be completely executed" in result.stdout
    assert "Overall peak memory footprint (MB)" in result.stdout


@pytest.mark.parametrize(
    ("values", "line"),
    [
        ([], "count=0"),
        ([7.9], "count=1 curr=7"),
        ([5, 5], "count=2 curr=5(all same)"),
        (
            [2e6, 1e6, 703703],
            "count=3 first=2000000 curr=703703 min=703703 max=2000000 avg=1.23457e+06 std=554594 "
            "p5=703703 median=1000000 p95=2000000",
        ),
    ],
)
def test_the_count_line(values, line):
    assert Stat(np.array(values, float)).line() == line


def ends_at(limit_s, spans_s):
    """The pause before the last burst is not in its deadline."""
    return spans_s[-2] - np.diff(spans_s).max() <= limit_s <= spans_s[-1]


@pytest.mark.parametrize(
    ("flags", "holds"),
    [
        ("--num_runs=7 --min_secs=0", lambda runs, _: runs == 7),
        ("--num_runs=2 --min_secs=0.2", lambda runs, spans_s: runs > 2 and ends_at(0.2, spans_s)),
        ("--num_runs=999999 --max_secs=0.2", lambda runs, spans_s: ends_at(0.2, spans_s)),
        ("--num_runs=4 --min_secs=0 --run_delay=0.05", lambda runs, spans_s: runs == 4 and spans_s[-1] > 0.15),
        ("--num_runs=4 --min_secs=0 --run_delay=9 --run_frequency=10", lambda _, spans_s: 0.15 < spans_s[-1] < 9),
    ],
)
def test_the_run_count_rule(benchmark, flags, holds):
    benchmark(
        f"--graph={TINY_CNN}", "--warmup_runs=0", "--warmup_min_secs=0", "--no-check", "--out=out", *flags.split()
    )
    samples = pd.read_csv("out/samples.csv")
    assert set(samples.phase) == {"timed"}
    assert holds(len(samples), ((samples.start_ns + samples.latency_ns - samples.start_ns[0]) / 1e9).tolist())


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", "xnnpack"),
        ("--use_xnnpack=false", "builtin"),
        ("--xnnpack_force_fp16=true", "xnnpack"),
        ("--use_xnnpack=1 --xnnpack_force_fp16=true --use_xnnpack=0", "xnnpack:fp16=true"),
        ("--use_gpu=true", "gpu:precision=fp16"),
        ("--use_gpu=true --use_xnnpack=true --use_nnapi=false", "gpu:precision=fp16"),
        ("--use_gpu=true --gpu_precision_loss_allowed=false --gpu_backend=gl", "gpu:precision=fp32:backend=opengl"),
        (
            "--use_gpu=1 --use_xnnpack=0 --max_delegated_partitions=3",
            "gpu:precision=fp16:partitions=3:leftovers=builtin",
        ),
        (
            "--use_nnapi=true --nnapi_accelerator_name=a:b --allow_fp16=true",
            "nnapi:accelerator=a:b:fp16=true:partitions=0",
        ),
    ],
)
def test_delegate_flags(flags, expected):
    assert str(choose_delegate(parse_flags(flags.split()))) == expected


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--use_gpuu=true", "Did you mean 'use_gpu'"),
        ("--use_gpu", "Write --use_gpu=true"),
        ("--num_threads 4", "with no space"),
        ("--num_runs=1.5", "whole number"),
        ("--use_hexagon=true", "--use_hexagon cannot be honoured"),
        ("--use_npu=true", "--use_npu is not a flag of the classic"),
        ("--use_gpu=true --gpu_backend=vulkan", "no such back end"),
        ("--use_xnnpack=true --use_gpu=true", "after that flag"),
        ("--use_gpu=true --use_nnapi=true", "together"),
        ("--require_full_delegation=true", "explicit delegate"),
        ("--num_runs=0 --min_secs=0", "no run to time"),
        ("--op_profiling_output_mode=proto", "cannot be honoured"),
        ("--input_layer=b --input_layer_shape=1,4", "each of the model's 2 inputs"),
        ("--input_layer=a,b --input_layer_shape=1,4:1,4", "not in its place"),
        ("--input_layer=b,a", "one shape for each"),
        ("--input_layer=b,a --input_layer_shape=1,4:-1,4", "no shape"),
        ("--input_layer=b,a --input_layer_shape=1,4:4", "another rank"),
        ("--input_layer_value_range=a,0,1", "not in --input_layer"),
        ("--input_layer=b,a --input_layer_shape=1,4:1,4 --input_layer_value_files=a:m.tflite", "takes 16"),
        ("--runtime=litert --runtime=python:PYTHON", "one result"),
    ],
)
def test_refusals(benchmark, flags, expected):
    Path("m.tflite").write_bytes(toy_models.binary())
    with pytest.raises(HarnessError, match=re.escape(expected)):
        benchmark("--graph=m.tflite", *(word.replace("PYTHON", sys.executable) for word in flags.split()))
    assert not Path("reports").exists()


def test_only_a_delegate_that_was_asked_for_must_take_a_node(cli):
    graph = f"--graph={cli.write('m.tflite', toy_models.unary('SIGN'))}"
    default = cli("benchmark-model", graph, *BRIEF, "--print_preinvoke_state=true")
    assert (default.status, "builtin kernels ran" in default.stdout, "Explicitly" in default.stdout) == (0, True, False)
    assert "WARN: --print_preinvoke_state does nothing" in default.stdout
    assert [entry["delegate"] for entry in cli("report", "reports", "--json").cells] == ["builtin"]
    explicit = cli("benchmark-model", graph, *BRIEF, "--use_xnnpack=true")
    assert (explicit.status, "count=" in explicit.stdout) == (3, False)
    assert "Though XNNPACK delegate is explicitly applied" in explicit.stdout
    assert explicit.stderr.endswith("ERROR: Benchmarking failed.\n")


def test_an_external_delegate_with_each_state_of_xnnpack(cli, plugin):
    flags = (f"--graph={cli.write('m.tflite', toy_models.negations())}", f"--external_delegate_path={plugin}", *BRIEF)
    for name, more, helped in (("default", (), 1), ("off", ("--use_xnnpack=false",), 0)):
        result = cli("benchmark-model", *flags, *more, "--out", name)
        assert "EXTERNAL delegate, and the model graph will be partially executed by the delegate w/ 2" in result.stdout
        assert cli("report", name, "--json").cells[0]["placement"]["left_to_xnnpack"] == helped
    assert "Disallowed CPU fallback" in cli("benchmark-model", *flags, "--require_full_delegation=true").stderr
    wrong = cli("benchmark-model", *flags, "--external_delegate_options=mode:wrong")
    assert (wrong.status, "is off by" in wrong.stderr, "count=" in wrong.stdout) == (3, True, False)


def test_inputs_by_position_with_colons_and_the_files_that_it_writes(benchmark):
    Path("m.tflite").write_bytes(toy_models.binary("SUB", dtype="int32"))
    values = np.arange(8, dtype="<i4")
    Path("b:raw.png").write_bytes(values.tobytes())
    printed = benchmark(
        *("--graph=m.tflite", *BRIEF, "--input_layer=serving_default_b:0,made_up", "--input_layer_shape=2,4:2,4"),
        *("--input_layer_value_files=serving_default_b::0:b::raw.png", "--benchmark_name=mine"),
        "--input_layer_value_range=made_up,3,3:serving_default_b::0,0,1",
        *("--output_filepath=y.bin", "--output_proto_filepath=y.pb", "--result_file_path=result.pb"),
    )
    assert Path("y.bin").read_bytes() == (values - 3).tobytes()
    assert "'made_up' is taken by its position" in printed
    # Read by Google's own classes.
    script = """
import json, pathlib
from tensorflow.core.example.example_pb2 import Example
from google.protobuf import empty_pb2, unknown_fields
def fields(data):
    return {f.field_number: f.data for f in unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(data))}
(feature,) = Example.FromString(pathlib.Path("y.pb").read_bytes()).features.feature.values()
result = fields(pathlib.Path("result.pb").read_bytes())
print(json.dumps([list(feature.int64_list.value), result[1].decode(), fields(result[2])[1], fields(result[4])[2]]))
"""
    outputs, name, average_bits, runs = json.loads(
        subprocess.check_output([asset("tensorflow/bin/python"), "-c", script])
    )
    assert (outputs, name, runs) == ((values - 3).tolist(), "mine", 3)
    average_ms = np.uint32(average_bits).view(np.float32)
    assert 1000 * average_ms == pytest.approx(float(re.search(TIMINGS, printed)[4]), rel=1e-4)


def test_signatures_dry_runs_and_profiles(benchmark):
    Path("m.tflite").write_bytes(toy_models.two_signatures())
    assert re.findall(r"Signature: (\w+)", benchmark("--graph=m.tflite", "--list_signatures=true")) == [
        "square",
        "sign",
    ]
    with pytest.raises(HarnessError, match="give --signature_to_run_for"):
        benchmark("--graph=m.tflite")
    dry = benchmark("--graph=m.tflite", "--signature_to_run_for=square", "--dry_run=true")
    assert re.findall("count=.*", dry) == ["count=0"] * 2
    assert re.search(TIMINGS, dry).groups()[1:] == ("0", "0", "0")
    assert re.search(MEMORY, dry.splitlines()[-1])
    assert not Path("reports").exists()
    benchmark(
        f"--graph={TINY_CNN}",
        *BRIEF,
        "--use_xnnpack=false",
        "--enable_op_profiling=true",
        "--profiling_output_csv_file=p.csv",
    )
    rows = [line.split(", ") for line in Path("p.csv").read_text().split("Run Order")[2].splitlines()[1:]]
    assert [row[0] for row in rows[:7]] == ["node type", *["CONV_2D"] * 3, "MEAN", "FULLY_CONNECTED", "SOFTMAX"]
    assert rows[6][4] == "100%"


def skeleton(text):
    """The lines with each figure and its padding taken out, and sorted within the tables that are sorted by time."""
    lines = re.sub(r" *(?<![\w/:])[0-9][0-9.]*(e[+-][0-9]+)?", "#", re.sub(r" p5=.*", "", text)).splitlines()
    tables = "\n".join(line for line in lines if "Note:" not in line).split("\n=====")
    return [
        len(table.splitlines()) if "Top by" in table else sorted(table.splitlines()) if "Summary" in table else table
        for table in tables
    ]


@pytest.mark.parametrize(
    ("sample", "flags"),
    [
        ("memory.txt", ["--report_peak_memory_footprint=true"]),
        ("profile.txt", ["--enable_op_profiling=true"]),
        ("profile.csv", ["--enable_op_profiling=true", "--profiling_output_csv_file=p.csv"]),
    ],
)
def test_the_output_is_the_real_programs_but_for_its_figures(cli, sample, flags):
    graph = f"--graph={shared('models/tiny_kws_ref_model_float32.tflite')}"
    result = cli("benchmark-model", graph, "--use_xnnpack=false", "--num_runs=5", *BRIEF[1:], *flags)
    assert result.stderr == ""
    ours, real = result.stdout, shared(f"android-samples/benchmark_model_2.14.1_{sample}").read_text()
    if sample.endswith(".csv"):
        ours = (cli.folder / "p.csv").read_text()
    else:
        ours, real = (text[text.index("INFO: Running benchmark") :] for text in (ours, real))
    assert skeleton(ours) == skeleton(real)


def test_no_warm_up_prints_zeros_and_a_usage_error_ends_as_the_real_ones_do(cli):
    cold = cli("benchmark-model", f"--graph={TINY_CNN}", *BRIEF, "--warmup_runs=0")
    assert re.search(TIMINGS, cold.stdout).groups()[1:3] == ("0", "0")
    refused = cli("benchmark-model", "--graph=nowhere.tflite")
    assert refused.status == 2
    assert re.fullmatch(r"ERROR: Cannot read the model.*\nERROR: Benchmarking failed.\n", refused.stderr)


def test_a_urls_query_is_not_stored_and_the_check_can_be_left_on(benchmark, server):
    server.body = TINY_CNN.read_bytes()
    server.length = len(server.body)
    url = f"{server.url}/m.tflite?token=secret#sha256={hashlib.sha256(server.body).hexdigest()}"
    benchmark(f"--graph={url}", "--min_secs=0", "--warmup_min_secs=0", "--no-check=false", "--out=out")
    stored = Path("out/run.json").read_text()
    assert "secret" not in stored
    assert json.loads(stored)["outcomes"][0]["output_check"]["result"] == "match"


def test_advice_names_its_own_flags_and_a_failure_prints_no_time(cli):
    # XNNPACK cannot take the empty tensor that z = 0 gives.
    layers = ("--input_layer=x,y,z", "--input_layer_shape=8,42,1024:1,90,1024:1,1", "--input_layer_value_range=z,0,0")
    refused = cli("benchmark-model", f"--graph={shared('models/litert_dynamic_shapes.tflite')}", *BRIEF, *layers)
    assert "try --use_xnnpack=false" in refused.stderr
    lstm = f"--graph={shared('models/micro_trained_lstm.tflite')}"
    unprofiled = cli("benchmark-model", lstm, "--enable_op_profiling=true", *BRIEF)
    assert (unprofiled.status, "count=" in unprofiled.stdout) == (3, False)


def test_the_manual_gives_each_flag_its_status():
    rows = re.findall(r"^\| (`.*?) \| (\w+) \|", (ROOT / "docs" / "benchmark-model.md").read_text(), re.MULTILINE)
    documented = {name: status for names, status in rows for name in re.findall(r"`(\w+)`", names)}
    tables = {"honoured": HONOURED, "noted": NOTED, "refused": REFUSED}
    assert documented == {name: status for status, names in tables.items() for name in names}


def test_a_name_that_looks_like_a_flag_is_quoted_as_it_is(cli):
    result = cli("benchmark-model", "--graph=models --input/m.tflite")
    assert "models --input/m.tflite" in result.stderr


def test_no_message_of_the_engine_names_a_flag_that_benchmark_model_spells_otherwise():
    flag = re.compile(rf"(?<![\w-])({'|'.join(SPELLINGS)})(?![\w-])")
    unspelt = []
    for package in ("analysis", "inputs", "measure", "outputs", "plan", "runner", "targets"):
        for path in (Path(harness.__file__).parent / package).rglob("*.py"):
            nodes = list(ast.walk(ast.parse(path.read_text())))
            docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
            calls = [node for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func) == "spelt"]
            texts = {node for node in nodes if isinstance(node, ast.Constant)} - docstrings
            unspelt += [node.value for node in texts - {call.args[0] for call in calls} if flag.search(str(node.value))]
    assert unspelt == []
