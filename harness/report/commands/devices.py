"""The list of devices."""

from collections.abc import Callable

from harness.report.blocks import Heading
from harness.report.labels import describe_conditions
from harness.results.records.devices import Cluster, Condition, DeviceFacts
from harness.results.records.rounds import Readings
from harness.units import format_bytes, format_core_list, format_khz


def _cluster(cluster: Cluster) -> str:
    return format_core_list(cluster.cores) + (f" at {format_khz(cluster.max_khz)}" if cluster.max_khz else "")


def device_heading(device: DeviceFacts, condition: Condition | None) -> Heading:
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
    return Heading(device.name, [(name, text) for name, text in details.items() if text])


def describe_readings(readings: Readings) -> str:
    def known(value: int | None, show: Callable[[int], str]) -> str:
        return "unknown" if value is None else show(value)

    clocks = [
        f"cores {format_core_list(clock.cores)}: mean clock {known(clock.mean_khz, format_khz)}, "
        f"cap {known(clock.cap_khz, format_khz)}"
        for clock in readings.clocks
    ]
    memory = f"swapped {known(readings.swapped_bytes, format_bytes)}"
    gpu = f"GPU memory {known(readings.gpu_memory_bytes, format_bytes)}"
    return "; ".join([f"cpuset {readings.cpuset or 'unknown'}", *(clocks or ["clocks unknown"]), memory, gpu])
