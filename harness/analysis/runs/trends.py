"""Follow each model, device and configuration through a history: runs that were measured at different times."""

import statistics
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise
from typing import Literal

from harness.analysis.compare.twins import Side, Twins, list_differences, number_cells
from harness.analysis.rightness.view import NoDrop, why_no_drop
from harness.analysis.run_analysis import Analysis
from harness.analysis.runs.matching import identify, what_twins_share, without_labels
from harness.notices import DISTURBED
from harness.record import Record
from harness.stats.intervals import ALPHA
from harness.stats.steps import find_steps

Figure = Literal["median", "memory", "size", "accuracy"]
# Two runs are a comparison.
_LEAST_RUNS = 3
_LEAST_CHANGE_OF_MEMORY = 0.05
# Size and accuracy do not drift, so any change that a reader would notice is a step.
_LEAST_CHANGE_OF_SIZE = 0.01
_LEAST_CHANGE_OF_ACCURACY = 0.005


def value_at(point: Side, figure: Figure) -> float | None:
    summary = point.summary
    if summary.status != "ok":
        return None
    if figure == "accuracy":
        return summary.accuracy.value if summary.accuracy else None
    return summary.figure(figure) or None


class Step(Record):
    figure: Figure
    twins: Twins  # the last run at the old level, and the first at the new
    before: float
    after: float

    @property
    def cell(self) -> int:
        """The first at the new level."""
        assert self.twins.new
        return self.twins.new.id


class TestSetChange(Record):
    """Accuracy before it says nothing of accuracy after it."""

    cell: int  # the first with the new set
    what: Literal["labels", "samples"]


class Trend(Record):
    points: Sequence[Side]  # oldest first
    steps: Sequence[Step]
    # The latest median over the level before it, where that is more than drift and too new to be called a step.
    latest_jump: float | None
    test_set_changes: Sequence[TestSetChange]


def _known(points: Sequence[Side], figure: Figure) -> tuple[list[Side], list[float]]:
    known, values = [], []
    for point in points:
        is_trusted = figure != "median" or not point.summary.is_warned_of(DISTURBED)
        if is_trusted and (value := value_at(point, figure)) is not None:
            known.append(point)
            values.append(value)
    return known, values


def _test_set_changes(points: Sequence[Side]) -> Iterator[TestSetChange]:
    for before, after in pairwise(_known(points, "accuracy")[0]):
        old, new = before.summary.cell, after.summary.cell
        if old.labels and new.labels:
            # Another seed gives another order, and the same accuracy.
            if old.samples_sha256 != new.samples_sha256:
                yield TestSetChange(after.id, "samples")
            elif not old.labels.is_same_as(new.labels):
                yield TestSetChange(after.id, "labels")
        elif why_no_drop(before.summary, after.summary) is NoDrop.OTHER_LABELS:
            yield TestSetChange(after.id, "labels")


def _places(figure: Figure, values: Sequence[float], drift: float, alpha: float) -> list[int]:
    if figure in ("median", "memory"):
        return find_steps(values, drift if figure == "median" else _LEAST_CHANGE_OF_MEMORY, alpha)
    return [
        at
        for at, (before, after) in enumerate(pairwise(values), 1)
        if abs(after - before) >= (_LEAST_CHANGE_OF_SIZE * before if figure == "size" else _LEAST_CHANGE_OF_ACCURACY)
    ]


def _steps(points: Sequence[Side], figure: Figure, drift: float, alpha: float) -> Iterator[Step]:
    known, values = _known(points, figure)
    edges = [0, *_places(figure, values, drift, alpha), len(values)]
    for start, step, end in zip(edges, edges[1:], edges[2:], strict=False):
        old, new = known[step - 1], known[step]
        before, after = statistics.median(values[start:step]), statistics.median(values[step:end])
        yield Step(figure, Twins(old, new, None, list_differences(old, new)), before, after)


def _latest_jump(points: Sequence[Side], steps: Sequence[Step], drift: float) -> float | None:
    known, values = _known(points, "median")
    stepped_at = [step.cell for step in steps if step.figure == "median"]
    start = [point.id for point in known].index(stepped_at[-1]) if stepped_at else 0
    level = values[start:-1]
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
    names = Counter(model.label for run in runs for model in run.new_models)
    return [*what_twins_share(runs), "hardware", "model_label" if max(names.values()) > 1 else without_labels(runs)]


def find_trends(analyses: Sequence[Analysis], drift: float) -> list[Trend]:
    """Empty where these runs are no history, because nothing was measured in enough of them."""
    if len(analyses) < _LEAST_RUNS:
        return []
    shared = _what_a_series_shares(analyses)
    series: dict[Hashable, list[Side]] = {}
    for sides in number_cells(analysis.cells for analysis in analyses):
        for side in (side for side in sides if side.summary.model.old_version_of is None):
            series.setdefault((identify(side.summary).key(shared), side.summary.run.pacing), []).append(side)
    measured = [points for points in series.values() if any(value_at(point, "median") for point in points)]
    if not (long_enough := sum(len(points) >= _LEAST_RUNS for points in measured)):
        return []
    trends = []
    for points in measured:
        points.sort(key=lambda point: point.summary.run.measured_at)
        figures: tuple[Figure, ...] = ("median", "memory", "size", "accuracy")
        steps = [step for figure in figures for step in _steps(points, figure, drift, ALPHA / long_enough)]
        changes = list(_test_set_changes(points))
        at_a_change = {change.cell for change in changes}
        steps = [step for step in steps if step.figure != "accuracy" or step.cell not in at_a_change]
        trends.append(Trend(points, steps, _latest_jump(points, steps, drift), changes))
    return trends
