"""A folder of inputs is timed fairly, and nothing in it is dropped without a word."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import harness
from harness.analysis.warnings.sample_coverage import why_latency_varies
from harness.inputs.even_order import even_order
from harness.measure.rounds.draws import Draws
from harness.results.layout import Samples
from tests.made_up import toy_models
from tests.support import TINY_CNN, asset, codes

BUILTIN = ("--delegate", "builtin")


def warning(cell, code):
    return next(entry["message"] for entry in cell["warnings"] if entry["code"] == code)


@pytest.fixture
def rising(cli):
    """Sorted by how long the countdown takes on them."""
    (cli.folder / "rising").mkdir()
    for number in range(1000):
        np.save(cli.folder / f"rising/{number:04}.npy", np.array([100 + 2 * number], np.float32))
    return cli.write("once.tflite", toy_models.countdown(1)), cli.write("twice.tflite", toy_models.countdown(0.5))


@given(st.integers(1, 3000), st.integers(0, 2**32 - 1), st.data())
def test_any_stretch_of_the_order_is_spread_over_the_folder(samples, seed, data):
    order = even_order(samples, seed)
    assert sorted(order) == list(range(samples))
    size = data.draw(st.integers(1, samples))
    start = data.draw(st.integers(0, samples - size))
    gaps = np.diff([0, *sorted(order[start : start + size]), samples])
    assert gaps.max() <= 2 * samples / size + 3


@given(st.integers(2, 500), st.lists(st.integers(1, 300), min_size=1, max_size=4))
def test_rivals_time_the_same_samples_equally_often(samples, runs):
    cells = [SimpleNamespace(id=at, samples=samples) for at in range(len(runs))]
    draws = Draws(seed=0).for_turn(cells, dict(enumerate(runs)))
    shares = [np.bincount(draw, minlength=samples) / draw.size for draw in draws.values()]
    for other in shares[1:]:
        np.testing.assert_allclose(other, shares[0])


@pytest.mark.parametrize("flags", [(), ("--threads", "1,2"), ("--runs", 7)], ids=["alternating", "alone", "counted"])
def test_compared_cells_time_the_same_even_draw(cli, rising, flags):
    result = cli(
        "run", *rising, *BUILTIN, "--input", "rising", "--rounds", 3, *flags, "--no-check", "--json", "--out", "out"
    )
    timed = pd.read_csv(cli.folder / "out/samples.csv").query("phase == 'timed'")
    for _, turn in timed.groupby("round"):
        shares = pd.crosstab(turn["sample"], turn.cell, normalize="columns")
        assert len(shares.columns) == len(result.cells)
        np.testing.assert_allclose(shares.min(axis=1), shares.max(axis=1))
        assert turn["sample"].min() < 400 < 600 < turn["sample"].max()
    assert {cell["samples_timed"] for cell in result.cells} == {timed["sample"].nunique()}


def test_the_seed_settles_the_draw_and_too_small_a_draw_is_told(cli, rising):
    # Forks would share the seed of their hashes, and so the order of every set.
    cli.afresh = True

    def drawn(name, *flags):
        (cell,) = cli.once(rising[0], *BUILTIN, "--input", "rising", "--no-check", "--out", name, *flags).cells
        return cell, harness.load(cli.folder / name).samples.query("phase == 'timed'")

    cell, first = drawn("a")
    assert "only 3 of 1,000 were timed" in warning(cell, "data_dependent")
    assert list(first.sample_file) == [f"{number:04}.npy" for number in first["sample"]]
    assert list(drawn("b")[1]["sample"]) == list(first["sample"])
    assert list(drawn("c", "--seed", 1)[1]["sample"]) != list(first["sample"])
    assert "data_dependent" not in codes(drawn("d", "--runs", 300)[0])
    assert "3 of the 1,000 samples" in cli("report", "a", "-v").stdout


def test_latency_that_follows_the_sample_is_seen_in_the_times_too():
    generator = np.random.default_rng(0)
    cell, numbers = SimpleNamespace(inputs=(), samples=1000), np.tile(np.arange(30), 2)

    def cause(by_sample_ns):
        latency_ns = (by_sample_ns[numbers] * generator.lognormal(0, 0.2, 60)).astype(np.int64)
        return why_latency_varies(cell, [Samples(np.ones(60, bool), latency_ns.cumsum(), latency_ns, numbers)])

    assert cause(np.geomspace(1e5, 1e7, 30))
    assert not any(cause(np.full(30, 1e6)) for _ in range(200))


@pytest.mark.parametrize("runner", ["python", "c"])
def test_the_folder_is_not_the_models_memory(cli, runner):
    cli.afresh = True
    runtime = ("--runtime", asset("liblitert-lm.so")) if runner == "c" else ()
    model = cli.write("m.tflite", toy_models.unary("NEG", shape=(1, 1_000_000)))
    (cli.folder / "many").mkdir()
    for number in range(30):
        np.save(cli.folder / f"many/{number}.npy", np.full(1_000_000, number, np.float32))
    one, many = (
        cli.once(model, *BUILTIN, *runtime, "--no-check", "--runs", 30, "--input", name).cells[0]
        for name in ("many/0.npy", "many")
    )
    assert many["samples_timed"] == 30
    assert many["peak_rss_bytes"] == pytest.approx(one["peak_rss_bytes"], rel=0.05)


def test_class_subfolders_are_read_and_what_is_no_sample_is_named(cli):
    for name in ("cat/1.png", "cat/10.png", "cat/2.jpg", "dog/deep/1.png", "top.png"):
        Image.new("RGB", (8, 8)).save(cli.write(f"photos/{name}", ""))
    for name in ("labels.txt", "README.md", "cat/1.txt", "cat/1.xml", ".git/config", ".DS_Store"):
        cli.write(f"photos/{name}", "0 0.5 0.5")
    (cli.folder / "photos/gone.png").symlink_to("nowhere.png")
    (cli.folder / "photos/dog/up").symlink_to("..")
    (cell,) = cli.once(TINY_CNN, *BUILTIN, "--input", "photos", "--runs", 5, "--out", "out").cells
    names = json.loads((cli.folder / "out/run.json").read_text())["sample_names"]
    assert names == {"photos": ["cat/1.png", "cat/2.jpg", "cat/10.png", "dog/deep/1.png", "top.png"]}
    assert cell["samples_timed"] == 5
    message = warning(cell, "samples_skipped")
    for words in (
        "7 entries",
        "gone.png (a broken link)",
        "dog/up (a link back",
        ".git (hidden)",
        "labels.txt",
        "README",
    ):
        assert words in message
    assert "data_dependent" not in codes(cell)


def test_labels_are_no_sample_even_where_they_would_fit_and_a_damaged_sample_is_an_error(cli):
    model = cli.write("m.tflite", toy_models.unary("NEG", shape=(2,)))
    for name in ("a.csv", "b.txt", "labels.txt"):
        cli.write(f"rows/{name}", "1,2")
    np.save(cli.folder / "rows/c.npy", np.ones(2, np.float32))
    assert cli.once(model, *BUILTIN, "--input", "rows").cells[0]["inputs"][0]["samples"] == 3
    cli.write("rows/d.csv", "1,x")
    assert "d.csv" in cli.once(model, *BUILTIN, "--input", "rows").error


def test_an_oversized_folder_is_refused_before_it_is_decoded(cli):
    Image.new("RGB", (8, 8)).save(cli.write("photos/0.png", ""))
    for number in range(1, 30):
        # Decoding any of these would give another error.
        cli.write(f"photos/{number}.png", "damaged")
    small, large = (cli.write(f"{side}.tflite", toy_models.identity((1, side, side, 3))) for side in (8, 2500))
    assert "past the limit of 2.00 GB" in cli.once(small, large, "--input", "photos").error


def test_a_folder_of_models_names_what_it_leaves_out(cli):
    for name in ("a.tflite", "b.bin", "old/c.tflite"):
        cli.write(f"models/{name}", TINY_CNN.read_bytes())
    cli.write("models/labels.txt", "cat")
    (cell,) = cli.once("models", *BUILTIN).cells
    assert "not b.bin (a model with another suffix), old (a subfolder)." in warning(cell, "models_skipped")


def test_a_sample_that_fails_is_named(cli):
    for number in range(8):
        cli.write(f"ids/{number}.csv", ",".join([str(9 if number == 5 else 1)] * 64))
    (cell,) = cli.once(cli.write("m.tflite", toy_models.lookup()), *BUILTIN, "--input", "ids", "--runs", 8).cells
    assert "input 'ids' (from ids, sample 5.csv). Check those values." in cell["message"]


def test_pictures_are_the_samples_beside_as_many_boxes_and_a_list(cli):
    for number in range(3):
        Image.new("RGB", (8, 8)).save(cli.write(f"set/images/{number}.jpg", ""))
        cli.write(f"set/labels/{number}.txt", "0 0.5 0.5 0.1 0.1")
    cli.write("set/train.txt", "images/0.jpg")
    assert cli.once(TINY_CNN, *BUILTIN, "--input", "set").cells[0]["samples_timed"] == 3


def test_folders_that_a_broken_link_would_pair_wrongly_are_refused(cli):
    for folder, broken in (("a", 0), ("b", 2)):
        for number in {0, 1, 2} - {broken}:
            cli.write(f"{folder}/{number}.csv", "1,2,3,4")
        (cli.folder / folder / f"{broken}.csv").symlink_to("nowhere")
    model = cli.write("m.tflite", toy_models.binary())
    assert "no longer pair up" in cli.once(model, "--input", "a=a", "--input", "b=b").error
