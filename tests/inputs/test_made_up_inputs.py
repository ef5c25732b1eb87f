"""Made-up inputs are valid for the model, the same for its rivals, and their limits are stated."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.inputs.feeding.bound_inputs import InputBinder
from harness.inputs.request import InputRequest
from harness.measure.diagnosis import diagnose
from harness.model.flow.forward import Forward
from harness.model.flow.spans import Span
from harness.model.reader import read_model
from harness.model.writer import ModelWriter, Options
from harness.runner.connection import RunnerFailure
from tests.made_up import toy_models
from tests.made_up.toy_models import Chain, ints
from tests.support import STORED, TINY_CNN, codes, shared

BUILTIN = ("--delegate", "builtin")
ABOUT_MADE_UP_VALUES = {"data_dependent", "empty_output", "non_finite_output", "dynamic_dimension"}


def warning(cell, code):
    return next(entry["message"] for entry in cell["warnings"] if entry["code"] == code)


def bind(path, seed=0):
    model = read_model(path)
    return InputBinder(InputRequest(seed), model.signatures).bind(model, model.signatures[0], {})


def ranges(workload):
    return {feed.port.name: (feed.bounds.low, feed.bounds.high) for feed in workload.feeds}


def interpret(workload):
    """The outputs of a plain Interpreter, which raises on an index out of bounds."""
    runtime = pytest.importorskip("ai_edge_litert.interpreter")
    resolver = runtime.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = runtime.Interpreter(str(workload.model.file.path), experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()
    for feed in workload.feeds:
        interpreter.set_tensor(feed.port.tensor_index, feed.sample(0))
    interpreter.invoke()
    return [interpreter.get_tensor(port.tensor_index) for port in workload.signature.outputs]


def ids(chain, name="ids", size=32):
    return chain.input(name, [size], "int32")


def floats(chain, name="x"):
    return chain.input(name, [4, 16])


def as_floats(chain, name):
    return chain.op("CAST", chain.input(name, [4, 16], "int32"), dtype="float32")


def softmax(chain, scores):
    return chain.op("SOFTMAX", scores, options=Options("SoftmaxOptions", {0: np.float32(1)}))


def masked(chain, dtype, hide):
    mask = chain.input("mask", [4, 16], dtype)
    return softmax(chain, chain.op("ADD", floats(chain), hide(chain.op("CAST", mask, dtype="float32"))))


def sliced(chain):
    begin = chain.op("CONCATENATION", ints(0), ids(chain, "at", 1), shape=[2])
    return chain.op("SLICE", floats(chain), begin, ints(4, 6), shape=[4, 6])


def filter_bank(chain):
    bank = chain.op("FULLY_CONNECTED", floats(chain), np.eye(16, dtype=np.float32), np.zeros(16, np.float32))
    return chain.op("LOG", chain.op("ADD", bank, 1e-6))


def steps_through_a_table(chain):
    """for i in range(n): table[i]"""
    n = chain.input("n", [1], "int32")
    operands = [chain.graph.constant(ints(0)), n, chain.graph.constant(np.zeros((1, 2), np.float32))]
    results = [chain.graph.tensor([1], "int32"), chain.graph.tensor([1], "int32"), chain.graph.tensor([1, 2])]
    chain.graph.operator("WHILE", operands, results, Options("WhileOptions", {0: np.int32(1), 1: np.int32(2)}))
    for part in ("condition", "body"):
        inner = Chain(chain.model, None)
        i, limit, _ = ids(inner, "i", 1), ids(inner, "n", 1), inner.input("row", [1, 2])
        if part == "condition":
            inner.finish(inner.op("LESS", i, limit, dtype="bool"))
        else:
            inner.finish(inner.op("ADD", i, 1), limit, inner.lookup(i, 12))
    return results[2]


GRAPHS = {
    "an offset": (lambda c: c.lookup(c.op("ADD", ids(c), 2), 64), {"ids": (0, 61)}),
    "ids that start high": (lambda c: c.lookup(c.op("SUB", ids(c), 500), 20), {"ids": (500, 519)}),
    "counted from the end": (lambda c: c.lookup(c.op("SUB", 9, ids(c)), 10), {"ids": (0, 9)}),
    "a stride": (lambda c: c.lookup(c.op("ADD", c.op("MUL", ids(c), 4), 1), 40), {"ids": (0, 9)}),
    "a bucket": (lambda c: c.lookup(c.op("FLOOR_DIV", ids(c), 4), 10), {"ids": (0, 39)}),
    "a wrapped index": (lambda c: c.lookup(c.op("FLOOR_MOD", ids(c), 10), 10), {"ids": (0, 99)}),
    "two inputs summed": (lambda c: c.lookup(c.op("ADD", ids(c, "a"), ids(c, "b")), 21), {"a": (0, 10), "b": (0, 10)}),
    "a position plus a range": (
        lambda c: c.lookup(c.op("ADD", ids(c, "at", 1), np.arange(8, dtype=np.int32), shape=[8]), 32),
        {"at": (0, 24)},
    ),
    "a running sum": (
        lambda c: c.lookup(c.op("CUMSUM", ids(c), np.int32(0), options=Options("CumsumOptions")), 40),
        {"ids": (0, 1)},
    ),
    "a length less one": (lambda c: c.lookup(c.op("SUB", ids(c), 1), 16), {"ids": (1, 16)}),
    "a float that is cast": (
        lambda c: c.lookup(c.op("CAST", c.op("MUL", floats(c), 255), dtype="int32"), 256),
        {"x": (0.1, 1)},
    ),
    "a slice's start": (sliced, {"at": (0, 10), "x": (-1, 1)}),
    "a slice's length": (
        lambda c: c.op(
            "STRIDED_SLICE",
            floats(c),
            ints(0),
            ids(c, "n", 1),
            ints(1),
            shape=[-1, 16],
            options=Options("StridedSliceOptions"),
        ),
        {"n": (1, 4), "x": (-1, 1)},
    ),
    "a scatter": (
        lambda c: c.op(
            "SCATTER_ND", c.input("at", [4, 1], "int32"), floats(c), ints(9, 16), shape=[9, 16], dtype="float32"
        ),
        {"at": (0, 8), "x": (-1, 1)},
    ),
    "a loop's counter": (steps_through_a_table, {"n": (0, 12)}),
    "a logarithm": (lambda c: c.op("LOG", c.op("ADD", c.op("MUL", floats(c), 4), 2)), {"x": (-0.35, 1)}),
    "a logarithm that is safe": (lambda c: c.op("LOG", c.op("ADD", floats(c), 1)), {"x": (-1, 1)}),
    "a filter bank": (filter_bank, {"x": (0.1, 1)}),
    "a root of a square": (lambda c: c.op("SQRT", c.op("SQUARE", floats(c))), {"x": (-1, 1)}),
    "a root of less": (lambda c: c.op("SQRT", c.op("SUB", 0.5, floats(c))), {"x": (-1, 0.35)}),
    "a power": (lambda c: c.op("POW", c.op("MUL", floats(c), 2), 0.3), {"x": (0.1, 1)}),
    "a whole power": (lambda c: c.op("POW", c.op("MUL", floats(c), 2), 3), {"x": (-1, 1)}),
    "a divisor": (lambda c: c.op("FLOOR_DIV", 100, c.op("SUB", ids(c), 3)), {"ids": (4, 99)}),
    "a negative divisor": (lambda c: c.op("DIV", 1, c.op("SUB", floats(c), 2)), {"x": (-1, 1)}),
    "a mask": (
        lambda c: masked(c, "int32", lambda m: c.op("MUL", c.op("SUB", 1, m), -3.4e38)),
        {"mask": (0, 1), "x": (-1, 1)},
    ),
    "a folded float mask": (
        lambda c: masked(c, "float32", lambda m: c.op("SUB", c.op("MUL", m, 1e4), 1e4)),
        {"mask": (0, 1), "x": (-1, 1)},
    ),
    "a causal mask with no softmax": (
        lambda c: c.op(
            "ADD",
            floats(c),
            c.op("MUL", c.op("SUB", 1, c.op("MUL", as_floats(c, "mask"), np.tri(4, 16, dtype=np.float32))), -3.4e38),
        ),
        {"mask": (0, 1), "x": (-1, 1)},
    ),
    "a mask that selects": (
        lambda c: c.op(
            "SELECT_V2",
            c.op("EQUAL", as_floats(c, "mask"), 0, dtype="bool"),
            np.float32(-1e9),
            floats(c),
            dtype="float32",
        ),
        {"mask": (0, 1), "x": (-1, 1)},
    ),
    "a mask that weighs": (lambda c: c.op("MUL", floats(c), as_floats(c, "mask")), {"mask": (0, 1), "x": (-1, 1)}),
    "too large a remainder": (lambda c: c.lookup(c.op("FLOOR_MOD", ids(c), 32), 16), {"ids": (0, 15)}),
    "a quotient as an index": (lambda c: c.lookup(c.op("FLOOR_DIV", 100, ids(c)), 16), {"ids": (7, 99)}),
    "a root of a logarithm": (lambda c: c.op("SQRT", c.op("LOG", floats(c))), {"x": (1.09, 1.9)}),
    "a logit": (
        lambda c: c.op("LOG", c.op("DIV", (p := floats(c)), c.op("SUB", 1, p))),
        {"x": (0.1, 0.9)},
    ),
    "sound that is scaled up": (lambda c: c.op("TANH", c.op("MUL", floats(c), 32768)), {"x": (-1, 1)}),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_a_needed_range_is_carried_back_to_the_input(tmp_path, name):
    build, expected = GRAPHS[name]
    chain = Chain()
    (path := tmp_path / "m.tflite").write_bytes(chain.finish(build(chain)))
    assert ranges(bind(path)) == expected
    for seed in range(5):
        assert np.isfinite(interpret(bind(path, seed))[0]).all()


def test_a_float_mask_holds_only_zeros_and_ones(tmp_path):
    chain = Chain()
    (path := tmp_path / "m.tflite").write_bytes(chain.finish(GRAPHS["a folded float mask"][0](chain)))
    assert set(bind(path).feeds[0].sample(0).flat) == {0, 1}


ARITHMETIC = st.lists(
    st.tuples(st.sampled_from(["ADD", "SUB", "from", "MUL", "NEG"]), st.integers(-6, 6).filter(bool)), max_size=4
)


def applied(chain, value, steps):
    for op, number in steps:
        operands = {"from": (number, value), "NEG": (value,)}.get(op, (value, number))
        value = chain.op("SUB" if op == "from" else op, *operands)
    return value


@settings(max_examples=60)
@given(ARITHMETIC, st.sampled_from(["lookup", "LOG", "SQRT"]))
def test_any_arithmetic_before_a_domain_gives_inputs_that_run(tmp_path_factory, steps, op):
    chain = Chain()
    value = applied(chain, ids(chain) if op == "lookup" else floats(chain), steps)
    # With more rows than any product of the factors, some id always fits.
    content = chain.finish(chain.lookup(value, 1300) if op == "lookup" else chain.op(op, value))
    (path := tmp_path_factory.mktemp("model") / "m.tflite").write_bytes(content)
    assert np.isfinite(interpret(bind(path))[0]).all()


@settings(max_examples=60)
@given(
    ARITHMETIC, st.lists(st.sampled_from(["ABS", "SQUARE", "FLOOR", "RELU", "TANH", "ROUND"]), max_size=2), ARITHMETIC
)
def test_the_range_found_for_a_result_holds_all_its_values(tmp_path_factory, before, ops, after):
    chain = Chain()
    value = applied(chain, floats(chain), before)
    for op in ops:
        value = chain.op(op, value)
    (path := tmp_path_factory.mktemp("model") / "m.tflite").write_bytes(
        chain.finish(chain.op("NEG", applied(chain, value, after)))
    )
    workload = bind(path)
    flow = workload.flow()
    span, (values,) = Forward(flow, {0: Span(-1, 1)})[flow.steps[-1].results[0]], interpret(workload)
    slack = 1e-5 * np.abs(values).max()
    assert span.low - slack <= values.min() <= values.max() <= span.high + slack


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("mask_finfo", {"attention_mask": (0, 1), "input_ids": (0, 999)}),
        ("scatter_nd", {"at": (0, 15), "x": (-1, 1)}),
        ("offset_positions", {"position_ids": (0, 61), "input_ids": (0, 999)}),
        ("kv_scatter", {"input_pos": (0, 31), "tokens": (0, 999), "cache": (-1, 1)}),
        ("top_k", {"k": (1, 10), "x": (-1, 1)}),
        ("log_mel", {"power": (pytest.approx(0.1, 1e-4), 1)}),
    ],
)
def test_converted_models_get_valid_ranges(name, expected):
    assert ranges(bind(shared(f"cases/{name}.tflite"))) == expected


def test_values_that_steer_are_named_and_plain_models_get_no_warning(cli):
    cases = (shared(f"cases/{name}.tflite") for name in ("while_steps", "if_flag", "two_stage", "tokens_dyn"))
    loop, branch, empty, tokens, plain = cli.once(*cases, TINY_CNN, *BUILTIN, "--seed", 1).cells
    assert re.search("'go' = (true|false) steers a branch", warning(branch, "data_dependent"))
    assert f"'steps' = {np.random.RandomState([1, 0]).randint(100)} steers a loop" in warning(loop, "data_dependent")
    assert "'y' [0,256] is empty" in warning(empty, "empty_output")
    assert empty["output_check"]["result"] == "inconclusive"
    assert codes(tokens) & ABOUT_MADE_UP_VALUES == {"dynamic_dimension"}
    assert not codes(plain) & ABOUT_MADE_UP_VALUES


def test_a_value_that_the_user_chose_is_no_longer_made_up(cli):
    model = cli.write("m.tflite", toy_models.countdown())
    cli.write("x.csv", "5")
    for flags, warned in (
        ((), True),
        (("--range", "1,9"), True),
        (("--range", "5,5"), False),
        (("--input", "x.csv"), False),
    ):
        assert ("data_dependent" in codes(cli.once(model, *BUILTIN, *flags).cells[0])) == warned


def test_outputs_that_are_not_finite_are_told_and_never_match(cli):
    chain = Chain()
    x = floats(chain)
    model = cli.write("m.tflite", chain.finish(chain.op("NEG", x), chain.op("LOG", x)))
    (cell,) = cli.once(model, *BUILTIN, "--range", "-1,1").cells
    assert "'y1' holds NaN" in warning(cell, "non_finite_output")
    assert cell["output_check"]["result"] == "inconclusive"


def saved(cli, folder, cell=0):
    return np.load(cli.folder / folder / "outputs" / f"cell-{cell}.npz")["y"]


def test_inputs_of_one_name_get_the_same_bytes_whatever_their_order_or_range(cli):
    models = [
        cli.write(f"{number}.tflite", content)
        for number, content in enumerate(
            [toy_models.difference("ab", 900), toy_models.difference("ba", 900), toy_models.difference("cba", 40)]
        )
    ]
    result = cli.once(*models, *BUILTIN, "--save-outputs", "--out", "out")
    assert {entry["source"] for cell in result.cells for entry in cell["inputs"] if entry["name"] != "c"} == {
        "random, 0 to 39"
    }
    assert saved(cli, "out").any()
    for number in (1, 2):
        np.testing.assert_array_equal(saved(cli, "out", number), saved(cli, "out"))
    # Each alone, against the outputs of another.
    for model, golden in zip(models, (1, 2, 0), strict=True):
        (cell,) = cli.once(model, *BUILTIN, "--expect", f"out/outputs/cell-{golden}.npz").cells
        assert cell["output_check"]["result"] == "match"
    (cell,) = cli.once(models[0], *BUILTIN, "--expect", "out/outputs/cell-0.npz", "--seed", 3).cells
    assert "'a' was random, 0 to 39 with --seed 0 then, and is random, 0 to 39 with --seed 3 now" in cell["message"]


def test_a_window_of_one_size_steers_nothing(tmp_path):
    def steers(end_of):
        chain = Chain()
        at, options = ids(chain, "at", 1), Options("StridedSliceOptions")
        window = chain.op(
            "STRIDED_SLICE", floats(chain), at, end_of(chain, at), ints(1), shape=[-1, 16], options=options
        )
        (path := tmp_path / "m.tflite").write_bytes(chain.finish(window))
        return bool(bind(path).feeds[0].steers)

    assert not steers(lambda chain, at: chain.op("ADD", at, 2))
    assert steers(lambda chain, at: chain.op("MUL", at, 2))


def golden_model():
    """Version 0.1 gave `shift` -1 to 1 and `hot` 0 to 99, which ran, though they are narrowed now."""
    chain = Chain()
    shift, hot, rows = floats(chain, "shift"), ids(chain, "hot"), ids(chain, "rows")
    one_hot = chain.op(
        "ONE_HOT",
        hot,
        np.int32(50),
        np.float32(1),
        np.float32(0),
        shape=[32, 50],
        dtype="float32",
        options=Options("OneHotOptions", {0: np.int32(-1)}),
    )
    return chain.finish(chain.op("DIV", 1, chain.op("ADD", shift, 0.5)), one_hot, chain.lookup(rows, 500))


def test_outputs_that_the_first_release_saved_still_match(cli):
    model = cli.write("m.tflite", golden_model())
    assert ranges(bind(model)) == {"shift": (-0.35, 1), "hot": (0, 49), "rows": (0, 499)}
    (cell,) = cli.once(model, *BUILTIN, "--expect", STORED.parent / "golden-0.1.npz").cells
    assert [output["result"] for output in cell["output_check"]["outputs"]] == ["match"] * 3


def test_a_flag_can_be_for_one_signature_and_an_error_names_it(cli):
    model = ModelWriter()
    for key, shape in (("prefill", [1, -1]), ("decode", [-1])):
        chain = Chain(model, key)
        content = chain.finish(chain.op("NEG", chain.input("x", shape)))
    cli.write("m.tflite", content)
    np.savez(cli.folder / "x.npz", x=np.ones(5, np.float32))
    assert "m.tflite, signature 'decode': input 'x' needs [?]" in cli.once("m.tflite", "--shape", "x=1,8").error
    for flags in (("--input", "decode:x=x.npz"), ("--input", "decode:=x.npz"), ("--shape", "x=5")):
        result = cli.once("m.tflite", *BUILTIN, "--shape", "prefill:x=1,8", *flags)
        assert [cell["shapes"]["x"] for cell in result.cells] == [[1, 8], [5]]
        assert not any("flag_not_applied" in codes(cell) for cell in result.cells)
    assert "Did you mean 'decode:x'" in cli.once("m.tflite", "--shape", "decod:x=5").error


def test_a_failure_names_the_input_that_reaches_the_op(cli):
    chain = Chain()
    model = cli.write("m.tflite", chain.finish(chain.op("NEG", floats(chain)), GRAPHS["an offset"][0](chain)))
    (cell,) = cli.once(model, *BUILTIN, "--range", "ids=60,70").cells
    assert "GATHER gets its values from input 'ids' (made up: random, 60 to 70)" in cell["message"]
    assert "'x'" not in cell["message"]


def test_inputs_are_not_blamed_for_state_or_for_another_signature(cli):
    counter = shared("cases/stream_counter.tflite")
    (cell,) = cli.once(counter, *BUILTIN, "--runs", 100).cells
    assert "ran out after 64" in cell["message"]
    assert "--input" not in cell["message"]
    assert cli.once(counter, *BUILTIN, *cell["message"].partition("as with ")[2].rstrip(".").split()).statuses == ["ok"]
    (cell,) = cli.once(shared("cases/training.tflite"), *BUILTIN, "--signature", "train").cells
    assert "(FlexReluGrad)" in cell["message"]


def test_inputs_are_not_blamed_for_weights_that_the_runtime_cannot_find():
    workload = bind(shared("cases/offset_small.tflite"))
    message = diagnose(RunnerFailure("failed", "invoke", "Input tensor 1 lacks data"), workload)
    assert message.endswith("This runtime cannot read weights that are stored after the flatbuffer: use a newer one.")


def test_a_timeout_blames_an_input_only_where_one_steers_a_loop(tmp_path):
    timeout = RunnerFailure("timeout", "invoke", "still running the model.")
    (path := tmp_path / "m.tflite").write_bytes(toy_models.endless())
    assert "--input x=FILE" in diagnose(timeout, bind(path))
    assert diagnose(timeout, bind(TINY_CNN)) == "still running the model."
