"""Core clusters, and the sets that --cores names. Pure functions."""

import re
from collections.abc import Mapping

from harness.errors import HarnessError, suggest
from harness.results.records.devices import Cluster
from harness.units import format_core_list

CPU_FOLDER = "/sys/devices/system/cpu"
_NAMES = ("big", "little", "all")
_MOST_CORES = 1024


def parse_core_list(text: str) -> tuple[int, ...] | None:
    """The kernel's notation: 0-3,8."""
    cores: set[int] = set()
    for part in text.strip().split(","):
        match = re.fullmatch(r"([0-9]{1,4})(?:-([0-9]{1,4}))?", part.strip())
        if not match:
            return None
        first, last = int(match[1]), int(match[2] or match[1])
        if first > last or last >= _MOST_CORES:
            return None
        cores.update(range(first, last + 1))
    return tuple(sorted(cores))


def parse_clusters(files: Mapping[str, str]) -> tuple[Cluster, ...]:
    """Group cores by capacity and top frequency, slowest first, from sysfs paths and their contents.

    Offline cores count: phones bring their big cores online only under load.
    """
    cores = parse_core_list(files.get(f"{CPU_FOLDER}/present") or files.get(f"{CPU_FOLDER}/possible") or "") or ()

    def number(core: int, name: str) -> int | None:
        text = files.get(f"{CPU_FOLDER}/cpu{core}/{name}", "").strip()
        return int(text) if re.fullmatch(r"[1-9][0-9]*", text) else None

    # Some chips run big and little cores at one frequency. Capacity tells them apart, if every core has one.
    by_capacity = all(number(core, "cpu_capacity") for core in cores)
    groups: dict[tuple[int, int], list[int]] = {}
    for core in cores:
        capacity = number(core, "cpu_capacity") if by_capacity else None
        groups.setdefault((capacity or 0, number(core, "cpufreq/cpuinfo_max_freq") or 0), []).append(core)
    return tuple(Cluster(tuple(groups[key]), key[1] or None, key[0] or None) for key in sorted(groups))


def parse_cores_flag(text: str) -> list[str]:
    """big,little is two sets; 0,1 is one."""
    if (cores := parse_core_list(text)) is not None:
        return [format_core_list(cores)]
    names = [name.strip().lower() for name in text.split(",")]
    for name in names:
        if name not in _NAMES:
            raise HarnessError(f"--cores {text}: expected a list such as 4-7, or a name. {suggest(name, _NAMES)}")
    return names


def resolve_cores(choice: str, clusters: tuple[Cluster, ...]) -> tuple[int, ...]:
    """little is the slowest cluster, and big is every other."""
    present = tuple(sorted(core for cluster in clusters for core in cluster.cores))
    if choice == "all":
        return present
    if choice not in _NAMES:
        cores = parse_core_list(choice) or ()
        if present and not set(cores) <= set(present):
            raise HarnessError(f"it has no cores {choice}, only {format_core_list(present)}. Change --cores.")
        return cores
    known = [cluster for cluster in clusters if cluster.max_khz or cluster.capacity]
    if len(known) < 2:
        all_known = known and known == list(clusters)
        cause = "its cores all report one speed" if all_known else "the speed of its cores is unknown"
        raise HarnessError(f"{cause}, so none are {choice}. List them instead, as in --cores 0-1.")
    chosen = known[:1] if choice == "little" else known[1:]
    return tuple(sorted(core for cluster in chosen for core in cluster.cores))
