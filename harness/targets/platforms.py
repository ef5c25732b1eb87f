"""Which builds of the C runner a device can run, and where the package keeps the runners."""

import hashlib
import io
import zipfile
from functools import cache
from pathlib import Path

from harness.errors import HarnessError
from harness.results.records.devices import DeviceFacts
from harness.storage.cache import cache_entry, making
from harness.storage.files import HashedFile, hash_file

_PACKAGED = Path(__file__).parents[1] / "_runners"
# An editable install runs the Python runner from the checkout, so that edits to it take effect.
_CHECKOUT = Path(__file__).parents[2] / "device_scripts"

# Each build, and the processor of the libraries that it can load.
MACHINES = {
    "android-arm64-v8a": "arm64",
    "android-armeabi-v7a": "32-bit ARM",
    "android-x86_64": "x86_64",
    "linux-aarch64": "arm64",
    "linux-x86_64": "x86_64",
}


def platforms_of(device: DeviceFacts) -> list[str]:
    """Best first."""
    # An x86 device lists the ARM ABIs that it can translate, and translated code has no meaningful speed.
    native = [abi for abi in device.abis if abi.startswith("x86") == device.abis[0].startswith("x86")]
    return [name for abi in native if (name := f"{device.system}-{abi}") in MACHINES]


@cache
def c_runner(platform: str) -> HashedFile:
    path = _PACKAGED / platform / "runner"
    if not path.is_file():
        raise HarnessError(f"This installation lacks the runner for {platform}. Install the package again with pip.")
    return hash_file(path)


def python_runner() -> Path:
    packaged = _PACKAGED / "python_runner"
    return packaged if packaged.is_dir() else _CHECKOUT / "python_runner"


def zipped_python_runner() -> HashedFile:
    """Python runs a zip as it runs a folder, and one file is one push."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for source in sorted(python_runner().glob("*.py")):
            # A ZipInfo has a fixed date, so equal sources give equal bytes.
            archive.writestr(zipfile.ZipInfo(source.name), source.read_bytes())
    path = cache_entry("runners", hashlib.sha256(content.getvalue()).hexdigest()[:16]) / "runner.pyz"
    with making(path) as draft:
        if draft:
            draft.write_bytes(content.getvalue())
    return hash_file(path)
