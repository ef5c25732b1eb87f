"""Rebuild catalogue.json and layouts.json from the installed runtime's schema: python -m harness.model.make_catalogue

The results are committed so that reading or cutting a model needs no runtime.
"""

import inspect
import json
import re
from pathlib import Path

from ai_edge_litert import schema_py_generated as schema

# Fields that hold the index of something, which a cut numbers anew. The schema has no type for that.
_INDICES = {
    r"Operator\.OpcodeIndex": "code",
    r"Tensor\.Buffer": "buffer",
    r"(Operator|SubGraph)\.(Inputs|Outputs|Intermediates)|\w+Quantization\.(Scales|ZeroPoints)": "tensor",
    r"\w+Options\.(\w*Subgraph\w*|CalledComputations)": "subgraph",
}


def schema_enums() -> dict[str, dict[str, int]]:
    return {
        enum: _codes(enum)
        for enum in ("BuiltinOperator", "BuiltinOptions", "TensorType", "Padding", "ActivationFunctionType")
    }


def _codes(enum: str) -> dict[str, int]:
    return {name: code for name, code in vars(getattr(schema, enum)).items() if not name.startswith("_")}


def _kind(name: str) -> str:
    """The schema marks an op's family by its name alone."""
    if name.startswith("STABLEHLO_"):
        return "stablehlo"
    return "reserved" if name in ("CUSTOM", "DELEGATE") or name.startswith("PLACEHOLDER_") else "builtin"


def _field_kind(source: str, table: str, field: str, is_pointer: bool) -> str:
    """In the notation of tables.py."""
    index = next((kind for pattern, kind in _INDICES.items() if re.fullmatch(pattern, f"{table}.{field}")), None)
    if not is_pointer:
        return f"index:{index}" if index else "number"
    accessor = inspect.getsource(getattr(getattr(schema, table), field))
    vector = re.search(rf"def {table}Start{field}Vector\(.*\s+return builder.StartVector\((\d+)", source)
    if index:
        return f"indices:{index}"
    if ".String(" in accessor:
        return "text"
    if ".Union(" in accessor:
        union = re.search(rf"(?i)= (\w+)Creator\(self\.{field}Type, {table}\.", source)
        assert union
        return f"union:{union[1]}"
    if inner := re.search(r"obj = (\w+)\(\)", accessor):
        return f"tables:{inner[1]}" if vector else f"table:{inner[1]}"
    assert vector
    return f"numbers:{vector[1]}"


def schema_layouts() -> dict[str, dict[str, str]]:
    """For each table the kinds of its fields, and for each union its tables, in the order of their numbers."""
    source = inspect.getsource(schema)
    fields = re.findall(r"def (\w+)\(builder, \w+\):\s+builder.Prepend(\w+)Slot\((\d+)", source)
    tables = {}
    for table, slots in re.findall(r"def (\w+)Start\(builder\):\s+builder.StartObject\((\d+)\)", source):
        # A field that the schema has given up keeps its slot. All of those were numbers.
        kinds = ["number"] * int(slots)
        for function, written_as, slot in fields:
            if function.startswith(f"{table}Add"):
                field = function.removeprefix(f"{table}Add")
                kinds[int(slot)] = _field_kind(source, table, field, written_as == "UOffsetTRelative")
        tables[table] = " ".join(kinds)
    unions = sorted({union for kinds in tables.values() for union in re.findall(r"union:(\w+)", kinds)})
    return {"tables": tables, "unions": {union: " ".join(_codes(union)) for union in unions}}


if __name__ == "__main__":
    enums = schema_enums()
    catalogue = {"codes": enums, "kinds": {name: _kind(name) for name in enums["BuiltinOperator"]}}
    for name, content in (("catalogue.json", catalogue), ("layouts.json", schema_layouts())):
        Path(__file__).with_name(name).write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")
