"""The list of devices."""

from collections.abc import Iterator

from harness.report.labels import describe_conditions
from harness.report.text import wrap
from harness.results.records import Cluster, Condition, DeviceFacts
from harness.units import format_core_list


def _cluster(cluster: Cluster) -> str:
    return format_core_list(cluster.cores) + (f" at {cluster.max_khz / 1e6:.2f} GHz" if cluster.max_khz else "")


def render_device(device: DeviceFacts, condition: Condition | None) -> Iterator[str]:
    api_level = f" (API {device.api_level})" if device.api_level else ""
    details = {
        "model": (device.model or "") + (" (an emulator)" if device.emulator else ""),
        "SoC": device.soc or "unknown",
        "system": (device.os_version or "unknown") + api_level,
        "ABIs": ", ".join(device.abis),
        "cores": ", ".join(map(_cluster, device.clusters)) or "unknown",
        "pages": f"{device.page_bytes // 1024} KiB" if device.page_bytes else "",
        "state": describe_conditions([condition]) if condition else "",
    }
    yield wrap(device.name)
    yield from (wrap(f"  {name:<7} {text}", " " * 10) for name, text in details.items() if text)
