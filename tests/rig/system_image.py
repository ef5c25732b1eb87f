"""The read-only part of a device: Debian's adbd, mksh and toybox laid out as Android, with stand-in services."""

import shutil
import subprocess
from pathlib import Path

from elftools.elf.elffile import ELFFile

from device_scripts.build_runners import PLATFORMS, stub_library, zig_cc

HERE = Path(__file__).parent
HOST = PLATFORMS["linux-x86_64"]
# Each answers from files under /data/rig, which tests change while a run goes on.
SERVICES = {
    "getprop": "cat /data/rig/getprop",
    "getconf": 'cat "/data/rig/getconf-$1"',
    "logcat": "cat /data/rig/logcat",
    # It answers as the file says, and notes each mode that it accepts.
    "cmd": '[ -e /data/rig/cmd ] && . /data/rig/cmd; echo "cmd $*" >>/data/rig/calls',
    "settings": 'echo "$3" >>/data/rig/calls; cat "/data/rig/setting-$3"',
    "dumpsys": 'echo "$1" >>/data/rig/calls; [ -e "/data/rig/hang-$1" ] && exec sleep 9999; cat "/data/rig/dumpsys-$1"',
}
# Libraries that runtimes link and that come with a phone's graphics stack or framework, not with bionic.
DO_NOTHING = ("libandroid.so", "libz.so", "libEGL.so", "libGLESv2.so", "libGLESv3.so")
ABIS = {
    "x86_64": ("x86", "lib64"),
    "arm64-v8a": ("arm", "lib64"),
    "armeabi-v7a": ("arm", "lib"),
}


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(target)


def build_image(debian, root):
    shutil.copytree(debian, root, symlinks=True, ignore=shutil.ignore_patterns("share"))
    for folder in ("data", "proc", "sys", "dev", "system/bin", "system/lib64", "var/tmp"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    for shell in ("bin/sh", "system/bin/sh"):
        link(root / shell, "/bin/mksh")
    for applet in subprocess.check_output(["chroot", root, "/bin/toybox"], text=True).split():
        if not (root / "system/bin" / applet).is_symlink():
            link(root / "system/bin" / applet, "/bin/toybox")
    for name, body in SERVICES.items():
        (root / "system/bin" / name).unlink(missing_ok=True)
        (root / "system/bin" / name).write_text(f"#!/system/bin/sh\n{body}\n")
        (root / "system/bin" / name).chmod(0o755)
    (root / "etc/passwd").write_text("root:x:0:0::/:/system/bin/sh\nshell:x:2000:2000::/:/system/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\nshell:x:2000:\n")
    (root / "etc/hosts").write_text("127.0.0.1 localhost\n")
    zig_cc(HOST, "-shared", "-O2", HERE / "confine_adbd.c", "-o", root / "lib/confine_adbd.so")
    # The Android runner on glibc: all that it meets is real but the C library.
    libraries = root / "usr/lib/x86_64-linux-gnu"
    link(root / "system/bin/linker64", "/lib64/ld-linux-x86-64.so.2")
    zig_cc(HOST, "-shared", "-O2", "-Wl,-soname,libc.so", HERE / "bionic_on_glibc.c", "-o", libraries / "libc.so")
    stub_library(HOST, libraries / "libdl.so", [])
    root.chmod(0o755)


def imports_of(library):
    """The names that it cannot load without. A weak import is one that the library can do without."""
    with library.open("rb") as stream:
        symbols = ELFFile(stream).get_section_by_name(".dynsym").iter_symbols()
        undefined = (symbol for symbol in symbols if symbol["st_shndx"] == "SHN_UNDEF")
        return {symbol.name for symbol in undefined if symbol["st_info"]["bind"] == "STB_GLOBAL"}


def add_bionic(root, bionic, abi, runtimes):
    """`bionic` has x86/ and arm/, each with Android's bin/linker* and lib*/. `runtimes` are the .so files to be run."""
    family, libraries = ABIS[abi]
    linker = "linker64" if libraries == "lib64" else "linker"
    (root / "system/bin" / linker).unlink(missing_ok=True)
    shutil.copy(bionic / family / "bin" / linker, root / "system/bin" / linker)
    shutil.copytree(bionic / family / libraries, root / "system" / libraries, dirs_exist_ok=True)
    prefixes = ("gl", "egl", "AHardwareBuffer", "ANative", "AAsset", "ATrace", "inflate", "deflate", "crc32", "adler32")
    names = sorted({name for runtime in runtimes for name in imports_of(runtime) if name.startswith(prefixes)})
    platform = PLATFORMS[f"android-{abi}"]
    source = root / "system" / "do_nothing.c"
    source.write_text("".join(f"void *{name}(void) {{ return 0; }}\n" for name in names))
    for name in DO_NOTHING:
        flags = ("-shared", "-nostdlib", "-O2", "-w", f"-Wl,-soname,{name}")
        zig_cc(platform, *flags, source, "-o", root / "system" / libraries / name)
