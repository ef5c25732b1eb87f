"""Parse the list of devices, and say what to do about those that cannot be used. Pure functions."""

import re

from harness.record import Record

_REMEDIES = {
    "unauthorized": "Unlock it and accept the 'Allow USB debugging' prompt.",
    "authorizing": "Unlock it and accept the 'Allow USB debugging' prompt.",
    "offline": "Reconnect its cable, or run `adb reconnect offline`.",
    "connecting": "Wait for it, or run `adb connect` again.",
    "no permissions": "Add a udev rule for it and join the plugdev group, then reconnect it.",
    "detached": "Run `adb attach`.",
    **dict.fromkeys(("recovery", "rescue", "sideload", "bootloader", "host", "unknown"), "Start it into Android."),
}
# A serial may hold spaces, so a row is split at its state. After that come only key:value pairs, or an explanation.
_ROW = re.compile(
    rf"(?P<serial>.*?\S)\s+(?P<state>device|{'|'.join(_REMEDIES)})"
    r"(?P<rest>(?<=permissions).*|(?:\s+[0-9-]\S*)?(?:\s+\w+:\S*)*)\s*"
)


class Listed(Record):
    serial: str
    state: str

    @property
    def problem(self) -> str | None:
        return None if self.state == "device" else f"{self.state}. {_REMEDIES[self.state]}"

    @property
    def wireless(self) -> bool:
        return ":" in self.serial or "._tcp" in self.serial


def parse_devices(text: str) -> list[Listed]:
    rows = (_ROW.fullmatch(line) for line in text.splitlines())
    return [Listed(row["serial"], row["state"]) for row in rows if row]
