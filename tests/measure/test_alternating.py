"""Cells that alternate in slices: on a scripted target, whose every latency and fault is known."""

import json
import math
import random
from itertools import groupby

import pytest

import harness
from harness.results.records.devices import Cluster
from tests.scripted import SPEEDS_NS
from tests.support import TINY_CNN

# As a Pixel 8's.
CLUSTERS = (Cluster((0, 1, 2, 3), 1_704_000), Cluster((4, 5, 6, 7), 2_367_000), Cluster((8,), 2_914_000))


def run(delegate="builtin,xnnpack", **options):
    return harness.run(TINY_CNN, delegate=delegate, no_check=True, **options)


def rounds_of(result):
    return json.loads((result.directory / "run.json").read_text())["rounds"]


def comparison_of(result):
    (comparison,) = json.loads(result.report("json"))["comparisons"]
    return comparison


def codes_of(result):
    return [set(codes.split()) - {"few_rounds", "placement_unknown"} for codes in result.summary.warning_codes]


def test_from_their_second_round_cells_take_a_plain_round_and_then_slices_in_both_orders(script):
    rounds = rounds_of(run(rounds=2))
    assert [record["group"] for record in rounds] == [None, None, 0, 0]
    slices = len(rounds[-1]["slices_ns"])
    first, second, *rest = (burst for burst in script.bursts if burst.process == 1)
    assert (first.cores, second.cores, len(rest)) == (None, None, 2 * slices)
    there_and_back = [first.delegate, second.delegate, second.delegate, first.delegate]
    assert [burst.delegate for burst in rest] == there_and_back * (slices // 2)
    assert all(burst.warmups and burst.runs for burst in rest)


def test_each_order_of_loading_is_followed_by_its_reverse(script):
    run("builtin,xnnpack,reference", rounds=9)
    plain = [burst for burst in script.bursts if burst.process and burst.cores is None]
    orders = [[burst.delegate for burst in turn] for _, turn in groupby(plain, lambda burst: burst.process)]
    assert orders[1::2] == [order[::-1] for order in orders[::2]]
    assert len({tuple(order) for order in orders}) > 2


def test_slices_find_what_slow_noise_hides_from_whole_rounds(script, monkeypatch):
    monkeypatch.setitem(SPEEDS_NS, "xnnpack", 4_200_000)
    generator, speeds = random.Random(1), {}

    def latency_ns(delegate, process, _):
        # Each plain round meets a machine of its own, and a turn's slices share one.
        spell = process if (delegate, process) in script.alternating else (delegate, process)
        return round(SPEEDS_NS[delegate] * speeds.setdefault(spell, math.exp(generator.gauss(0, 0.2))))

    script.latency_ns = latency_ns
    paired = comparison_of(run(rounds=7))
    assert (paired["verdict"], paired["alternated"], paired["rounds"]) == ("slower", True, 6)
    assert paired["interval"] == pytest.approx([1.05, 1.05])
    separate = comparison_of(run(rounds=7, warmup=2))
    assert (separate["verdict"], separate["alternated"]) == ("unclear", False)


def test_a_ratio_that_the_slices_bend_gives_way_to_separate_rounds_and_own_figures_have_no_slice_in_them(script):
    def latency_ns(delegate, process, _):
        is_evicted = delegate == "xnnpack" and (delegate, process) in script.alternating
        return SPEEDS_NS[delegate] * (2 if is_evicted else 1)

    script.latency_ns = latency_ns
    result = run(rounds=7)
    comparison = comparison_of(result)
    assert (comparison["ratio"], comparison["alternated"], comparison["rounds"]) == (0.25, False, 7)
    assert codes_of(result) == [set(), {"not_alternated"}]
    assert "0.50 to 0.50 times as long, which their separate rounds rule out" in " ".join(result.report().split())
    assert list(result.summary.mean_ns) == [4_000_000, 1_000_000]


def test_disturbed_slices_are_left_out_and_others_are_taken_in_their_place(script):
    def is_hit(delegate, process):
        slices = sum(burst.cores is not None for burst in script.bursts if burst.process == process)
        return (delegate, process) in script.alternating and slices < 4

    calm = len(rounds_of(run(rounds=2))[-1]["slices_ns"])
    script.bursts.clear()
    script.alternating.clear()
    script.latency_ns = lambda delegate, process, _: SPEEDS_NS[delegate] * (9 if is_hit(delegate, process) else 1)
    script.waiting = lambda *process: 0.8 if is_hit(*process) else 0
    for record in rounds_of(run(rounds=2))[2:]:
        speed_ns = SPEEDS_NS["xnnpack" if record["cell"] else "builtin"]
        assert record["slices_ns"] == [None, None, *[speed_ns] * calm]


@pytest.mark.parametrize(
    ("threads", "allowed", "shared"),
    [
        (1, range(9), {(8,)}),
        (1, range(6), {(4,), (5,)}),
        (2, range(9), {(8, 4, 5, 6, 7)}),
        (4, range(4), {(0, 1, 2, 3)}),
    ],
)
def test_slices_run_on_the_fastest_cores_that_the_system_allows(script, threads, allowed, shared):
    script.clusters, script.cores = CLUSTERS, tuple(allowed)
    run(rounds=6, threads=threads)
    assert {burst.cores for burst in script.bursts} == {None, *shared}


def test_only_cells_with_as_many_threads_alternate(script):
    last = rounds_of(run(rounds=2, threads=[1, 2]))[4:]
    groups = {record["cell"]: record["group"] for record in last}
    assert None is not groups[0] == groups[2] != groups[1] == groups[3] is not None


def test_versions_that_do_not_fit_in_memory_together_take_separate_rounds(script):
    for available_bytes, fits in ((40_000_000, True), (39_000_000, False)):
        script.available_memory_bytes = available_bytes
        result = harness.run(TINY_CNN, TINY_CNN, delegate="xnnpack", no_check=True, rounds=7)
        assert (comparison_of(result)["alternated"], codes_of(result)[1]) == (
            fits,
            set() if fits else {"not_alternated"},
        )
    assert "need 20.0 MB together, and this device has room for 19.5 MB" in " ".join(result.report().split())


def test_a_cell_whose_workers_never_rest_leaves_before_the_next_is_loaded(script):
    script.threads_started, script.restless = 1, ("xnnpack",)
    result = run("builtin,xnnpack,reference", rounds=4, threads=2)
    assert ["not_alternated" in codes for codes in codes_of(result)] == [False, True, False]
    assert list(result.summary.rounds) == [4, 4, 4]
    assert {delegate for delegate, _ in script.alternating} == {"builtin", "reference"}


@pytest.mark.parametrize("fault", ["crash", "fail"])
def test_a_cell_is_blamed_only_for_a_failure_that_it_has_alone(script, fault):
    run(rounds=2)
    first, second = (burst.delegate for burst in script.bursts if burst.process == 1 and burst.cores is None)
    place = ["builtin", "xnnpack"].index(second)

    script.faults = {(second, 1): fault}
    beside = run(rounds=4)
    assert (list(beside.summary.status), list(beside.summary.rounds)) == (["ok", "ok"], [4, 4])
    assert (codes_of(beside)[place], comparison_of(beside)["alternated"]) == ({"failed_together"}, False)

    # The first to be loaded is alone.
    for faults, blamed in (({(second, 1): fault, (second, 2): fault}, place), ({(first, 1): fault}, 1 - place)):
        script.faults = faults
        alone = run(rounds=4)
        assert [status == "ok" for status in alone.summary.status] == [blamed != 0, blamed != 1]
        assert (alone.summary.rounds[1 - blamed], codes_of(alone)) == (4, [set(), set()])


def test_a_drop_starts_the_whole_group_again_and_three_drops_part_it(script):
    script.faults = {("xnnpack", 1): "drop"}
    once = rounds_of(run(rounds=3))
    assert [(record["index"], record["group"]) for record in once[2:]] == [(2, 0), (2, 0), (3, 0), (3, 0)]
    script.faults = {("xnnpack", process): "drop" for process in (1, 2, 3)}
    parted = run(rounds=3)
    assert (list(parted.summary.rounds), codes_of(parted)) == ([3, 3], [{"failed_together"}] * 2)
