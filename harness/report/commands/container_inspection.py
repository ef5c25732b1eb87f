"""What `inspect` shows of a file that holds other files: a bundle, or a language model."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from harness.model.bundles import Member
from harness.model.inspection import Inspection
from harness.model.language_model import LanguageModel
from harness.report.blocks import Block, Heading, Table
from harness.report.commands.inspection import inspection_blocks
from harness.units import count, format_bytes, list_names

_TEMPLATES = {
    "chat": "a chat template",
    "affixes": "affixes, which are fixed text before and after each turn",
    "none": "none",
    None: "unknown",
}


def bundle_blocks(
    name: str, size_bytes: int, members: Sequence[Member], models: Sequence[Inspection]
) -> Iterator[Block]:
    yield Heading(f"{name} ({format_bytes(size_bytes)})", [("bundle", count(len(models), "model"))])
    rows = [[file.name, "model" if file.path else "other file", format_bytes(file.size_bytes)] for file in members]
    yield Table(["holds", "kind", "size"], rows, 2)
    for model in models:
        yield from inspection_blocks(model, None)


def bundle_json(name: str, size_bytes: int, members: Sequence[Member], models: Sequence[Inspection]) -> str:
    files = [{"name": file.name, "size_bytes": file.size_bytes, "is_model": bool(file.path)} for file in members]
    document = {
        "format": 1,
        "model": name,
        "size_bytes": size_bytes,
        "files": files,
        "models": list(map(asdict, models)),
    }
    return json.dumps(document, indent=1, allow_nan=False) + "\n"


def language_blocks(name: str, size_bytes: int, model: LanguageModel) -> Iterator[Block]:
    facts = [("context", count(model.context_tokens, "token") if model.context_tokens else "set by the engine")]
    if model.prefill_sizes:
        facts.append(("prefill", f"{list_names([f'{size:,}' for size in model.prefill_sizes])} tokens at a time"))
    weights = (f"{dtype} ({format_bytes(size)})" for dtype, size in model.weight_bytes.items())
    facts.append(("weights", ", ".join(weights) or "not in its graph"))
    facts.append(("template", _TEMPLATES[model.template]))
    facts.append(("back ends", f"only {list_names(model.backends)}" if model.backends else "any"))
    yield Heading(f"{name} ({format_bytes(size_bytes)}), a language model", facts)
    rows = [
        [part.kind, ", ".join(f"{key}={value}" for key, value in part.notes.items()), format_bytes(part.size_bytes)]
        for part in model.sections
    ]
    yield Table(["section", "notes", "size"], rows, 2)


def language_json(name: str, size_bytes: int, model: LanguageModel) -> str:
    return json.dumps({"format": 1, "model": name, "size_bytes": size_bytes, **asdict(model)}, indent=1) + "\n"
