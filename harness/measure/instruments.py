"""Instruments: what the host notes of a device around each round, beside what the runner says."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from harness.results.records.devices import Condition
from harness.targets.base import Patience, Target
from harness.targets.shell.readings import parse_readings

# Asking costs the device up to a second of work.
_READ_EVERY_S = 5
_CLOCKS_FRESH_FOR_S = 0.2
# For devices too old to report a thermal status. Vendors start to throttle near here.
_HOT_CASE_CELSIUS = 42


class Instrument(ABC):
    @abstractmethod
    def start(self) -> None:
        """Called before the round's process starts."""

    @abstractmethod
    def stop(self, pid: int | None) -> dict[str, Any]:
        """Called after its last inference. It returns fields of the round's record.

        `pid` is the runner's, which is still alive.
        """


class LoadMeter(Instrument):
    def __init__(self, target: Target) -> None:
        self._target = target
        self._busy = False

    def start(self) -> None:
        self._busy = self._target.is_busy()

    def stop(self, pid: int | None) -> dict[str, Any]:
        return {"busy": self._busy}


class KernelMeter(Instrument):
    def __init__(self, target: Target) -> None:
        self._target = target
        self._latest: Mapping[str, str] | None = None
        self._read_at = -math.inf

    def start(self) -> None:
        # The last round's end serves as this one's start, which saves a call, unless the device has been idle since.
        if time.monotonic() - self._read_at > _CLOCKS_FRESH_FOR_S:
            self._latest = self._target.kernel_files(None)

    def stop(self, pid: int | None) -> dict[str, Any]:
        before, self._latest = self._latest, self._target.kernel_files(pid)
        self._read_at = time.monotonic()
        return {} if self._latest is None else {"readings": parse_readings(before or {}, self._latest)}


def _heat(condition: Condition | None) -> bool | None:
    if condition is None:
        return None
    if condition.thermal_status is not None:
        return condition.thermal_status > 0
    if condition.throttled is not None:
        # A low voltage throttles a Pi too, and no wait mends that.
        return condition.throttled and not condition.under_voltage
    celsius = max(condition.skin_celsius or 0, condition.battery_celsius or 0)
    return celsius >= _HOT_CASE_CELSIUS if celsius else None


class Thermometer(Instrument):
    """It follows heat and power, and waits for a hot device to cool."""

    def __init__(self, target: Target, limit_s: float) -> None:
        self._target = target
        self._left_s = limit_s
        self._read_at: float | None = None
        self.hot = False
        self._had_status = False
        self._condition: Condition | None = None
        self._at_start: dict[str, Any] = {}

    def read(self) -> Condition | None:
        if self._read_at is None or time.monotonic() - self._read_at >= _READ_EVERY_S:
            self._condition = self._target.condition()
            self._read_at = time.monotonic()
            # A throttled phone is the likeliest to answer late, so a reading that says less cannot end the heat.
            heat, has_status = _heat(self._condition), self._condition and self._condition.thermal_status is not None
            if heat or has_status or (heat is False and not self._had_status):
                self.hot = bool(heat)
            self._had_status |= bool(has_status)
        return self._condition

    def start(self) -> None:
        """The limit is on all of a run's waits together, since a phone can be hot again after every round."""
        name, progress = self._target.facts.name, self._target.progress
        self.read()
        if self.hot and self._left_s > 0:
            status = self._condition.thermal_status if self._condition else None
            if self._condition and self._condition.throttled:
                goal = "its throttling to end"
            elif status:
                goal = f"its thermal status to fall from {status} to 0"
            else:
                goal = f"it to cool below {_HOT_CASE_CELSIUS} C"
            progress.say(f"{name}: it is hot; waiting up to {self._left_s:.0f} s for {goal}. --cool-wait 0 skips this")
            started = time.monotonic()
            for _ in progress.attempts(self._left_s, every_s=0.5):
                self.read()
                if not self.hot:
                    break
            else:
                progress.say(f"{name}: still hot; going on, and marking the rounds")
            self._left_s -= time.monotonic() - started
        self._at_start = {"condition": self._condition, "hot": self.hot}

    def stop(self, pid: int | None) -> dict[str, Any]:
        return self._at_start


class Instruments:
    """All that are used on one device."""

    def __init__(self, target: Target, patience: Patience) -> None:
        self.thermometer = Thermometer(target, patience.cooling_s)
        # The thermometer may wait, so it goes first.
        self._all: list[Instrument] = [self.thermometer, LoadMeter(target), KernelMeter(target)]

    def start(self) -> None:
        for instrument in self._all:
            instrument.start()

    def stop(self, pid: int | None) -> dict[str, Any]:
        return {name: value for instrument in self._all for name, value in instrument.stop(pid).items()}
