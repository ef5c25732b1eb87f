"""Read a language model's file: a .litertlm, or a MediaPipe .task that LiteRT-LM's engine takes too."""

import math
import mmap
import re
import struct
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import field
from pathlib import Path
from typing import Literal

from harness.errors import HarnessError, reason
from harness.model.bundles import is_bundle, open_bundle, read_head
from harness.model.flatbuffer import DamagedError, Source, Table
from harness.model.graph import Contents
from harness.model.inspection import count_weights
from harness.model.reader import parse_contents
from harness.record import Record

_MAGIC = b"LITERTLM"
_VERSION = 1
_ROOT_AT = 32
_MODEL, _METADATA = "TFLite model", "metadata"
_KINDS = {3: _MODEL, 4: "SentencePiece tokenizer", 5: _METADATA, 6: "Hugging Face tokenizer", 7: "weights"}
_DECODER = "tf_lite_prefill_decode"
# The slots of the header's tables.
_SECTIONS, _SECTION_LIST = 1, 0
_ITEMS, _START, _END, _KIND = range(4)
_KEY, _VALUE_TYPE, _VALUE = range(3)
_TEXT_VALUE = 9
# The fields of the metadata, which is a protocol buffer.
_AFFIXES, _MAX_NUM_TOKENS, _CHAT_TEMPLATE = 3, 5, 7
_MOST_METADATA_BYTES = 10_000_000
# A zip entry's header, as far as the lengths of the name and the extra field that follow it.
_ZIP_HEADER = struct.Struct("<26xHH")


class Section(Record):
    kind: str
    start: int
    size_bytes: int
    notes: dict[str, str] = field(default_factory=dict)


class ReplyGraph(Record):
    """One of the decoder's graphs that read a prompt or write a token."""

    signature: str
    subgraph: int
    name: str  # the subgraph's, by which the runtime's log knows it
    nodes: int


class LanguageModel(Record):
    sections: Sequence[Section]
    prefill_sizes: Sequence[int]  # in tokens, of the signatures that read a prompt
    context_tokens: int | None  # None where the file leaves it to the engine
    weight_bytes: dict[str, int] = field(default_factory=dict)  # of the decoder, by type
    template: Literal["chat", "affixes", "none"] | None = None  # None where the metadata was not read
    backends: tuple[str, ...] = ()  # the only ones that the engine will run it on; empty allows all
    graphs: tuple[ReplyGraph, ...] = ()


def is_language_model(path: Path) -> bool:
    if is_bundle(path):
        with open_bundle(path, path) as archive:
            return _DECODER.upper() in archive.namelist()
    return read_head(path).startswith(_MAGIC)


def _sections(source: Source) -> Iterator[Section]:
    if (version := source.number("I", len(_MAGIC))) != _VERSION:
        raise DamagedError(f"it has version {version} of the format, and only {_VERSION} is known")
    listed = Table(source, source.follow(_ROOT_AT)).table(_SECTIONS)
    for table in listed.tables(_SECTION_LIST) if listed else ():
        start, end, kind = table.integer(_START, "Q"), table.integer(_END, "Q"), table.integer(_KIND, "B")
        source.require(start, max(end - start, 0))
        notes = {
            item.text(_KEY): value.text(0)
            for item in table.tables(_ITEMS)
            if item.integer(_VALUE_TYPE, "B") == _TEXT_VALUE and (value := item.table(_VALUE))
        }
        yield Section(_KINDS.get(kind, f"type {kind}"), start, max(end - start, 0), notes)


def _zip_sections(path: Path, source: Source, shown: object) -> Iterator[Section]:
    with open_bundle(path, shown) as archive:
        entries = archive.infolist()
    for entry in entries:
        if entry.compress_type != zipfile.ZIP_STORED:
            raise HarnessError(f"{shown} is compressed, and the engine cannot read that. Zip it with no compression.")
        lengths = _ZIP_HEADER.unpack(source.read(entry.header_offset, _ZIP_HEADER.size))
        start = entry.header_offset + _ZIP_HEADER.size + sum(lengths)
        source.require(start, entry.file_size)
        if entry.filename.startswith("TF_LITE_"):
            yield Section(_MODEL, start, entry.file_size, {"model_type": entry.filename.lower()})
        else:
            yield Section(entry.filename, start, entry.file_size)


