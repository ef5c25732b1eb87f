"""The words that reports use for cells, devices and comparisons."""

from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import Literal

from harness.analysis.compare.comparisons import Comparison, Verdict
from harness.analysis.figures.round_figures import Figures
from harness.analysis.figures.summary import CellSummary
from harness.outputs.scorers.by_task import task_named
from harness.results.metrics import METRICS
from harness.results.records.answers import CLASSIFIER, TaskShare
from harness.results.records.cells import CellRecord, Configuration
from harness.results.records.devices import Condition, DeviceFacts
from harness.results.records.outcomes import NO_REFERENCE, OutputCheck, Placement
from harness.runtimes.delegate_kinds import kind_of
from harness.units import UNKNOWN, count, format_ratio, format_share

# The terse form, as in `xnnpack x2`, is in names that programs read, so it must not change.
LabelForm = Literal["plain", "terse", "bare"]


def _option(key: str, value: str) -> str:
    if key in ("path", "libs"):
        return PurePath(value).name
    if value == "true":
        return key
    return value if key in ("precision", "backend") else f"{key}={value}"


def _plain_processor(setting: Configuration) -> list[str]:
    # To an accelerator, one thread is no choice that was made.
    parts = [count(setting.threads, "thread")] if setting.threads > 1 or kind_of(setting.delegate).on_cpu else []
    if setting.cores:
        parts.append(f"on {setting.cores} cores" if setting.cores.isalpha() else f"on cores {setting.cores}")
    return [f"({' '.join(parts)})"] if parts else []


def _terse_processor(setting: Configuration) -> list[str]:
    return [f"x{setting.threads}", *([f"on {setting.cores}"] if setting.cores else [])]


def configuration_labels(cells: Sequence[CellRecord], form: LabelForm = "plain") -> dict[int, str]:
    """By cell id. The runtime is named only where these cells differ in it. The bare form has no threads or cores."""
    names = {cell.configuration.runtime: cell.configuration.runtime_name for cell in cells}
    if len(set(names.values())) < len(names):
        names = {runtime: runtime for runtime in names}
    processor = {"plain": _plain_processor, "terse": _terse_processor}.get(form)

    def label(cell: CellRecord, brief: bool) -> str:
        setting = cell.configuration
        options = (_option(key, value) if brief else f"{key}={value}" for key, value in setting.options.items())
        words = [setting.delegate, *options, *(processor(setting) if processor else ())]
        return " ".join([names[setting.runtime], *words] if len(names) > 1 else words)

    brief = len({label(cell, True) for cell in cells}) == len({label(cell, False) for cell in cells})
    return {cell.id: label(cell, brief) for cell in cells}


def describe_device(device: DeviceFacts) -> str:
    details = [detail for detail in (device.model, device.soc, device.os_version) if detail]
    details += ["fixed clocks"] if device.fixed_clocks else []
    return f"{device.name} ({', '.join(details)})" if details else device.name


def describe_conditions(conditions: Sequence[Condition]) -> str:
    """The range of each reading."""

    def span(name: str, pattern: str) -> str | None:
        values = [value for condition in conditions if (value := getattr(condition, name)) is not None]
        if not values:
            return None
        return pattern.format("-".join(dict.fromkeys([f"{min(values):.0f}", f"{max(values):.0f}"])))

    def state(name: str, yes: str, no: str | None) -> str | None:
        values = {getattr(condition, name) for condition in conditions}
        return " and ".join(word for value, word in ((True, yes), (False, no)) if value in values and word) or None

    parts = [
        span("thermal_status", "thermal status {}")
        or state("throttled", "throttled", "not throttled")
        or "thermal status unknown",
        state("under_voltage", "under-voltage", None),
        span("cpu_celsius", "CPU {} C"),
        span("battery_percent", "battery {}%"),
        span("battery_celsius", "battery {} C"),
        state("charging", "plugged in", "unplugged"),
        state("battery_saver", "battery saver", None),
        state("screen_on", "screen on", "screen off"),
    ]
    return ", ".join(part for part in parts if part)


