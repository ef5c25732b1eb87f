"""Watch a device's heat and power between rounds, and wait for it to cool."""

import time

from harness.results.records import Condition
from harness.targets.base import Target

# Asking costs the device up to a second of work.
_READ_EVERY_S = 5
# For devices too old to report a thermal status. Vendors start to throttle near here.
_HOT_CASE_CELSIUS = 42


def is_hot(condition: Condition | None) -> bool:
    if condition is None:
        return False
    if condition.thermal_status is not None:
        return condition.thermal_status > 0
    return max(condition.skin_celsius or 0, condition.battery_celsius or 0) >= _HOT_CASE_CELSIUS


class Thermometer:
    def __init__(self, target: Target, limit_s: float) -> None:
        self._target = target
        self._limit_s = limit_s
        self._read_at: float | None = None
        self._gave_up = False
        self._condition: Condition | None = None

    def read(self) -> Condition | None:
        if self._read_at is None or time.monotonic() - self._read_at >= _READ_EVERY_S:
            self._condition = self._target.condition()
            self._read_at = time.monotonic()
        return self._condition

    def before_round(self) -> Condition | None:
        """A device that did not cool within the limit is not waited for again until it has been cool."""
        name, watch = self._target.facts.name, self._target.watch
        if is_hot(self.read()) and not self._gave_up and self._limit_s:
            watch.say(f"{name}: it is hot; waiting up to {self._limit_s:g} s for it to cool")
            if all(is_hot(self.read()) for _ in watch.attempts(self._limit_s, every_s=0.5)):
                watch.say(f"{name}: still hot; going on, and marking the rounds")
        self._gave_up = is_hot(self._condition)
        return self._condition
