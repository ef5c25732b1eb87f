"""One script that asks a board about heat and power, and pure parsers of its answer. Unknown stays None."""

import re
from collections.abc import Mapping

from harness.results.records.devices import Condition
from harness.targets.shell.condition import ZONES_COMMAND, parse_thermal_zones
from harness.targets.shell.facts import files_command, parse_files, sections_script

# The bits of a Raspberry Pi's `vcgencmd get_throttled`. Sixteen places higher, each stays set until it restarts.
_UNDER_VOLTAGE = 0b0001
_SLOWED = 0b1110  # its clock is capped, it is throttled, or it has reached its soft temperature limit
_SINCE_START = 16

CONDITION_SCRIPT = sections_script(
    {
        "zones": ZONES_COMMAND,
        "flags": "vcgencmd get_throttled",
        # vcgencmd needs the group video. The kernel tells anyone of a low voltage.
        "alarms": files_command("/sys/class/hwmon/hwmon*/name", "/sys/class/hwmon/hwmon*/in0_lcrit_alarm"),
    }
)


def parse_flags(sections: Mapping[str, str]) -> int | None:
    match = re.search(r"^throttled=0x([0-9a-fA-F]+)", sections.get("flags", ""), re.MULTILINE)
    return int(match[1], 16) if match else None


def _voltage_alarm(files: Mapping[str, str]) -> bool | None:
    folders = (path.removesuffix("name") for path, name in files.items() if name == "rpi_volt")
    return {"0": False, "1": True}.get(files.get(f"{next(folders, '')}in0_lcrit_alarm", ""))


def parse_condition(sections: Mapping[str, str], earlier_flags: int | None) -> Condition:
    """A dip that came and went since the earlier reading counts too."""
    cpu_celsius = parse_thermal_zones(parse_files(sections.get("zones", "")))
    if (flags := parse_flags(sections)) is None:
        return Condition(cpu_celsius=cpu_celsius, under_voltage=_voltage_alarm(parse_files(sections.get("alarms", ""))))
    if earlier_flags is not None:
        flags |= (flags & ~earlier_flags) >> _SINCE_START
    return Condition(
        cpu_celsius=cpu_celsius, throttled=bool(flags & _SLOWED), under_voltage=bool(flags & _UNDER_VOLTAGE)
    )
