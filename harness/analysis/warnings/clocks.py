"""Warnings about a cell's clocks. A chip can be throttled while its thermal status stays at 0."""

from collections.abc import Iterator, Sequence

from harness.notices import Notice
from harness.results.records.devices import DeviceFacts
from harness.results.records.rounds import RoundRecord
from harness.units import format_core_list, format_khz

# A governor moves the mean of a short round by a few percent on its own.
_MOVED_BY = 1.15


def _movements(device: DeviceFacts, rounds: Sequence[RoundRecord]) -> Iterator[str]:
    caps_khz: dict[tuple[int, ...], list[int]] = {}
    means_khz: dict[tuple[int, ...], list[int]] = {}
    for record in rounds:
        for clock in record.readings.clocks if record.readings else ():
            allowed = set(record.cores or clock.cores)
            if clock.cap_khz and allowed & set(clock.cores):
                caps_khz.setdefault(clock.cores, []).append(clock.cap_khz)
            # Where the runner could have been on other cores, these may have been idle.
            if clock.mean_khz and record.cores and allowed <= set(clock.cores):
                means_khz.setdefault(clock.cores, []).append(clock.mean_khz)
    for cores, caps in caps_khz.items():
        top_khz = next((cluster.max_khz for cluster in device.clusters if cores[0] in cluster.cores), None)
        if min(caps) < max(caps):
            yield f"The cap on cores {format_core_list(cores)} moved between {_span(caps)}."
        # Fixed performance mode is such a cap, and was asked for.
        elif top_khz and not device.fixed_clocks and caps[0] * _MOVED_BY < top_khz:
            yield f"Cores {format_core_list(cores)} were capped at {format_khz(caps[0])} of {format_khz(top_khz)}."
    for cores, means in means_khz.items():
        if max(means) > _MOVED_BY * min(means):
            yield f"The mean clock of cores {format_core_list(cores)} moved between {_span(means)}."


def _span(values_khz: Sequence[int]) -> str:
    return f"{format_khz(min(values_khz))} and {format_khz(max(values_khz))}"


def clock_notices(device: DeviceFacts, rounds: Sequence[RoundRecord]) -> Iterator[Notice]:
    if movements := " ".join(_movements(device, rounds)):
        yield Notice("clock_moved", f"{movements} Heat or power saving does that: cool and charge the device.")
