"""Find a runtime's native libraries in a .so, .aar, .apk or .whl file, for one device."""

import re
import shutil
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from harness.errors import HarnessError, reason
from harness.record import Record
from harness.runtimes.elf import GPU_APIS, RUNTIME_APIS, Library, machine_of, machine_of_file, read_library
from harness.storage.cache import cache_entry, making
from harness.storage.file_facts import hash_once
from harness.targets.platforms import MACHINES
from harness.units import format_bytes

_LIBRARY_NAME = re.compile(r"[^\\:]+\.so(\.[0-9]+)*")
_GPU_NAME = re.compile(r"libtensorflowlite_gpu.*\.so|libLiteRt.*Accelerator\.so")
_USUAL_NAME = re.compile(r"libtensorflowlite(_jni|_c)?\.so|libLiteRt\.so")
# Every system has its own, which must not be shadowed.
_SYSTEM_NAME = re.compile(r"(lib(c|m|dl|log|rt|pthread|stdc\+\+|gcc_s|android|EGL|GLESv\d)|ld-[\w-]+)\.so[.0-9]*")
_MOST_UNPACKED_BYTES = 4_000_000_000


class NativeFiles(Record):
    platform: str
    runtime: Library | None  # None in a file that has only the GPU library
    gpu: Library | None
    companions: tuple[Path, ...]


def is_library_name(name: str) -> bool:
    return bool(_LIBRARY_NAME.fullmatch(name))


def companions_of(libraries: Iterable[Library]) -> tuple[Path, ...]:
    """The libraries that these need and that lie beside them."""
    pending, found = list(libraries), {}
    while pending:
        library = pending.pop()
        for name in library.needs:
            path = library.path.parent / PurePosixPath(name).name
            if path.name not in found and not _SYSTEM_NAME.fullmatch(path.name) and path.is_file():
                found[path.name] = path
                pending.append(read_library(path))
    return tuple(found.values())


def _choose_platform(machines: Iterable[str], platforms: Sequence[str]) -> str:
    built_for = sorted(set(machines))
    for platform in platforms:
        if MACHINES[platform] in built_for:
            return platform
    wanted = " or ".join(MACHINES[platform] for platform in platforms)
    raise HarnessError(
        f"it is built for {', '.join(built_for)}, and this device needs {wanted}. Pass a build for that."
    )


def _unpack(path: Path, platforms: Sequence[str]) -> tuple[str, list[Path]]:
    with zipfile.ZipFile(path) as archive:
        machines = {}
        for member in archive.infolist():
            if is_library_name(PurePosixPath(member.filename).name):
                with archive.open(member) as stream:
                    if machine := machine_of(stream):
                        machines[member] = machine
        if not machines:
            raise HarnessError(
                "it holds no native library. An app from a bundle keeps them in split_config.ABI.apk, and one that "
                "uses Google Play services has no runtime of its own."
            )
        platform = _choose_platform(machines.values(), platforms)
        members = [member for member, machine in machines.items() if machine == MACHINES[platform]]
        if sum(member.file_size for member in members) > _MOST_UNPACKED_BYTES:
            raise HarnessError(
                f"its libraries pass the limit of {format_bytes(_MOST_UNPACKED_BYTES)}. Pass the .so itself."
            )
        folder = cache_entry("runtimes", f"{hash_once(path).sha256[:32]}-{platform}")
        with making(folder) as draft:
            if draft:
                draft.mkdir()
                # By base name alone, so that no member can land outside the folder.
                for member in reversed(members):
                    with (
                        archive.open(member) as source,
                        (draft / PurePosixPath(member.filename).name).open("wb") as copy,
                    ):
                        shutil.copyfileobj(source, copy)
    return platform, sorted(folder.iterdir())


def find_native(path: Path, platforms: Sequence[str]) -> NativeFiles:
    if not platforms:
        raise HarnessError("native runtimes run on Android, and on Linux for x86_64 and arm64. Use a Python runtime.")
    try:
        if machine := machine_of_file(path):
            platform = _choose_platform([machine], platforms)
            beside = sorted(sibling for sibling in path.parent.iterdir() if _GPU_NAME.fullmatch(sibling.name))
            paths = [path, *beside]
        else:
            platform, paths = _unpack(path, platforms)
    except (OSError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise HarnessError(
            f"it is no readable .so, .aar, .apk or .whl file ({reason(error)}). Copy it again."
        ) from error
    libraries = [library for library in map(read_library, paths) if library.machine == MACHINES[platform]]
    libraries.sort(key=lambda library: not _USUAL_NAME.fullmatch(library.path.name))
    runtime = next((library for library in libraries if library.entry_points & RUNTIME_APIS), None)
    gpu = next((library for library in libraries if library.entry_points & GPU_APIS), None)
    if runtime is None and (gpu is None or (machine and gpu.path != path)):
        raise HarnessError(
            "it has no library with the TFLite or LiteRT C API. Pass one that does, such as libtensorflowlite_jni.so."
        )
    return NativeFiles(platform, runtime, gpu, companions_of(library for library in (runtime, gpu) if library))
