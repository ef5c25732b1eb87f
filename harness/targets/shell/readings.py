"""Scripts that ask what the kernel did to one round, and pure parsers of their answers. Unknown stays None."""

import re
from collections.abc import Iterator, Mapping

from harness.results.records.rounds import Clock, Readings
from harness.targets.cores import CPU_FOLDER
from harness.targets.shell.facts import sections_script

_POLICY_FILES = ("related_cpus", "scaling_max_freq", "stats/time_in_state")
_MAPPING = re.compile(r"^([0-9a-f]+)-([0-9a-f]+) .* (/dev/\S+)", re.MULTILINE)
_MAPPED_BY_DRIVER = re.compile(r"kgsl-3d0|/dev/dri/renderD")


def readings_script(pid: int | None) -> str:
    """Without a process, it asks for the clocks alone."""
    policies = " ".join(f"{CPU_FOLDER}/cpufreq/policy*/{name}" for name in _POLICY_FILES)
    commands = {"clocks": f"grep -H . {policies}"}
    if pid is not None:
        commands["cpuset"] = f"cat /proc/{pid}/cpuset"
        commands["status"] = f"cat /proc/{pid}/status"
        commands["maps"] = f"grep -E 'kgsl-3d0|/dev/dri/|/dev/mali' /proc/{pid}/maps"
        # Adding up a process's pages is slow, and only Mali needs it.
        commands["rollup"] = f"grep -q /dev/mali /proc/{pid}/maps && cat /proc/{pid}/smaps_rollup"
    return sections_script(commands)


def _policies(text: str) -> dict[str, dict[str, list[int]]]:
    """The numbers in each file of each policy. A policy is a group of cores that share a clock."""
    policies: dict[str, dict[str, list[int]]] = {}
    for policy, name, numbers in re.findall(r"/(policy[0-9]+)/([\w/]+):([0-9 ]+)\r?$", text, re.MULTILINE):
        policies.setdefault(policy, {}).setdefault(name, []).extend(map(int, numbers.split()))
    return policies


def _mean_khz(before: list[int], after: list[int]) -> int | None:
    """Each list is a clock in kHz and the ticks spent at it, again and again. The counts restart with their core."""
    if before[::2] != after[::2] or len(before) != len(after) or len(after) % 2:
        return None
    ticks = [late - early for early, late in zip(before[1::2], after[1::2], strict=True)]
    if not any(ticks) or min(ticks) < 0:
        return None
    return round(sum(khz * spent for khz, spent in zip(after[::2], ticks, strict=True)) / sum(ticks))


def _clocks(before_text: str, after_text: str) -> Iterator[Clock]:
    earlier = _policies(before_text)
    for name, after in _policies(after_text).items():
        before = earlier.get(name, {})
        if cores := after.get("related_cpus"):
            mean_khz = _mean_khz(before.get("stats/time_in_state", []), after.get("stats/time_in_state", []))
            caps_khz = before.get("scaling_max_freq", []) + after.get("scaling_max_freq", [])
            yield Clock(tuple(cores), mean_khz, min(caps_khz, default=None))


def _bytes_of(key: str, text: str) -> int | None:
    match = re.search(rf"^{key}:\s*([0-9]+) kB", text, re.MULTILINE)
    return int(match[1]) * 1024 if match else None


def parse_available_memory(meminfo: str) -> int | None:
    return _bytes_of("MemAvailable", meminfo)


def _gpu_memory_bytes(after: Mapping[str, str]) -> int | None:
    mappings = _MAPPING.findall(after.get("maps", ""))
    if any(path.startswith("/dev/mali") for _, _, path in mappings):
        # Mali's driver adds its pages to the process's count, and to no mapping's.
        counted, mapped = _bytes_of("VmRSS", after.get("status", "")), _bytes_of("Rss", after.get("rollup", ""))
        return None if counted is None or mapped is None else max(counted - mapped, 0)
    sizes = [int(end, 16) - int(start, 16) for start, end, path in mappings if _MAPPED_BY_DRIVER.search(path)]
    return sum(sizes) if sizes else None


def parse_readings(before: Mapping[str, str], after: Mapping[str, str]) -> Readings:
    return Readings(
        cpuset=after.get("cpuset", "").strip() or None,
        clocks=tuple(_clocks(before.get("clocks", ""), after.get("clocks", ""))),
        swapped_bytes=_bytes_of("VmSwap", after.get("status", "")),
        gpu_memory_bytes=_gpu_memory_bytes(after),
    )
