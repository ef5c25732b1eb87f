"""Let Google's x86_64 Android runtimes and their GPU delegates compute on a rig device.

The drivers are PoCL for OpenCL and Mesa's llvmpipe for OpenGL ES. They need glibc, so bionic's names are laid over it.
"""

import re
import subprocess
import tempfile
import zipfile
from pathlib import Path

from tests.rig.packed_relocations import with_plain_relocations
from tests.rig.system_image import HERE, imports_of, link

ARCHIVES = ("tensorflow-lite-2.16.1.aar", "tensorflow-lite-gpu-2.16.1.aar")
LITERT_2_WHEEL = "litert_lm_api-0.18.1-py3-none-android_23_x86_64.whl"
ENVIRONMENT = {
    # PoCL runs ld, and aborts unless it is told of a processor's layout.
    "PATH": "/system/bin:/usr/bin",
    "HWLOC_SYNTHETIC": "numa:1(memory=8GB) core:2 pu:1",
    "POCL_WORK_GROUP_SPECIALIZATION": "0",
    "OCL_ICD_VENDORS": "/etc/OpenCL/vendors/pocl.icd",
    "EGL_PLATFORM": "surfaceless",
    "LIBGL_ALWAYS_SOFTWARE": "1",
    **dict.fromkeys(("HOME", "XDG_CACHE_HOME", "TMPDIR"), "/var/tmp"),
}
# bionic's data. The three standard streams are the entries of one array, 152 bytes each.
_DATA = {
    "__sF": ".zero 456",
    "stdout": ".quad __sF + 152",
    "stderr": ".quad __sF + 304",
    "environ": ".zero 8",
    "timezone": ".zero 8",
    "tzname": ".zero 16",
}
_VERSIONS = "LIBC { global: *; }; LIBC_N { global: __fread_chk; __write_chk; preadv; pwritev; };"


def _library(path, *arguments):
    flags = ["-shared", "-fPIC", "-O2", f"-Wl,-soname,{path.name},-z,noexecstack,--no-as-needed"]
    subprocess.run(["gcc", *flags, *arguments, "-o", path], check=True)


def _jumps(targets):
    return ".text\n" + "".join(
        f".globl {name}\n.type {name}, @function\n{name}: jmp {target}@PLT\n" for name, target in targets.items()
    )


def _data():
    return ".data\n" + "".join(
        f".globl {name}\n.type {name}, @object\n{name}: {value}\n" for name, value in _DATA.items()
    )


def _android_imports(assets, work):
    names = {"__libc_init"}
    for archive in (*ARCHIVES, LITERT_2_WHEEL):
        with zipfile.ZipFile(assets / archive) as opened:
            for name in opened.namelist():
                if re.fullmatch(r"(jni/x86_64|litert_lm)/.*\.so", name):
                    names |= imports_of(Path(opened.extract(name, work)))
    # Graphics calls reach Mesa by their own names.
    return sorted(name for name in names - _DATA.keys() if not name.startswith(("gl", "egl")))


def _add_bionic_names(libraries, names, work):
    """In two libraries, so that a call to glibc's function can never be bound to ours of the same name."""
    differences, bridge = HERE / "bionic_differences.c", libraries / "libbionic_bridge.so"
    different = set(re.findall(r"\bbionic_(\w+)\(", differences.read_text()))
    (work / "bridge.s").write_text(_jumps({f"bionic_{name}": name for name in names if name not in different}))
    _library(bridge, differences, work / "bridge.s", "-lm")
    (work / "libc.s").write_text(_jumps({name: f"bionic_{name}" for name in names}) + _data())
    (work / "empty.s").write_text("")
    (work / "versions").write_text(_VERSIONS)
    versioned = f"-Wl,--version-script={work / 'versions'}"
    _library(libraries / "libc.so", "-nostdlib", versioned, work / "libc.s", bridge, "-lc")
    for name in ("libm.so", "libdl.so", "liblog.so", "libandroid.so", "libz.so"):
        _library(libraries / name, versioned, work / "empty.s")


def add_software_gpu(root, assets):
    """The device must then be started with ENVIRONMENT."""
    subprocess.run(["cp", "--archive", "--no-clobber", f"{assets}/software-gpu/.", root], check=True)
    root.chmod(0o755)
    (root / "var/tmp").chmod(0o1777)
    # This folder is searched before the one in which Debian has linker scripts named libc.so and libm.so.
    libraries = root / "lib/x86_64-linux-gnu"
    with tempfile.TemporaryDirectory() as name:
        _add_bionic_names(libraries, _android_imports(assets, Path(name)), Path(name))
    link(libraries / "libEGL.so", "/usr/lib/x86_64-linux-gnu/libEGL.so.1")
    for name in ("libGLESv2.so", "libGLESv3.so"):
        link(libraries / name, "/usr/lib/x86_64-linux-gnu/libGLESv2.so.2")
    loader = root / "usr/lib/x86_64-linux-gnu/libOpenCL.so.1"
    _library(libraries / "libOpenCL.so", HERE / "any_opencl_device.c", loader)


def litert_2_for_glibc(assets, folder):
    """LiteRT 2 with its Android GPU accelerator, as a file for --runtime."""
    with zipfile.ZipFile(assets / LITERT_2_WHEEL) as wheel:
        (folder / "liblitert-lm.so").write_bytes(with_plain_relocations(wheel.read("litert_lm/liblitert-lm.so")))
    return folder / "liblitert-lm.so"
