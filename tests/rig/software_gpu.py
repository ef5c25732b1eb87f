"""Let Google's unmodified x86_64 Android runtime and GPU delegate compute on a rig device.

The drivers are PoCL for OpenCL and Mesa's llvmpipe for OpenGL ES. They need glibc, so bionic's names are laid over it.
"""

import re
import subprocess
import tempfile
import zipfile
from pathlib import Path

from tests.rig.system_image import HERE, imports_of, link

ARCHIVES = ("tensorflow-lite-2.16.1.aar", "tensorflow-lite-gpu-2.16.1.aar")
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
_STANDARD_STREAMS = ".data\n.globl __sF\n.type __sF, @object\n.size __sF, 456\n__sF: .zero 456\n"


def _library(path, *arguments):
    flags = ["-shared", "-fPIC", "-O2", f"-Wl,-soname,{path.name},-z,noexecstack,--no-as-needed"]
    subprocess.run(["gcc", *flags, *arguments, "-o", path], check=True)


def _jumps(targets):
    return ".text\n" + "".join(
        f".globl {name}\n.type {name}, @function\n{name}: jmp {target}@PLT\n" for name, target in targets.items()
    )


def _android_imports(assets, work):
    names = {"__libc_init"}
    for archive in ARCHIVES:
        with zipfile.ZipFile(assets / archive) as opened:
            for name in opened.namelist():
                if re.fullmatch(r"jni/x86_64/.*\.so", name):
                    names |= imports_of(Path(opened.extract(name, work)))
    # Graphics calls reach Mesa by their own names, and C++ names are the runtime's own weak hooks.
    return sorted(name for name in names if name and name != "__sF" and not name.startswith(("gl", "egl", "_Z")))


def _add_bionic_names(libraries, names, work):
    """In two libraries, so that a call to glibc's function can never be bound to ours of the same name."""
    differences, bridge = HERE / "bionic_differences.c", libraries / "libbionic_bridge.so"
    different = set(re.findall(r"\bbionic_(\w+)\(", differences.read_text()))
    (work / "bridge.s").write_text(_jumps({f"bionic_{name}": name for name in names if name not in different}))
    _library(bridge, differences, work / "bridge.s", "-lm")
    (work / "libc.s").write_text(_jumps({name: f"bionic_{name}" for name in names}) + _STANDARD_STREAMS)
    (work / "empty.s").write_text("")
    (work / "versions").write_text("LIBC { global: *; };")
    versioned = f"-Wl,--version-script={work / 'versions'}"
    _library(libraries / "libc.so", "-nostdlib", versioned, work / "libc.s", bridge, "-lc")
    for name in ("libm.so", "libdl.so", "liblog.so"):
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
    link(libraries / "libGLESv3.so", "/usr/lib/x86_64-linux-gnu/libGLESv2.so.2")
    loader = root / "usr/lib/x86_64-linux-gnu/libOpenCL.so.1"
    _library(libraries / "libOpenCL.so", HERE / "any_opencl_device.c", loader)
