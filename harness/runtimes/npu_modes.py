"""The performance mode of an NPU: one name for what each vendor's plug-in sets with options of its own."""

from collections.abc import Mapping
from pathlib import Path

from harness.record import Record

MODE = "mode"
MODES = FASTEST, SUSTAINED, DEFAULT = "fastest", "sustained", "default"


class _Vendor(Record):
    name: str  # as the names of its plug-ins end, in lower case and without underscores
    mode_key: str
    values: Mapping[str, str]  # by our name for the mode
    optimisations: Mapping[str, str]  # that Google's benchmark asks for with its mode


# The keys and their values are those of LiteRT's litert/c/options.
_VENDORS = (
    _Vendor(
        "qualcomm",
        "qualcomm.htp_performance_mode",
        {FASTEST: "2", SUSTAINED: "1"},
        {"qualcomm.optimization_level": "2"},
    ),
    _Vendor(
        "mediatek",
        "mediatek.performance_mode",
        {FASTEST: "3", SUSTAINED: "2"},
        {"mediatek.l1_cache_optimizations": "true"},
    ),
    _Vendor("googletensor", "google_tensor.performance_mode", {FASTEST: "5", SUSTAINED: "4"}, {}),
)
MODE_KEYS = (MODE, *(vendor.mode_key for vendor in _VENDORS))


def _vendors_in(folder: str) -> list[_Vendor]:
    names = [path.name.lower().replace("_", "") for path in Path(folder).iterdir()]
    plug_ins = [name for name in names if name.startswith("liblitert")]
    return [vendor for vendor in _VENDORS if any(name.endswith(f"{vendor.name}.so") for name in plug_ins)]


def choose_mode(options: Mapping[str, str], is_sustained: bool) -> str | None:
    """One of MODES, or the vendor's own option where the user gave that. None where no mode of ours reaches it."""
    if not (vendors := _vendors_in(options["libs"])):
        return None
    own = ", ".join(f"{vendor.mode_key}={options[vendor.mode_key]}" for vendor in vendors if vendor.mode_key in options)
    return own or options.get(MODE, SUSTAINED if is_sustained else FASTEST)


def vendor_options(options: Mapping[str, str], mode: str | None) -> dict[str, str]:
    if mode is None or mode not in (FASTEST, SUSTAINED):
        return {}
    found: dict[str, str] = {}
    for vendor in _vendors_in(options["libs"]):
        found |= {vendor.mode_key: vendor.values[mode], **vendor.optimisations}
    return found
