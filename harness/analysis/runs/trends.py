"""Follow each model, device and configuration through a history: runs that were measured at different times."""

import statistics
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from harness.analysis.figures.summary import CellSummary
from harness.analysis.rightness.same_labels import OTHER_LABELS, why_not_comparable
from harness.analysis.run_analysis import Analysis
from harness.analysis.runs.matching import identify, list_differences, what_twins_share, without_labels
from harness.notices import DISTURBED
from harness.stats.intervals import ALPHA
from harness.stats.steps import find_steps

Figure = Literal["median", "memory", "size", "accuracy"]
# Two runs are a comparison.
_LEAST_RUNS = 3
_LEAST_CHANGE_OF_MEMORY = 0.05
# Size and accuracy do not drift, so any change that a reader would notice is a step.
_LEAST_CHANGE_OF_SIZE = 0.01
_LEAST_CHANGE_OF_ACCURACY = 0.005


@dataclass(frozen=True)
class Point:
    id: int  # the cell's, numbered on through the runs
    analysis: Analysis
    summary: CellSummary

    def value(self, figure: Figure) -> float | None:
        if self.summary.status != "ok":
            return None
        if figure == "accuracy":
            return accuracy.top1 if (accuracy := self.summary.accuracy) else None
        return self.summary.figure(figure) or None


@dataclass(frozen=True)
class Step:
    figure: Figure
    cell: int  # the first at the new level
    before: float
    after: float
    differences: tuple[str, ...]  # of device, runtime or inputs, from the run before


@dataclass(frozen=True)
class TestSetChange:
    """Accuracy before it says nothing of accuracy after it."""

    cell: int  # the first with the new set
    what: Literal["labels", "samples"]


@dataclass(frozen=True)
class Trend:
    points: Sequence[Point]  # oldest first
    steps: Sequence[Step]
    # The latest median over the level before it, where that is more than drift and too new to be called a step.
    latest_jump: float | None
    test_set_changes: Sequence[TestSetChange]


def _known(points: Sequence[Point], figure: Figure) -> tuple[list[Point], list[float]]:
    trusted = (own for own in points if figure != "median" or not own.summary.is_warned_of(DISTURBED))
    known = [(own, value) for own in trusted if (value := own.value(figure)) is not None]
    return [own for own, _ in known], [value for _, value in known]


def _test_set_changes(points: Sequence[Point]) -> Iterator[TestSetChange]:
    for before, after in pairwise(_known(points, "accuracy")[0]):
        old, new = before.summary.cell, after.summary.cell
        if old.labels and new.labels:
            # Another seed gives another order, and the same accuracy.
            if old.samples_sha256 != new.samples_sha256:
                yield TestSetChange(after.id, "samples")
            elif not old.labels.is_same_as(new.labels):
                yield TestSetChange(after.id, "labels")
        elif why_not_comparable(before.summary, after.summary) == OTHER_LABELS:
            yield TestSetChange(after.id, "labels")


def _places(figure: Figure, values: Sequence[float], drift: float, alpha: float) -> list[int]:
    if figure in ("median", "memory"):
        return find_steps(values, drift if figure == "median" else _LEAST_CHANGE_OF_MEMORY, alpha)
    return [
        at
        for at, (before, after) in enumerate(pairwise(values), 1)
        if abs(after - before) >= (_LEAST_CHANGE_OF_SIZE * before if figure == "size" else _LEAST_CHANGE_OF_ACCURACY)
    ]


def _steps(points: Sequence[Point], figure: Figure, drift: float, alpha: float) -> Iterator[Step]:
    known, values = _known(points, figure)
    edges = [0, *_places(figure, values, drift, alpha), len(values)]
    for start, at, end in zip(edges, edges[1:], edges[2:], strict=False):
        differences = tuple(list_differences([(own.analysis.run, own.summary) for own in known[at - 1 : at + 1]]))
        before, after = statistics.median(values[start:at]), statistics.median(values[at:end])
        yield Step(figure, known[at].id, before, after, differences)


def _latest_jump(points: Sequence[Point], steps: Sequence[Step], drift: float) -> float | None:
    known, values = _known(points, "median")
    since = [step.cell for step in steps if step.figure == "median"][-1:]
    level = values[[own.id for own in known].index(since[0]) if since else 0 : -1]
    if len(level) < 2 or known[-1] is not points[-1]:
        return None
    ratio = values[-1] / statistics.median(level)
    is_new = not min(level) <= values[-1] <= max(level)
    # Where the run before it was at the new level already, the jump is not the latest run's.
    is_a_jump = all(max(factor, 1 / factor) > 1 + drift for factor in (ratio, values[-1] / level[-1]))
    return ratio if is_new and is_a_jump else None


def _what_a_series_shares(analyses: Sequence[Analysis]) -> list[str]:
    """Models go by name, unless no name is in two runs, as with model_v1 and model_v2. Those go by their place."""
    runs = [analysis.run for analysis in analyses]
    names = Counter(model.label for run in runs for model in run.models)
    shared = [name for name in what_twins_share(runs) if not name.startswith("model_")]
    return [*shared, "hardware", "model_label" if max(names.values()) > 1 else without_labels(runs)]


def find_trends(analyses: Sequence[Analysis], drift: float) -> list[Trend]:
    """Empty where these runs are no history, because nothing was measured in enough of them."""
    if len(analyses) < _LEAST_RUNS:
        return []
    shared = _what_a_series_shares(analyses)
    series: dict[Hashable, list[Point]] = {}
    for number, (analysis, summary) in enumerate((own, summary) for own in analyses for summary in own.cells):
        key = identify(analysis.run, summary.cell).key(shared), analysis.run.pacing
        series.setdefault(key, []).append(Point(number, analysis, summary))
    measured = [points for points in series.values() if any(own.value("median") for own in points)]
    if not (long_enough := sum(len(points) >= _LEAST_RUNS for points in measured)):
        return []
    trends = []
    for points in measured:
        points.sort(key=lambda point: point.analysis.run.measured_at)
        figures: tuple[Figure, ...] = ("median", "memory", "size", "accuracy")
        steps = [step for figure in figures for step in _steps(points, figure, drift, ALPHA / long_enough)]
        changes = list(_test_set_changes(points))
        at_a_change = {change.cell for change in changes}
        steps = [step for step in steps if step.figure != "accuracy" or step.cell not in at_a_change]
        trends.append(Trend(points, steps, _latest_jump(points, steps, drift), changes))
    return trends
