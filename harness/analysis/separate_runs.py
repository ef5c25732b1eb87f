"""Compare runs made at different times. Their rounds are not paired, and cannot see the drift between the runs."""

import statistics
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

from harness.analysis.comparisons import Comparison, judge
from harness.analysis.gates import GateResult, Twins, check_limits, check_slowdown, gate_alpha, gates_failed
from harness.analysis.run_analysis import device_alphas, lacking_a_result
from harness.analysis.summary import CellSummary, summarise
from harness.errors import HarnessError
from harness.results.layout import StoredRun
from harness.results.records import Judging, Run
from harness.stats.intervals import ALPHA, unpaired_ratio
from harness.units import format_shape

DEFAULT_DRIFT = 0.1


@dataclass(frozen=True)
class RunComparison:
    """`cells` holds the old side's first and then the new side's, numbered afresh."""

    judging: Judging
    drift: float
    folders: tuple[list[str], list[str]]  # old and new
    unfinished: list[str]
    cells: list[CellSummary]
    labels: list[str]  # each cell's model
    first_new: int
    twins: list[Twins]
    measured_drift: set[int]  # the candidates for which enough runs measured it
    differences: list[str]
    gates: list[GateResult]

    @property
    def failed_a_gate(self) -> bool:
        return gates_failed(self.gates)

    @property
    def lacking_a_result(self) -> set[int]:
        return lacking_a_result(self.cells[: self.first_new]) | lacking_a_result(self.cells[self.first_new :])


def _keys(run: Run, runs: Sequence[Run]) -> list[Hashable]:
    """A name that every run has just one of is free to change, and is then listed as a difference."""
    one_model, one_device = (all(len(getattr(other, name)) == 1 for other in runs) for name in ("models", "devices"))
    one_signature = all(len({cell.signature for cell in other.cells}) == 1 for other in runs)
    one_runtime = all(
        len({(c.device, c.configuration.runtime) for c in other.cells}) == len(other.devices) for other in runs
    )
    same_names = len({frozenset(model.label for model in other.models) for other in runs}) == 1
    by_place = one_model or (
        not same_names and not set.intersection(*({m.label for m in other.models} for other in runs))
    )
    return [
        (
            cell.model if by_place else run.models[cell.model].label,
            None if one_signature else cell.signature,
            cell.sweep_step,
            None if one_device else cell.device,
            None if one_runtime else cell.configuration.runtime,
            cell.configuration.delegate,
            tuple(cell.configuration.options.items()),
            cell.configuration.threads,
            cell.configuration.cores,
        )
        for cell in run.cells
    ]


def _facts(run: Run, summary: CellSummary) -> dict[str, str]:
    cell = summary.cell
    device = run.device_of(cell)
    runtime = next(
        (
            r
            for r in run.runtimes
            if (r.device, r.label, r.runner) == (cell.device, cell.configuration.runtime, cell.runner)
        ),
        None,
    )
    return {
        "device": ", ".join(filter(None, (device.name, device.model, device.soc))),
        "OS build": ", ".join(filter(None, (device.os_version, device.os_build))),
        **({"runtime": f"{runtime.label} ({runtime.runner}, {runtime.sha256[:8]})"} if runtime else {}),
        "inputs": " ".join(f"{entry.dtype}{format_shape(entry.shape)}" for entry in cell.inputs),
        "input values": (cell.inputs_sha256 or "none")[:8],
        "libraries": " ".join(f"{name} ({sha256[:8]})" for name, sha256 in cell.libraries.items()) or "none",
        "pacing": str(run.pacing or "back to back"),
    }


def list_differences(cells: Sequence[tuple[Run, CellSummary]]) -> Iterator[str]:
    facts = [_facts(run, summary) for run, summary in cells]
    for name in facts[0]:
        if len(seen := list(dict.fromkeys(entry[name] for entry in facts if name in entry))) > 1:
            yield f"{name}: {', then '.join(seen)}"


