"""Tests of pipelines that every way of reaching a runner must pass. A module imports them and defines `measure`."""

import shutil

import pandas as pd
import pytest

from tests.delegate_behaviours import external
from tests.made_up import toy_models
from tests.support import TINY_CNN


def write_suite(cli, stages, more=""):
    """The models `first` and `second` are all that the stand-in delegate takes, and `cnn` is a real one."""
    cli.write("first.tflite", toy_models.unary("NEG"))
    cli.write("second.tflite", toy_models.unary("ABS", "NEG", shape=(1, 4)))
    shutil.copy(TINY_CNN, cli.folder / "cnn.tflite")
    listed = ", ".join(
        "{" + ", ".join(f"{key} = {_toml(value)}" for key, value in stage.items()) + "}" for stage in stages
    )
    models = "".join(
        f'[[model]]\nname = "{name}"\npath = "{name}.tflite"\n'
        for name in dict.fromkeys(stage["model"] for stage in stages)
    )
    return cli.write("suite.toml", f'{models}[[pipeline]]\nname = "feature"\nstages = [{listed}]\n{more}')


def _toml(value):
    return f'"{value}"' if isinstance(value, str) else value


def stand_in(cli, plugin, name, **options):
    """The stand-in keeps its options in globals, so each stage needs a library of its own."""
    copy = cli.folder / f"lib{name}.so"
    copy.write_bytes(plugin.read_bytes() + name.encode())
    return external(copy, **options)


def known_stages(cli, plugin):
    """2 ms, and then twice 3 ms."""
    return [
        {"model": "first", "delegate": stand_in(cli, plugin, "first", spin_us=2000)},
        {"model": "second", "times": 2, "delegate": stand_in(cli, plugin, "second", spin_us=3000)},
    ]


def frames(result):
    return [cell for cell in result.cells if cell["stages"] or cell["model"] == "feature"]


def test_a_frame_is_timed_whole_with_each_stage_inside_it(cli, measure, plugin):
    result = measure(write_suite(cli, known_stages(cli, plugin)), "--delegate", "builtin", "--runs", 30, "--out", "out")
    (frame,) = frames(result)
    assert (result.status, frame["model"], frame["status"]) == (0, "feature", "ok")
    assert [(stage["name"], stage["times"]) for stage in frame["stages"]] == [("first", 1), ("second", 2)]
    samples = pd.read_csv(cli.folder / "out/samples.csv").query(f"cell == {frame['id']} and phase == 'timed'")
    assert len(samples) == 30
    # A busy machine can only lengthen a stage, so the shortest shows its own time.
    assert samples.stage_1_ns.min() == pytest.approx(2_100_000, abs=100_000)
    assert samples.stage_2_ns.min() == pytest.approx(6_200_000, abs=200_000)
    assert (samples.stage_1_ns + samples.stage_2_ns <= samples.latency_ns).all()
    assert (samples.latency_ns - samples.stage_1_ns - samples.stage_2_ns).min() < 100_000
    assert frame["p90_ns"] == pytest.approx(samples.latency_ns.quantile(0.9), abs=1)
    assert frame["stages"][1]["median_ns"] == pytest.approx(samples.stage_2_ns.median(), abs=1)


@pytest.mark.parametrize(("mode", "status"), [("nothing", "fallback"), ("wrong", "mismatch"), ("crash", "crashed")])
def test_a_stage_at_fault_is_named_and_its_pipeline_cannot_win(cli, measure, plugin, mode, status):
    stages = [{"model": "first"}, {"model": "second", "delegate": external(plugin, mode=mode)}]
    result = measure(write_suite(cli, stages), "--delegate", "builtin")
    (frame,) = frames(result)
    assert result.status == 3
    assert frame["status"] == status
    assert frame["message"].startswith("in stage 'second'")
    assert frame["id"] not in [ranking["best"] for ranking in result.json["rankings"]]


def test_real_models_run_as_stages_each_with_its_own_threads(cli, measure):
    stages = [{"model": "cnn", "delegate": "xnnpack", "threads": 2}, {"model": "first"}, {"model": "cnn", "times": 3}]
    result = measure(write_suite(cli, stages), "--delegate", "builtin")
    (frame,) = frames(result)
    assert (frame["status"], frame["output_check"]["result"]) == ("ok", "match")
    assert [stage["name"] for stage in frame["stages"]] == ["cnn", "first", "cnn #2"]
    alone = [result.cells[stage["cell"]] for stage in frame["stages"]]
    assert [(cell["delegate"], cell["threads"]) for cell in alone] == [("xnnpack", 2), ("builtin", 1), ("builtin", 1)]
