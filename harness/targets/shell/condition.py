"""One script that asks a device about heat and power, and pure parsers of its answer. Unknown stays None."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from harness.results.records.devices import Condition
from harness.targets.shell.facts import files_command, parse_files, sections_script

_CPU, _SKIN = 0, 3
_PLAUSIBLE_CELSIUS = (-40, 150)
_SENSOR = re.compile(r"Temperature\{mValue=(-?[0-9]+\.?[0-9]*), mType=(-?[0-9]+),")
# tsens sensors sit on Qualcomm's die, and on older chips are the only ones near the cores.
_CPU_ZONE = re.compile(r"cpu|^tsens_tz_sensor|^(big|mid|little)$|^(soc|imx)[-_]thermal|^x86_pkg_temp", re.IGNORECASE)
ZONES_COMMAND = files_command("/sys/class/thermal/thermal_zone*/type", "/sys/class/thermal/thermal_zone*/temp")


def condition_script(with_zones: bool) -> str:
    return sections_script(
        {
            "battery": "dumpsys battery",
            "thermal": "dumpsys thermalservice",
            "power": "dumpsys power | grep Wakefulness",
            "saver": "settings get global low_power",
            **({"zones": ZONES_COMMAND} if with_zones else {}),
        }
    )


def _hottest(readings: Iterable[float]) -> float | None:
    # An absent sensor reads exactly 0, or far below it.
    low, high = _PLAUSIBLE_CELSIUS
    return max((round(value, 1) for value in readings if value and low < value < high), default=None)


def parse_thermal_service(text: str) -> Condition:
    # Without a HAL the service still prints status 0.
    if not re.search(r"HAL Ready: true", text):
        return Condition()
    status = None if "IsStatusOverride: true" in text else re.search(r"Thermal Status: ([0-6])\b", text)
    # The cached block above this one can be hours old.
    current = text.partition("Current temperatures from HAL:")[2].partition("Current cooling devices")[0]
    # Samsung's own service numbers the types from 1.
    shift = 1 if "Sdhms connected" in text else 0
    sensors = [(int(kind) - shift, float(value)) for value, kind in _SENSOR.findall(current)]
    return Condition(
        thermal_status=int(status[1]) if status else None,
        cpu_celsius=_hottest(value for kind, value in sensors if kind == _CPU),
        skin_celsius=_hottest(value for kind, value in sensors if kind == _SKIN),
    )


def _as_celsius(reading: int) -> float:
    """One device may report degrees, tenths and thousandths side by side."""
    if reading >= 1500:
        return reading / 1000
    return reading / 10 if reading >= 150 else reading


def parse_thermal_zones(files: Mapping[str, str]) -> float | None:
    """The hottest CPU zone."""
    readings = []
    for path, kind in files.items():
        text = files.get(path.removesuffix("type") + "temp", "").strip()
        if path.endswith("/type") and _CPU_ZONE.search(kind) and re.fullmatch(r"[0-9]+", text):
            readings.append(_as_celsius(int(text)))
    return _hottest(readings)


def parse_battery(text: str) -> Condition:
    # After `dumpsys battery set` or `unplug`, the values are frozen or made up.
    if "UPDATES STOPPED" in text:
        return Condition()
    # Vendors append look-alike keys, so the first exact one counts.
    fields = dict(reversed(re.findall(r"^[ \t]*([\w ]+): (\S+)[ \t\r]*$", text, re.MULTILINE)))
    powered = [value == "true" for key, value in fields.items() if key.endswith(" powered")]
    numbers = {key: int(value) for key, value in fields.items() if re.fullmatch(r"-?[0-9]+", value)}
    if fields.get("present") == "false":
        numbers = {}
    level, scale = numbers.get("level", -1), numbers.get("scale", 100)
    return Condition(
        battery_percent=round(100 * level / scale) if scale > 0 and 0 <= level <= scale else None,
        battery_celsius=_hottest([numbers.get("temperature", 0) / 10]),
        charging=any(powered) if powered else None,
    )


def parse_condition(sections: Mapping[str, str]) -> Condition:
    thermal = parse_thermal_service(sections.get("thermal", ""))
    # The second form is that of Samsung's Android 11.
    wakefulness = re.search(r"\b(?:mWakefulness|getWakefulnessLocked\(\))=([A-Za-z]+)", sections.get("power", ""))
    return replace(
        parse_battery(sections.get("battery", "")),
        thermal_status=thermal.thermal_status,
        cpu_celsius=thermal.cpu_celsius or parse_thermal_zones(parse_files(sections.get("zones", ""))),
        skin_celsius=thermal.skin_celsius,
        screen_on=wakefulness[1] in ("Awake", "Dreaming") if wakefulness else None,
        battery_saver={"0": False, "1": True}.get(sections.get("saver", "").strip()),
    )
