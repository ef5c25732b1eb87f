"""Copy an x86_64 Android library so that glibc can load it. Its code and data stay as they are.

Android's linker reads relocations from a packed table (the APS2 format), which glibc's loader would pass over.
"""

import io
import struct
from itertools import count

from elftools.common.construct_utils import SLEB128
from elftools.elf.elffile import ELFFile

_MAGIC = b"APS2"
# What all the relocations of one group share, and whether they have addends.
_SAME_INFO, _SAME_STEP, _SAME_ADDEND, _HAS_ADDEND = 1, 2, 4, 8
_DT_RELA, _DT_RELASZ = 7, 8
_PT_LOAD, _READABLE, _PAGE_BYTES = 1, 4, 16384
_DYNAMIC_ENTRY, _PROGRAM_HEADER, _RELOCATION = struct.Struct("<QQ"), struct.Struct("<IIQQQQQQ"), struct.Struct("<QQq")


def _plain_table(packed):
    stream, parser = io.BytesIO(packed.removeprefix(_MAGIC)), SLEB128("")
    numbers = (parser.parse_stream(stream) for _ in count())
    total, address, addend, entries = next(numbers), next(numbers), 0, []
    while len(entries) < total:
        size, flags = next(numbers), next(numbers)
        step = next(numbers) if flags & _SAME_STEP else None
        info = next(numbers) if flags & _SAME_INFO else None
        if not flags & _HAS_ADDEND:
            addend = 0
        elif flags & _SAME_ADDEND:
            addend += next(numbers)
        for _ in range(size):
            address += next(numbers) if step is None else step
            entry_info = next(numbers) if info is None else info
            if flags & _HAS_ADDEND and not flags & _SAME_ADDEND:
                addend += next(numbers)
            entries.append(_RELOCATION.pack(address, entry_info, addend))
    return b"".join(entries)


def _next_page(position):
    return position + -position % _PAGE_BYTES


def with_plain_relocations(library):
    """The plain table goes in a new segment at the end, which takes the place of the note in the list of segments."""
    elf, copy = ELFFile(io.BytesIO(library)), bytearray(library)
    dynamic = next(elf.iter_segments("PT_DYNAMIC"))
    tags = {tag["d_tag"]: (at, tag["d_val"]) for at, tag in enumerate(dynamic.iter_tags())}
    (address_at, address), (size_at, size) = tags["DT_ANDROID_RELA"], tags["DT_ANDROID_RELASZ"]
    start = next(elf.address_offsets(address))
    table = _plain_table(library[start : start + size])
    offset = _next_page(len(library))
    address = _next_page(max(load["p_vaddr"] + load["p_memsz"] for load in elf.iter_segments("PT_LOAD")))
    for at, tag, value in ((address_at, _DT_RELA, address), (size_at, _DT_RELASZ, len(table))):
        _DYNAMIC_ENTRY.pack_into(copy, dynamic["p_offset"] + at * _DYNAMIC_ENTRY.size, tag, value)
    kinds = [segment["p_type"] for segment in elf.iter_segments()]
    assert "PT_LOAD" not in kinds[kinds.index("PT_NOTE") :], "loaded segments must be listed in order of address"
    header = (_PT_LOAD, _READABLE, offset, address, address, len(table), len(table), _PAGE_BYTES)
    _PROGRAM_HEADER.pack_into(copy, elf["e_phoff"] + kinds.index("PT_NOTE") * _PROGRAM_HEADER.size, *header)
    return bytes(copy.ljust(offset, b"\0")) + table
