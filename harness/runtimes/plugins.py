"""The files that travel with a delegate or a library of custom ops."""

from functools import cache
from pathlib import Path

from harness.errors import HarnessError
from harness.runtimes.elf import machine_of_file, read_library
from harness.runtimes.libraries import companions_of, is_library_name
from harness.storage.files import HashedFile, hash_file


@cache
def plugin_files(library: str | None, folder: str | None) -> tuple[HashedFile, ...]:
    """The library first, then those beside it that it needs, then all libraries in the folder."""
    paths = []
    if library:
        paths = [Path(library)]
        # On macOS and Windows a plug-in is no ELF file, and only the Python runner loads it.
        paths += companions_of([read_library(paths[0])]) if machine_of_file(paths[0]) else ()
    if folder:
        # They cannot be told from what is needed: vendors load theirs by name, and some are for a DSP.
        found = sorted(path for path in Path(folder).iterdir() if is_library_name(path.name) and path.is_file())
        if not found:
            raise HarnessError(f"{folder} holds no .so file. Give the folder that has the vendor's libraries.")
        paths += found
    by_name: dict[str, Path] = {}
    for path in paths:
        by_name.setdefault(path.name, path)
    return tuple(map(hash_file, by_name.values()))


def why_unloadable(library: str, machine: str | None, page_bytes: int | None) -> str | None:
    """Why a runner for this processor and these pages cannot load the library, if that is plain before trying."""
    built_for = machine_of_file(Path(library))
    if built_for and machine and built_for != machine:
        return f"{library} is built for {built_for}, and the runtime here for {machine}."
    misfit = read_library(Path(library)).misfit(page_bytes) if page_bytes and built_for else None
    return misfit and f"{misfit} Link it with -Wl,-z,max-page-size={page_bytes}."
