"""Cross-build the C runner with Zig: python device_scripts/build_runners.py FOLDER"""

import re
import struct
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).with_name("c_runner")
SOURCES = sorted(SOURCE.glob("*.c"))
_ELF_64_BIT = 2
_DT_FLAGS_1, _DF_1_NOW, _DF_1_PIE = 0x6FFFFFFB, 0x1, 0x8000000
WARNINGS = ("-std=c11", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Werror")


@dataclass(frozen=True)
class Platform:
    triple: str
    linker: str | None = None  # Android's
    flags: tuple[str, ...] = ()


PLATFORMS = {
    "android-arm64-v8a": Platform("aarch64-linux-android", "/system/bin/linker64"),
    # Android's ABI for this processor: hardware floats, passed in integer registers.
    "android-armeabi-v7a": Platform(
        "arm-linux-androideabi", "/system/bin/linker", ("-mcpu=cortex_a9+neon", "-mfloat-abi=softfp")
    ),
    "android-x86_64": Platform("x86_64-linux-android", "/system/bin/linker64"),
    "linux-x86_64": Platform("x86_64-linux-gnu.2.17"),
    "linux-aarch64": Platform("aarch64-linux-gnu.2.17"),
}


def zig_cc(platform: Platform, *arguments: str | Path) -> None:
    command = [sys.executable, "-m", "ziglang", "cc", "-target", platform.triple, *platform.flags, *map(str, arguments)]
    subprocess.run(command, check=True)


def stub_library(platform: Platform, path: Path, names: Sequence[str]) -> Path:
    """A library of empty functions, which tells the linker where the real ones will be."""
    source = path.with_suffix(".c")
    source.write_text("".join(f"void {name}(void) {{}}\n" for name in names), encoding="utf-8")
    zig_cc(
        platform, "-shared", "-nostdlib", "-fno-builtin", "-O2", "-w", f"-Wl,-soname,{path.name}", source, "-o", path
    )
    return path


def _android_flags(platform: Platform, folder: Path) -> list[str | Path]:
    imports = re.findall(r"^\w[\w ]*[ *](\w+)\(.*\);$", (SOURCE / "libc.h").read_text(encoding="utf-8"), re.MULTILINE)
    return [
        *("-nostdlib", "-fno-builtin", "-fno-stack-protector", f"-Wl,--dynamic-linker={platform.linker}"),
        # Android 15 devices may have 16 KiB pages.
        *("-Wl,-z,max-page-size=16384", "-Wl,-z,now"),
        stub_library(platform, folder / "libc.so", [name for name in imports if not name.startswith("dl")]),
        stub_library(platform, folder / "libdl.so", [name for name in imports if name.startswith("dl")]),
    ]


def _clear_pie_flag(program: Path) -> None:
    """Android 7's linker warns of DF_1_PIE, which no linker needs and which lld cannot be told to leave out."""
    content = program.read_bytes()
    entry = struct.Struct("<QQ" if content[4] == _ELF_64_BIT else "<II")
    with_flag, without = (entry.pack(_DT_FLAGS_1, flags) for flags in (_DF_1_NOW | _DF_1_PIE, _DF_1_NOW))
    if content.count(with_flag) != 1:
        raise RuntimeError(f"{program} does not have the dynamic flags that were expected")
    program.write_bytes(content.replace(with_flag, without))


def build_runner(name: str, output: Path, sources: Sequence[Path] = SOURCES) -> None:
    platform = PLATFORMS[name]
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        libraries = _android_flags(platform, Path(folder)) if platform.linker else ["-ldl", "-lpthread"]
        zig_cc(platform, *WARNINGS, "-O2", "-s", "-fPIE", "-pie", *sources, *libraries, "-o", output)
    if platform.linker:
        _clear_pie_flag(output)


def build_all(folder: Path) -> None:
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: build_runner(name, folder / name / "runner"), PLATFORMS))


if __name__ == "__main__":
    build_all(Path(sys.argv[1]))