def describe_placement(placement: Placement | None) -> str:
    return placement.counts if placement else "unknown"


def describe_check(check: OutputCheck | None) -> str:
    if check is None:
        return "not checked"
    return "no reference" if check.against == NO_REFERENCE else check.result


def list_leftovers(placement: Placement) -> str:
    return ", ".join(f"{number} {name}" for name, number in (placement.left_on_cpu or {}).items())


def describe_leftovers(delegate: str, placement: Placement) -> str:
    where = "to the builtin kernels" if kind_of(delegate).on_cpu else "on the CPU"
    ops = list_leftovers(placement)
    text = f"left {count(placement.nodes - placement.delegated, 'node')} {where}" + (f": {ops}" if ops else "")
    if placement.graphs:
        text = f"took {placement.counts} nodes, and left the rest {where}"
    if placement.left_to_xnnpack:
        text += f"; XNNPACK took {placement.left_to_xnnpack} of them"
    return f"{text}." + (f" {placement.reason}" if placement.reason else "")


def describe_error(error: float | None) -> str:
    return UNKNOWN if error is None else f"{error:.2g}"


def ratio_header(metric: str) -> str:
    """Over a column of ratios."""
    return f"times {METRICS[metric].as_much}" + ("" if metric in ("median", "cpu") else f" ({METRICS[metric].label})")


def describe_ratio(comparison: Comparison) -> tuple[str, str]:
    """The ratio and its interval."""
    ratio = UNKNOWN if comparison.ratio is None else format_ratio(comparison.ratio)
    return ratio, "-".join(map(format_ratio, comparison.interval)) if comparison.interval else UNKNOWN


def format_metric(metric: str, summary: CellSummary) -> str:
    return METRICS[metric].format(summary.figure(metric))


def describe_figure(summary: CellSummary, metric: str, subject: str = "It") -> str:
    figure = format_metric(metric, summary)
    return f"{subject} takes {figure}" if metric == "median" else f"Its {METRICS[metric].label} is {figure}"


def agreed_on(shares: Iterable[TaskShare | None]) -> str:
    """What those shares are of, as in "top-1 or objects"."""
    tasks = dict.fromkeys([share.task for share in shares if share] or [CLASSIFIER])
    return " or ".join(task_named(task).agreed_on for task in tasks)


def describe_accuracy(summary: CellSummary) -> str:
    return format_share(summary.accuracy.value if summary.accuracy else None)


def verdict_word(verdict: Verdict, metric: str) -> str:
    words = {"same": "the same"} | ({} if METRICS[metric].is_time else {"faster": "lighter", "slower": "heavier"})
    return words.get(verdict, verdict)


def times_as_much(comparison: Comparison, metric: str, other: str | None = None) -> str:
    """Of a comparison that has an interval. As in: takes 1.90 times as long as old.tflite (1.87 to 1.93)."""
    assert comparison.interval
    as_much = METRICS[metric].as_much + (f" as {other}" if other else "")
    which = "" if metric == "median" or not other else f" in {METRICS[metric].label}"
    low, high = map(format_ratio, comparison.interval)
    if comparison.ratio is None:
        return f"takes {low} to {high} times {as_much}{which}"
    return f"takes {format_ratio(comparison.ratio)} times {as_much}{which} ({low} to {high})"


def accuracy_despite(summary: CellSummary) -> str:
    """To follow the message of a cell that is not ok. Its accuracy shows how much a mismatch matters."""
    if summary.status == "ok" or not (accuracy := summary.accuracy):
        return ""
    inputs = count(accuracy.samples, "input")
    return f" Its {accuracy.measure.in_full} is {format_share(accuracy.value)} on {inputs}."


def describe_deadlines(figures: Figures) -> str:
    return UNKNOWN if figures.missed_deadlines is None else f"{figures.missed_deadlines:,} of {figures.runs:,}"
