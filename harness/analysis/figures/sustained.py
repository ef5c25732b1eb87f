"""What a long run's timeline shows."""

import statistics
from collections.abc import Sequence

from harness.record import Record
from harness.results.records.rounds import Second

_WINDOW_S = 60
_THROTTLED_RATIO = 1.1
# A slow spell shorter than this is another program, not heat.
_LEAST_SPELL_S = 10


class Sustained(Record):
    duration_s: int
    window_s: int  # a minute, or a third of a shorter run
    first_median_ns: int
    last_median_ns: int
    ratio: float
    slowed_after_s: int | None  # the start of the first spell that stayed 10% above the first window
    throttled_after_s: int | None  # when the device first reported throttling
    timeline: tuple[Second, ...]
    under_voltage_after_s: int | None = None  # when a board first reported that its supply was too weak


def _median_ns(seconds: Sequence[Second]) -> int:
    return round(statistics.median(second.median_ns for second in seconds))


def summarise_timeline(timeline: Sequence[Second]) -> Sustained:
    duration_s = timeline[-1].second + 1
    window_s = max(min(_WINDOW_S, duration_s // 3), 1)
    first_ns = _median_ns([entry for entry in timeline if entry.second < timeline[0].second + window_s])
    last_ns = _median_ns([entry for entry in timeline if entry.second >= duration_s - window_s])
    # A phone can throttle within its first minute, so the level to keep is that of the first seconds.
    level_ns = min(first_ns, _median_ns(timeline[:_LEAST_SPELL_S]))
    spell_start_s = slowed_after_s = None
    for entry in timeline:
        slow = entry.median_ns > _THROTTLED_RATIO * level_ns
        spell_start_s = (entry.second if spell_start_s is None else spell_start_s) if slow else None
        if spell_start_s is not None and entry.second - spell_start_s + 1 >= min(_LEAST_SPELL_S, window_s):
            slowed_after_s = spell_start_s
            break
    readings = [(entry.second, entry.condition) for entry in timeline if entry.condition]
    return Sustained(
        duration_s,
        window_s,
        first_ns,
        last_ns,
        last_ns / max(first_ns, 1),
        slowed_after_s,
        next((second for second, condition in readings if condition.thermal_status or condition.throttled), None),
        tuple(timeline),
        next((second for second, condition in readings if condition.under_voltage), None),
    )
