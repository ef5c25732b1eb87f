"""Set cells against each other, round by round."""

import math
import statistics
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from harness.results.records import CellRecord
from harness.stats.intervals import ALPHA, median_interval
from harness.stats.summary import CellSummary

Kind = Literal["model", "configuration"]
Verdict = Literal["faster", "slower", "same", "unclear"]
MARGIN = 0.02


@dataclass(frozen=True)
class Comparison:
    kind: Kind
    baseline: int
    candidate: int
    ratio: float | None  # the candidate's latency over the baseline's
    interval: tuple[float, float] | None
    verdict: Verdict


def configuration_key(cell: CellRecord) -> Hashable:
    setting = cell.configuration
    return setting.runtime, setting.delegate, tuple(setting.options.items()), setting.threads, setting.cores


def model_pairs(cells: Sequence[CellRecord]) -> Iterator[tuple[int, int]]:
    """Each cell of a later model with its twin in the first. Signatures must agree unless both have just one."""
    signatures = Counter(model for model, _ in {(cell.model, cell.signature) for cell in cells})
    first: dict[Hashable, list[CellRecord]] = {}
    for cell in cells:
        key = cell.device, cell.sweep_step, configuration_key(cell)
        if cell.model == 0:
            first.setdefault(key, []).append(cell)
            continue
        for twin in first.get(key, ()):
            if twin.signature == cell.signature or signatures[0] == signatures[cell.model] == 1:
                yield twin.id, cell.id


def _pairs(summaries: Sequence[CellSummary]) -> Iterator[tuple[Kind, CellSummary, CellSummary]]:
    first: dict[Hashable, CellSummary] = {}
    for summary in summaries:
        cell = summary.cell
        if summary.status == "ok":
            baseline = first.setdefault((cell.model, cell.signature, cell.sweep_step, cell.device), summary)
            if baseline is not summary:
                yield "configuration", baseline, summary
    for old, new in model_pairs([summary.cell for summary in summaries]):
        if summaries[old].status == summaries[new].status == "ok":
            yield "model", summaries[old], summaries[new]


def judge(interval: tuple[float, float] | None, margin: float = MARGIN) -> Verdict:
    if interval is None:
        return "unclear"
    low, high = interval
    if 1 - margin <= low and high <= 1 + margin:
        return "same"
    return "slower" if low > 1 else "faster" if high < 1 else "unclear"


def compare(summaries: Sequence[CellSummary]) -> list[Comparison]:
    pairs = list(_pairs(summaries))
    comparisons = []
    for kind, baseline, candidate in pairs:
        old, new = baseline.round_medians_ns, candidate.round_medians_ns
        ratios = [new[index] / old[index] for index in old.keys() & new.keys() if old[index] and new[index]]
        # Bonferroni: the chance that any interval in the run misses stays at ALPHA.
        interval = median_interval(ratios, ALPHA / len(pairs))
        ratio = math.exp(statistics.median(map(math.log, ratios))) if ratios else None
        comparisons.append(Comparison(kind, baseline.cell.id, candidate.cell.id, ratio, interval, judge(interval)))
    return comparisons