def _stand_in(summaries: Sequence[CellSummary], lacking: Sequence[str]) -> CellSummary:
    """A cell stands for its side: one that failed in any run, or else that with the middle median."""
    broken = next((entry for entry in summaries if entry.status != "ok"), None)
    if broken is None and lacking:
        message = f"it is missing from {', '.join(lacking)}. Give new runs that all have the same cells."
        return replace(summaries[0], status="failed", message=message)
    middle = broken or sorted(summaries, key=lambda entry: entry.figures.median_ns or 0)[len(summaries) // 2]
    return replace(middle, notices=tuple(dict.fromkeys(notice for entry in summaries for notice in entry.notices)))


def compare_sides(
    ids: tuple[int, int], sides: Sequence[Sequence[CellSummary]], alpha: float, drift: float, margin: float
) -> tuple[Comparison, bool]:
    """Each side has one cell from each of its runs. Also say whether those were enough to measure the drift."""
    rounds = [
        [[entry.value for entry in summary.values.values()] for summary in side if summary.values] for side in sides
    ]
    if not all(rounds):
        return Comparison("run", *ids, None, None, "unclear", 0), False
    old, new = ([statistics.median(run) for run in side] for side in rounds)
    ratio, interval = unpaired_ratio(old, new, alpha)
    measured = interval is not None and min(len(old), len(new)) > 1
    if not measured:
        # Too few runs to measure the drift. The allowance is at least what the runs of one side show.
        drift = max(drift, *(max(side) / min(side) - 1 for side in (old, new)))
        old, new = ([value for run in side for value in run] for side in rounds)
        ratio, interval = unpaired_ratio(old, new, alpha)
        interval = interval and (interval[0] / (1 + drift), interval[1] * (1 + drift))
    return Comparison("run", *ids, ratio, interval, judge(interval, margin), min(len(old), len(new))), measured


def compare_runs(old: Sequence[StoredRun], new: Sequence[StoredRun], judging: Judging, drift: float) -> RunComparison:
    runs = [stored.run for stored in (*old, *new)]
    sides: list[dict[Hashable, list[tuple[Run, CellSummary]]]] = [{}, {}]
    for side, stored_runs in zip(sides, (old, new), strict=True):
        for stored in stored_runs:
            summaries = summarise(stored, judging.metric, device_alphas(stored.run))
            for key, summary in zip(_keys(stored.run, runs), summaries, strict=True):
                side.setdefault(key, []).append((stored.run, summary))
    if not sides[0].keys() & sides[1].keys():
        raise HarnessError("The runs have no cell in common. Measure both with the same delegates, threads and cores.")
    cells: list[CellSummary] = []
    labels = []
    shown: list[dict[Hashable, CellSummary]] = [{}, {}]
    for side, chosen, stored_runs in zip(sides, shown, (old, new), strict=True):
        for key, entries in side.items():
            # A cell that an old run lacks has only less evidence. One that a new run lacks may have been lost.
            lacking = [
                own.name for own in stored_runs if side is sides[1] and all(own.run is not r for r, _ in entries)
            ]
            summary = _stand_in([summary for _, summary in entries], lacking)
            chosen[key] = replace(summary, cell=replace(summary.cell, id=len(cells)))
            cells.append(chosen[key])
            labels.append(entries[0][0].models[entries[0][1].cell.model].label)
    comparable = [key for key in shown[0] if key in shown[1] and shown[0][key].status == shown[1][key].status == "ok"]
    twins, gated = [], []
    measured_drift: set[int] = set()
    differences: list[str] = []
    for key in {**shown[0], **shown[1]}:
        comparison = for_gate = None
        if key in comparable:
            ids = shown[0][key].cell.id, shown[1][key].cell.id
            both = [[summary for _, summary in side[key]] for side in sides]
            comparison, measured = compare_sides(ids, both, ALPHA / len(comparable), drift, judging.margin)
            measured_drift |= {ids[1]} if measured else set()
            for_gate, gate_measured = compare_sides(
                ids, both, gate_alpha(ALPHA, len(comparable)), drift, judging.margin
            )
            # The report says how the drift was allowed for, and that must hold for the gate too.
            for_gate = for_gate if gate_measured == measured else comparison
        own = tuple(list_differences([entry for side in sides for entry in side.get(key, ())]))
        differences += own
        twins.append(Twins(shown[0].get(key), shown[1].get(key), comparison, own))
        gated.append(replace(twins[-1], comparison=for_gate))
    gates = [*check_slowdown(gated, judging), *check_limits(list(shown[1].values()), judging)]
    return RunComparison(
        judging,
        drift,
        ([stored.name for stored in old], [stored.name for stored in new]),
        [stored.name for stored in (*old, *new) if not stored.run.complete],
        cells,
        labels,
        len(shown[0]),
        twins,
        measured_drift,
        list(dict.fromkeys(differences)),
        gates,
    )