def _varint(data: Iterator[int]) -> int | None:
    value = 0
    for shift, byte in zip(range(0, 70, 7), data, strict=False):
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value
    return None


def _fields(metadata: bytes) -> Iterator[tuple[int, int]]:
    """Each one's number, with its value, or with its length if it is a text or a message."""
    data = iter(metadata)
    while (key := _varint(data)) is not None:
        number, wire_type = divmod(key, 8)
        value = (_varint(data) or 0) if wire_type in (0, 2) else 0
        yield number, value
        for _ in zip(range({1: 8, 2: value, 5: 4}.get(wire_type, 0)), data, strict=False):
            pass


def _template(fields: dict[int, int]) -> Literal["chat", "affixes", "none"]:
    if fields.get(_CHAT_TEMPLATE):
        return "chat"
    return "affixes" if fields.get(_AFFIXES) else "none"


def _reply_graphs(decoder: Contents) -> Iterator[ReplyGraph]:
    for signature in decoder.signatures:
        if signature.key and (signature.key == "decode" or signature.key.startswith("prefill")):
            subgraph = decoder.subgraphs[signature.subgraph]
            yield ReplyGraph(signature.key, signature.subgraph, subgraph.name, len(subgraph.operators))


def _cache_tokens(decoder: Contents) -> int | None:
    """The length of the attention mask. A converter marks one that the engine may resize by making it a prime."""
    ports = (port for signature in decoder.signatures for port in signature.inputs)
    masks = (port.tensor for port in ports if port.name in ("mask", "attn_mask"))
    length = max((mask.shape_signature[-1] for mask in masks if mask.shape_signature), default=0)
    return length if length > 0 and any(length % factor == 0 for factor in range(2, math.isqrt(length) + 1)) else None


def _read(path: Path, data: mmap.mmap, shown: object) -> LanguageModel:
    source = Source(data)
    sections = list(_sections(source) if data[: len(_MAGIC)] == _MAGIC else _zip_sections(path, source, shown))
    models = (section for section in sections if section.kind == _MODEL)
    found = next((model for model in models if model.notes.get("model_type", _DECODER).lower() == _DECODER), None)
    if not found:
        return LanguageModel(sections, (), None)
    # A view, because a slice would copy gigabytes of weights.
    with memoryview(data) as whole, whole[found.start : found.start + found.size_bytes] as part:
        decoder = parse_contents(part)
    metadata = [section for section in sections if section.kind == _METADATA]
    readable = (section for section in metadata if section.size_bytes <= _MOST_METADATA_BYTES)
    fields = dict(entry for section in readable for entry in _fields(source.read(section.start, section.size_bytes)))
    prefills = (re.fullmatch(r"prefill_(\d{1,7})", signature.key or "") for signature in decoder.signatures)
    sizes = [int(match[1]) for match in prefills if match]
    return LanguageModel(
        sections,
        sorted(sizes),
        context_tokens=min(filter(None, (_cache_tokens(decoder), fields.get(_MAX_NUM_TOKENS))), default=None),
        weight_bytes=count_weights(decoder)[1],
        template=_template(fields) if fields else None,
        backends=tuple(found.notes.get("backend_constraint", "").lower().replace(",", " ").split()),
        graphs=tuple(_reply_graphs(decoder)),
    )


def read_language_model(path: Path, shown: object) -> LanguageModel:
    """`shown` is its name in messages."""
    try:
        with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return _read(path, data, shown)
    except OSError as error:
        raise HarnessError(f"Cannot read the model {shown}: {reason(error)}. Check the path.") from error
    except DamagedError as error:
        raise HarnessError(f"{shown} is truncated or damaged: {error}. Copy or download it again.") from error
