"""Which of a vendor's files an NPU needs."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from harness.notices import Notice
from harness.results.records.devices import DeviceFacts

# The version of each Snapdragon's NPU, from LiteRT's table of the chips that it supports.
_HEXAGON_VERSIONS = {"SM8350": 68, "SM8450": 69, "SM8475": 69, "SM8550": 73, "SM8650": 75, "SM8750": 79, "SM8850": 81}
_FOR_EVERY_SNAPDRAGON = (
    *("LiteRtDispatch_Qualcomm", "LiteRtCompilerPlugin_Qualcomm"),
    *("QnnSystem", "QnnHtp", "QnnHtpPrepare", "QnnIr", "QnnSaver"),
)


def _missing(names: set[str], soc: str) -> list[str]:
    if version := next((version for chip, version in _HEXAGON_VERSIONS.items() if chip in soc), None):
        needed = [*_FOR_EVERY_SNAPDRAGON, f"QnnHtpV{version}Stub", f"QnnHtpV{version}Skel"]
        return [f"lib{name}.so" for name in needed if f"lib{name}.so" not in names]
    prefixes = ("libLiteRtDispatch_", "libLiteRtCompilerPlugin_")
    return [f"{prefix}VENDOR.so" for prefix in prefixes if not any(name.startswith(prefix) for name in names)]


def folder_notices(options: Mapping[str, str], device: DeviceFacts) -> Iterator[Notice]:
    """It is no refusal, because a model that is compiled already needs fewer, and a device may have its own."""
    if missing := _missing({path.name for path in Path(options["libs"]).iterdir()}, device.soc or ""):
        yield Notice(
            "npu_files_missing",
            f"{options['libs']} lacks {', '.join(missing)}, which compiling for this NPU and running on it need. "
            "If it fails, add them.",
        )
