"""Warnings that follow from a cell's stored rounds."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from harness.analysis.warnings.clocks import clock_notices
from harness.flag_spelling import spelt
from harness.notices import Notice
from harness.results.records.cells import CellRecord
from harness.results.records.devices import DeviceFacts
from harness.results.records.rounds import RoundRecord
from harness.runtimes.delegate_kinds import kind_of
from harness.stats import shapes
from harness.stats.intervals import least_rounds, median
from harness.stats.pacing import SLOW_NS
from harness.units import count, format_core_list, format_ns

# Phones start to save power here.
_LOW_BATTERY_PERCENT = 20
_CLOCKS_NOT_FIXED = Notice(
    "clocks_not_fixed",
    "--fixed-clocks was given, but this device did not accept it, so its clocks were free. That mode needs Android 11 "
    "or later, and its maker's support.",
)


def _method(cell: CellRecord, rounds: Sequence[RoundRecord]) -> Iterator[Notice]:
    if len(rounds) < least_rounds(1) and not rounds[0].timeline:
        yield Notice(
            "few_rounds",
            f"{count(len(rounds), 'round')} cannot give a 95% interval. Raise --rounds or --budget.",
        )
    # On the CPU, a language model's long first reply is no slower than its later ones.
    is_long_reply = cell.reply and (rounds[0].startup.first_ns or 0) > SLOW_NS
    if not rounds[-1].warmups and not (is_long_reply and kind_of(cell.configuration.delegate).on_cpu):
        yield Notice(
            "no_warmup", f"The figures include each round's first inference. Raise {spelt('--warmup')} to leave it out."
        )


def _cores_and_threads(cell: CellRecord, device: DeviceFacts, rounds: Sequence[RoundRecord]) -> Iterator[Notice]:
    threads = cell.configuration.threads
    cores = len(rounds[0].cores or [core for cluster in device.clusters for core in cluster.cores])
    if 0 < cores < threads:
        # Only a language model's default configuration has a cache that nobody asked for.
        is_default = cell.automatic and "cache" in cell.configuration.options
        advice = "That is the engine's default. Try fewer with" if is_default else "Lower"
        message = f"{threads} threads share {count(cores, 'core')}. {advice} {spelt('--threads')}."
        yield Notice("threads_exceed_cores", message)
    refused = [record for record in rounds if cell.cores_asked and record.cores != cell.cores_asked]
    if refused:
        used = format_core_list(refused[0].cores) if refused[0].cores else "unknown"
        yield Notice(
            "cores_refused",
            f"Cores {format_core_list(cell.cores_asked)} were asked for, and the mask in force was {used} in "
            f"{count(len(refused), 'round')}. The system keeps the others offline or for itself: change --cores.",
        )


def _threads_used(cell: CellRecord, rounds: Sequence[RoundRecord]) -> Iterator[Notice]:
    threads = cell.configuration.threads
    started = [record.threads_started for record in rounds if record.threads_started is not None]
    if started and kind_of(cell.configuration.delegate).on_cpu:
        # The builtin kernels may keep two pools, so more threads than asked for means nothing unless one was asked.
        used_threads = max(started) + 1
        if used_threads < threads or (threads == 1 and used_threads > 1):
            yield Notice(
                "threads_not_applied",
                f"The runtime used {count(used_threads, 'thread')}, not {threads}. Its kernels for this model "
                "choose for themselves, so this row does not show that thread count.",
            )


def _had_low_voltage(record: RoundRecord) -> bool:
    conditions = (record.condition, *(second.condition for second in record.timeline))
    return any(condition.under_voltage for condition in conditions if condition)


def _device_state(rounds: Sequence[RoundRecord]) -> Iterator[Notice]:
    conditions = [record.condition for record in rounds if record.condition]
    if hot := sum(record.hot for record in rounds):
        yield Notice(
            "hot", f"{hot} of {count(len(rounds), 'round')} ran on a hot device. Cool it, or raise --cool-wait."
        )
    if slept := sum(record.slept for record in rounds):
        yield Notice(
            "slept",
            f"The device slept during {count(slept, 'round')}, which can slow the runs after it wakes. "
            "Keep it awake: adb shell svc power stayon true",
        )
    if dark := sum(record.condition is not None and record.condition.screen_on is False for record in rounds):
        mixed = " and on in others, so they are not alike" if any(entry.screen_on for entry in conditions) else ""
        yield Notice(
            "screen_off",
            f"The screen was off in {dark} of {count(len(rounds), 'round')}{mixed}. Phones run their cores differently "
            "then. Keep it on: adb shell svc power stayon true",
        )
    if any(entry.battery_percent is not None and entry.battery_percent < _LOW_BATTERY_PERCENT for entry in conditions):
        yield Notice(
            "low_battery", f"The battery was under {_LOW_BATTERY_PERCENT}%, where phones slow down. Charge it."
        )
    if starved := sum(map(_had_low_voltage, rounds)):
        yield Notice(
            "under_voltage",
            f"The board's voltage was too low in {starved} of {count(len(rounds), 'round')}, and it slows down then. "
            "Use a stronger power supply or a shorter cable.",
        )
    if any(entry.battery_saver for entry in conditions):
        yield Notice("battery_saver", "Battery saver was on, and it limits the processor. Turn it off.")


def _steadiness(
    rounds: Sequence[RoundRecord], timed_ns: Sequence[NDArray[np.int64]], varies_by_sample: bool
) -> Iterator[Notice]:
    if sum(record.busy for record in rounds) > max(len(rounds) / 3, 1):
        yield Notice("busy_host", "Other programs were running, which slows and scatters the runs. Stop them.")
    if varies_by_sample:
        # The samples give the times their shape, and these would blame the machine for it.
        return
    if ratio := shapes.drift(list(map(median, timed_ns))):
        yield Notice(
            "drift",
            f"The last rounds took {ratio:.2f} times as long as the first, from heat or other load. Comparisons within "
            "this run allow for it; for the time itself, cool or quieten the device and run again.",
        )
    if humps := shapes.two_humps(np.concatenate(timed_ns)):
        yield Notice(
            "two_humps",
            f"The runs fall into two groups, near {format_ns(humps[0])} and {format_ns(humps[1])}, and the median can "
            "land in either. Pin with --cores, and stop other load.",
        )
    if shapes.still_falling(timed_ns):
        yield Notice("unsettled", f"Latency was still falling during the timed runs. Set a longer {spelt('--warmup')}.")


def _long_or_paced(rounds: Sequence[RoundRecord]) -> Iterator[Notice]:
    kept = sum(record.runs for record in rounds)
    runs = max(sum(second.runs for record in rounds for second in record.timeline), kept)
    if runs > kept:
        yield Notice(
            "samples_capped",
            f"Only the first {kept:,} of {runs:,} samples are kept. The figures come from summaries of them all.",
        )
    if rounds[-1].cut_short:
        yield Notice(
            "cut_short",
            f"It was interrupted after {rounds[-1].timeline[-1].second + 1} s, and heat may not have built up yet. "
            "--resume measures it again in full.",
        )
    if missed := sum(record.missed_deadlines for record in rounds):
        yield Notice(
            "missed_deadlines", f"{missed:,} of {runs:,} runs ended after their deadline. Lower {spelt('--rate')}."
        )


def round_notices(
    cell: CellRecord,
    device: DeviceFacts,
    rounds: Sequence[RoundRecord],
    timed_ns: Sequence[NDArray[np.int64]],
    varies_by_sample: bool = False,
    has_one_pool: bool = True,
) -> list[Notice]:
    return [
        *_method(cell, rounds),
        *_cores_and_threads(cell, device, rounds),
        *(_threads_used(cell, rounds) if has_one_pool else ()),
        *_device_state(rounds),
        *([_CLOCKS_NOT_FIXED] if device.fixed_clocks is False else ()),
        *clock_notices(device, rounds),
        *_steadiness(rounds, timed_ns, varies_by_sample),
        *_long_or_paced(rounds),
    ]
