"""A sustained run, as a table and in words."""

import math
import statistics

from harness.analysis.figures.sustained import Sustained
from harness.report.blocks import Lines, Table
from harness.results.records.devices import Condition
from harness.units import UNKNOWN, format_ns, format_ratio

_MOST_ROWS = 10


def _highest(values: list[float | None], pattern: str) -> str:
    known = [value for value in values if value is not None]
    return pattern.format(max(known)) if known else UNKNOWN


def _state(conditions: list[Condition]) -> str:
    """Android has a thermal status, and a Raspberry Pi has flags."""
    if any(condition.under_voltage for condition in conditions):
        return "low voltage"
    if flags := [condition.throttled for condition in conditions if condition.throttled is not None]:
        return "throttled" if any(flags) else "not throttled"
    return _highest([condition.thermal_status for condition in conditions], "{}")


def throttling_sentences(sustained: Sustained) -> list[str]:
    throttled_s, low_voltage_s = sustained.throttled_after_s, sustained.under_voltage_after_s
    sentences = [] if throttled_s is None else [f"The device reported throttling after {throttled_s} s."]
    if low_voltage_s is not None:
        sentences.append(f"Its voltage was too low after {low_voltage_s} s, which slows a board as heat does.")
    return sentences


def timeline_blocks(label: str, sustained: Sustained) -> tuple[Table, Lines]:
    step_s = math.ceil(sustained.duration_s / _MOST_ROWS)
    rows = []
    for start_s in range(0, sustained.duration_s, step_s):
        if seconds := [entry for entry in sustained.timeline if start_s <= entry.second < start_s + step_s]:
            conditions = [entry.condition for entry in seconds if entry.condition]
            rows.append(
                [
                    f"from {start_s} s",
                    f"{sum(entry.runs for entry in seconds):,}",
                    format_ns(statistics.median(entry.median_ns for entry in seconds)),
                    format_ns(max(entry.max_ns for entry in seconds)),
                    _highest([condition.cpu_celsius for condition in conditions], "{:.0f} C"),
                    _state(conditions),
                ]
            )
    slowed = sustained.slowed_after_s
    sentences = [
        f"The last {sustained.window_s} s took {format_ratio(sustained.ratio)} times as long a run as the first "
        f"({format_ns(sustained.last_median_ns)} against {format_ns(sustained.first_median_ns)}).",
        "It never kept taking 1.1 times as long as at first."
        if slowed is None
        else f"From {slowed} s it kept taking at least 1.1 times as long as at first.",
        *throttling_sentences(sustained),
    ]
    return Table([label, "runs", "median", "slowest", "CPU", "thermal status"], rows), Lines([" ".join(sentences)])
