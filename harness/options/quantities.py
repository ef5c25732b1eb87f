"""Numbers with their units, as flags take them. Each parser gets the flag's name, for its message."""

import re

from harness.errors import HarnessError, suggest
from harness.limits import MAX_DURATION_S, MAX_THREADS
from harness.results.metrics import METRICS
from harness.results.records.judging import Limit

_NUMBER = r"([0-9]+\.?[0-9]*|\.[0-9]+) ?"
_SECONDS_IN = {"ms": 0.001, "": 1, "s": 1, "m": 60, "h": 3600}
_NANOSECONDS_IN = {"ns": 1, "us": 1e3, "\N{MICRO SIGN}s": 1e3, "ms": 1e6, "s": 1e9}
_BYTES_IN = {"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 2**10, "mib": 2**20, "gib": 2**30}


def parse_count(flag: str, text: str, lowest: int, highest: int) -> int:
    if not re.fullmatch(r"[0-9]{1,12}", text.strip()) or not lowest <= int(text) <= highest:
        raise HarnessError(f"{flag} {text}: expected a whole number from {lowest} to {highest:,}.")
    return int(text)


def parse_threads(flag: str, text: str) -> list[int]:
    parts = text.split(",")
    if not all(re.fullmatch(r"[0-9]{1,4}", part.strip()) and 1 <= int(part) <= MAX_THREADS for part in parts):
        raise HarnessError(f"{flag} {text}: expected numbers from 1 to {MAX_THREADS}, as in {flag} 1,2,4.")
    return list(map(int, parts))


def parse_seconds(flag: str, text: str, zero_allowed: bool = False) -> float:
    match = re.fullmatch(_NUMBER + "(ms|s|m|h|)", text.strip())
    seconds = float(match[1]) * _SECONDS_IN[match[2]] if match else -1
    if not 0 <= seconds <= MAX_DURATION_S or not (seconds or zero_allowed):
        raise HarnessError(f"{flag} {text}: expected a time above 0, such as 30, 2.5s or 10m.")
    return seconds


def parse_rate(flag: str, text: str) -> float:
    if not re.fullmatch(_NUMBER, text.strip()) or not 0.001 <= float(text) <= 1e6:
        raise HarnessError(f"{flag} {text}: expected runs a second, from 0.001 to 1000000, as in {flag} 30.")
    return float(text)


def parse_percent(flag: str, text: str) -> float:
    """The sign is required, because 5 and 0.05 are both written for five percent."""
    match = re.fullmatch(_NUMBER + "%", text.strip())
    if not match or float(match[1]) > 1e4:
        raise HarnessError(f"{flag} {text}: expected a percentage with its sign, as in 5%.")
    return float(match[1]) / 100


def parse_share(flag: str, text: str) -> float:
    if (share := parse_percent(flag, text)) > 1:
        raise HarnessError(f"{flag} {text}: expected a percentage from 0% to 100%.")
    return share


def parse_limit(flag: str, text: str) -> Limit:
    figure, amount = (*re.split(r"\s*(?:<=?|=)\s*", text.strip().lower(), maxsplit=1), "")[:2]
    figure = figure.replace("-", "_")
    if figure not in METRICS:
        raise HarnessError(f"{flag} {text}: there is no figure '{figure}'. {suggest(figure, METRICS)}")
    units = _NANOSECONDS_IN if METRICS[figure].is_time else _BYTES_IN
    match = re.fullmatch(_NUMBER + r"(\w+)", amount)
    if not match or match[2] not in units or len(match[1]) > 18:
        raise HarnessError(f"{flag} {text}: expected a value with its unit, as in p90=16ms or memory=200MB.")
    return Limit(figure, float(match[1]) * units[match[2]])
