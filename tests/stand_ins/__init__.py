"""Libraries that stand in for hardware, built from the C files here."""

from pathlib import Path

from device_scripts.build_runners import PLATFORMS, zig_cc

HERE = Path(__file__).parent


def build(output, *inputs, flags=(), platform="linux-x86_64"):
    output.parent.mkdir(parents=True, exist_ok=True)
    files = [HERE / name if isinstance(name, str) else name for name in inputs]
    zig_cc(
        PLATFORMS[platform],
        "-shared",
        "-O2",
        "-D_GNU_SOURCE",
        *flags,
        f"-Wl,-soname,{output.name}",
        *files,
        "-o",
        output,
    )
    return output
