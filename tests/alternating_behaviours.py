"""Versions that alternate, in real processes. A module imports these and defines `target`, the flags that say where.

The assertions hold at any speed: a busy machine can disturb every slice, and so leave a comparison without them.
"""

import json

import pandas as pd
import pytest

from tests.delegate_behaviours import external
from tests.made_up import toy_models
from tests.support import codes


@pytest.fixture
def alternate(cli, target, plugin):
    def run_twice(*flags, **options):
        model = cli.write("m.tflite", toy_models.unary("NEG"))
        delegate = ("--delegate", external(plugin, spin_us=2000, **options))
        result = cli("run", model, model, *target, *delegate, "--no-check", "--json", "--out", "out", *flags)
        return result, json.loads((cli.folder / "out/run.json").read_text())["rounds"]

    return run_twice


def test_versions_alternate_after_plain_rounds_of_their_own(cli, alternate):
    result, rounds = alternate("--rounds", 3)
    assert (result.statuses, [record["group"] for record in rounds]) == (["ok", "ok"], [None, None, 0, 0, 0, 0])
    assert all(record["slices_ns"] for record in rounds[2:])
    assert all(slice_ns is None or slice_ns >= 2_000_000 for record in rounds for slice_ns in record["slices_ns"])
    # Being moved for the slices is no part of what a cell was given.
    assert len({tuple(record["cores"]) for record in rounds}) == 1
    samples = pd.read_csv(cli.folder / "out/samples.csv").sort_values("start_ns")
    spells = samples.cell[(samples.cell.diff() != 0) | (samples["round"].diff() != 0)]
    assert (len(spells), list(spells[2:4])) == (6, list(spells[4:])[::-1])


def test_no_version_runs_while_the_workers_of_another_spin(cli, alternate):
    result, rounds = alternate("--rounds", 2, linger_us=60_000)
    assert (result.statuses, rounds[-1]["group"]) == (["ok", "ok"], 0)
    assert all(record["duration_ns"] >= 60e6 * (1 + len(record["slices_ns"])) for record in rounds[2:])


def test_a_worker_that_never_rests_parts_the_versions(alternate):
    result, rounds = alternate("--rounds", 2, linger_us=10**9)
    assert [record["group"] for record in rounds] == [None] * 4
    assert all("not_alternated" in codes(cell) for cell in result.cells)


@pytest.mark.parametrize(("mode", "cause"), [("right", "which is in use"), ("yield", "took only 0 of 1")])
def test_an_accelerator_that_serves_one_process_parts_the_versions(alternate, mode, cause, scratch):
    result, rounds = alternate("--rounds", 3, "--fail-if-slower", "900%", mode=mode, exclusive=f"{scratch}/in-use")
    assert (result.statuses, [cell["rounds"] for cell in result.cells]) == (["ok", "ok"], [3, 3])
    (warning,) = (told for cell in result.cells for told in cell["warnings"] if told["code"] == "failed_together")
    assert cause in warning["message"]
    assert [record["group"] for record in rounds[4:]] == [None, None]
    assert not result.json["comparisons"][0]["alternated"]
