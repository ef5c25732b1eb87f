"""What a shared library is for, what it needs, and which of the runtimes' entry points it has."""

from pathlib import Path
from typing import IO

from harness.errors import HarnessError, reason
from harness.record import Record
from harness.storage.file_facts import remembered

CLASSIC_API = "TfLiteInterpreterCreate"
LITERT_API = "LiteRtCreateCompiledModel"
LANGUAGE_API = "litert_lm_engine_create"
GPU_DELEGATE = "TfLiteGpuDelegateV2Create"
GPU_ACCELERATOR = "LiteRtAcceleratorImpl"
RUNTIME_APIS = frozenset({CLASSIC_API, LITERT_API, LANGUAGE_API})
GPU_APIS = frozenset({GPU_DELEGATE, GPU_ACCELERATOR})
MAGIC = b"\x7fELF"
_MACHINES = {3: "x86", 40: "32-bit ARM", 62: "x86_64", 183: "arm64"}
_HEADER_BYTES = 20


class Library(Record):
    path: Path
    machine: str
    needs: tuple[str, ...]
    entry_points: frozenset[str]
    alignment_bytes: int = 0  # the least of its loaded segments'

    def misfit(self, page_bytes: int | None) -> str | None:
        """Why a device with such pages cannot load it."""
        if page_bytes and 0 < self.alignment_bytes < page_bytes:
            return (
                f"{self.path.name} is aligned to {self.alignment_bytes // 1024} KiB and cannot load on this device, "
                f"whose pages are {page_bytes // 1024} KiB."
            )
        return None


def machine_of(stream: IO[bytes]) -> str | None:
    header = stream.read(_HEADER_BYTES)
    code = int.from_bytes(header[18:20], "little")
    return _MACHINES.get(code, f"machine {code}") if header.startswith(MAGIC) else None


def machine_of_file(path: Path) -> str | None:
    with path.open("rb") as stream:
        return machine_of(stream)


def _parse(path: Path) -> tuple[str, list[str], list[str], int]:
    """The fields of its Library, after the path."""
    # Slow to import, and a plain local run has no use for it.
    from elftools.common.exceptions import ELFError
    from elftools.construct import ConstructError
    from elftools.elf.dynamic import DynamicSection
    from elftools.elf.elffile import ELFFile
    from elftools.elf.hash import ELFHashSection, GNUHashSection

    needs: list[str] = []
    found = set()
    try:
        with path.open("rb") as stream:
            if not (machine := machine_of(stream)):
                raise HarnessError(f"{path} is not a library for Linux or Android. Pass a .so file.")
            elf = ELFFile(stream)
            alignment_bytes = min((segment["p_align"] for segment in elf.iter_segments("PT_LOAD")), default=0)
            for section in elf.iter_sections():
                if isinstance(section, DynamicSection):
                    needs += [getattr(tag, "needed", "") for tag in section.iter_tags("DT_NEEDED")]
                elif isinstance(section, GNUHashSection | ELFHashSection):
                    for name in sorted(RUNTIME_APIS | GPU_APIS):
                        if (symbol := section.get_symbol(name)) and symbol["st_shndx"] != "SHN_UNDEF":
                            found.add(name)
    except (OSError, ELFError, ConstructError, ValueError, OverflowError) as error:
        raise HarnessError(f"cannot read the library {path}: {reason(error)}. Copy it again.") from error
    return machine, needs, sorted(found), alignment_bytes


def read_library(path: Path) -> Library:
    machine, needs, entry_points, alignment_bytes = remembered(path, "library", lambda: _parse(path))
    return Library(path, machine, tuple(needs), frozenset(entry_points), alignment_bytes)
