"""Quantities as people read them: three significant digits, in a unit that suits the size."""

from collections.abc import Iterable, Sequence

_TIME_UNITS = (("ns", 1), ("us", 1e3), ("ms", 1e6), ("s", 1e9))
_BYTE_UNITS = (("B", 1), ("kB", 1e3), ("MB", 1e6), ("GB", 1e9))
UNKNOWN = "-"


def significant(value: float) -> str:
    """Three significant digits, never in exponent form."""
    rounded = float(f"{value:.3g}")
    decimals = 2 - int(f"{rounded:e}".split("e")[1])
    return f"{rounded:,.{max(decimals, 0)}f}"


def format_ratio(value: float) -> str:
    """Always the new figure over the old, or a rival's over the best, as in "0.44 times as long"."""
    # Near 1 a percent matters, and three significant digits would round it away.
    return f"{value:.3f}" if 0.1 <= value < 1.1 else significant(value)


def _unit_for(value: float, units: Sequence[tuple[str, float]]) -> tuple[str, float]:
    # Rounding comes first so that 999.7 us reads 1.00 ms.
    rounded = float(f"{value:.3g}")
    return next((unit for unit in reversed(units) if rounded >= unit[1]), units[0])


def _scaled(value: float | None, units: Sequence[tuple[str, float]]) -> str:
    if value is None:
        return UNKNOWN
    name, scale = _unit_for(value, units)
    return f"{value:.0f} {name}" if scale == 1 else f"{significant(value / scale)} {name}"


def format_ns(value_ns: float | None) -> str:
    return _scaled(value_ns, _TIME_UNITS)


def format_bytes(value_bytes: float | None) -> str:
    return _scaled(value_bytes, _BYTE_UNITS)


def _tick(value: float, units: Sequence[tuple[str, float]]) -> str:
    """For an axis: 2 ms, and not 2.00 ms."""
    name, scale = _unit_for(value, units)
    number = round(value) if scale == 1 else float(f"{value / scale:.3g}")
    return f"{number:,.15g} {name}" if value else "0"


def format_tick_ns(value_ns: float) -> str:
    return _tick(value_ns, _TIME_UNITS)


def format_tick_bytes(value_bytes: float) -> str:
    return _tick(value_bytes, _BYTE_UNITS)


def format_interval_ns(interval_ns: tuple[float, float] | None) -> str:
    if interval_ns is None:
        return UNKNOWN
    name, scale = _unit_for(interval_ns[0], _TIME_UNITS)
    return f"{significant(interval_ns[0] / scale)}-{significant(interval_ns[1] / scale)} {name}"


def format_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def format_shape(shape: Sequence[int]) -> str:
    """[?,8,8,3], where ? is a dynamic dimension."""
    return "[" + ",".join("?" if size < 0 else str(size) for size in shape) + "]"


def format_core_list(cores: Iterable[int]) -> str:
    spans: list[list[int]] = []
    for core in sorted(cores):
        if spans and spans[-1][-1] == core - 1:
            spans[-1].append(core)
        else:
            spans.append([core])
    return ",".join(str(span[0]) if len(span) == 1 else f"{span[0]}-{span[-1]}" for span in spans)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def format_khz(khz: int) -> str:
    return f"{khz / 1e6:.2f} GHz"


def list_names(names: Sequence[str], most: int | None = None) -> str:
    """As in: a, b and 3 more."""
    if most and len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most:,} more"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]


def first_sentence(text: str) -> str:
    """For where there is no room for a whole message."""
    return text.split(". ")[0].rstrip(".")


def describe_node(node: int, op: str, name: str) -> str:
    """It stands between "node" and a verb, as in: node 14, PAD "block3/pad", is wrong."""
    return f'{node}, {op} "{name}",' if name else f"{node}, {op},"


def format_share(share: float | None) -> str:
    """Only all is 100%."""
    return UNKNOWN if share is None else f"{min(share, 0.999 if share < 1 else 1):.1%}"


def format_points(difference: float) -> str:
    """Between two shares."""
    return f"{100 * difference:.1f} points"
