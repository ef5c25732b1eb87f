"""Which of a vendor's files an NPU needs."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from harness.notices import Notice
from harness.results.records.devices import DeviceFacts
from harness.runtimes.npu_modes import MODE, choose_mode

# The Snapdragons that have each version of the NPU, by LiteRT's table of the chips that it supports.
_CHIPS = {
    68: "SM8350 SM7350 SM7325 SM7315 QCM6490 SA8295",
    69: "SM8475 SM8450 SM7475 SM7450 SM7425 SXR2230P SXR2250P",
    73: "SM8635 SM8550 SM7675 SM7550 SM7435 SM6450 QCM8550 QCM6690 QCS6690 QCS9100 QCS9075 SC8380XP SA8255 SSG2125P "
    "SSG2115P SAR2130P SXR1230P",
    75: "SM8650 QCS8625 QCS8300 QCS8275",
    79: "SM8750 SXR2330P",
    81: "SM8850 SM8845 SW6100 SC8480XP SAR2230P",
}
_FOR_EVERY_SNAPDRAGON = (
    *("LiteRtDispatch_Qualcomm", "LiteRtCompilerPlugin_Qualcomm"),
    *("QnnSystem", "QnnHtp", "QnnHtpPrepare", "QnnIr", "QnnSaver"),
)


def _missing(names: set[str], soc: str) -> list[str]:
    version = next((version for version, chips in _CHIPS.items() if any(chip in soc for chip in chips.split())), None)
    if version or any(name.endswith("_Qualcomm.so") for name in names):
        needed = [*_FOR_EVERY_SNAPDRAGON, *([f"QnnHtpV{version}Stub", f"QnnHtpV{version}Skel"] if version else [])]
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
    if MODE in options and choose_mode(options, is_sustained=False) != options[MODE]:
        yield Notice(
            "npu_mode_ignored",
            f"{MODE}={options[MODE]} had no effect. It is for the plug-ins of Qualcomm, MediaTek and Google Tensor, "
            "and gives way to a vendor's own option for the mode. Leave it out.",
        )
