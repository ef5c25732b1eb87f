"""Core clusters, and the sets that --cores names. Pure functions."""

import re
from collections.abc import Iterable, Mapping

from harness.errors import HarnessError, suggest
from harness.results.records import Cluster

CPU_FOLDER = "/sys/devices/system/cpu"
_NAMES = ("big", "little", "all")
_MOST_CORES = 1024


def parse_core_list(text: str) -> tuple[int, ...] | None:
    """The kernel's notation: 0-3,8."""
    cores: set[int] = set()
    for part in text.strip().split(","):
        match = re.fullmatch(r"([0-9]{1,4})(?:-([0-9]{1,4}))?", part.strip())
        if not match or not int(match[1]) <= int(match[2] or match[1]) < _MOST_CORES:
            return None
        cores.update(range(int(match[1]), int(match[2] or match[1]) + 1))
    return tuple(sorted(cores))


def format_core_list(cores: Iterable[int]) -> str:
    spans: list[list[int]] = []
    for core in sorted(cores):
        if spans and spans[-1][-1] == core - 1:
            spans[-1].append(core)
        else:
            spans.append([core])
    return ",".join(str(span[0]) if len(span) == 1 else f"{span[0]}-{span[-1]}" for span in spans)


def parse_clusters(files: Mapping[str, str]) -> tuple[Cluster, ...]:
    """Group cores by top frequency, slowest first, from sysfs paths and their contents.

    Offline cores count: phones bring their big cores online only under load.
    """
    cores = parse_core_list(files.get(f"{CPU_FOLDER}/present") or files.get(f"{CPU_FOLDER}/possible") or "") or ()
    groups: dict[int | None, list[int]] = {}
    for core in cores:
        text = files.get(f"{CPU_FOLDER}/cpu{core}/cpufreq/cpuinfo_max_freq", "").strip()
        groups.setdefault(int(text) if re.fullmatch(r"[1-9][0-9]*", text) else None, []).append(core)
    return tuple(Cluster(tuple(groups[khz]), khz) for khz in sorted(groups, key=lambda khz: khz or 0))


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
    if len(clusters) < 2 or clusters[0].max_khz is None:
        cause = "its cores are all alike" if clusters and clusters[0].max_khz else "the speed of its cores is unknown"
        raise HarnessError(f"{cause}, so none are {choice}. List them instead, as in --cores 0-1.")
    return clusters[0].cores if choice == "little" else tuple(core for core in present if core not in clusters[0].cores)
