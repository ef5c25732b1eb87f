"""Rebuild catalogue.json from the installed runtime's schema: python -m harness.model.make_catalogue

The result is committed so that reading a model needs no runtime.
"""

import json
from pathlib import Path

from ai_edge_litert import schema_py_generated as schema


def schema_enums() -> dict[str, dict[str, int]]:
    return {
        enum: {name: code for name, code in vars(getattr(schema, enum)).items() if not name.startswith("_")}
        for enum in ("BuiltinOperator", "BuiltinOptions", "TensorType", "Padding", "ActivationFunctionType")
    }


def _kind(name: str) -> str:
    """The schema marks an op's family by its name alone."""
    if name.startswith("STABLEHLO_"):
        return "stablehlo"
    return "reserved" if name in ("CUSTOM", "DELEGATE") or name.startswith("PLACEHOLDER_") else "builtin"


if __name__ == "__main__":
    enums = schema_enums()
    catalogue = {"codes": enums, "kinds": {name: _kind(name) for name in enums["BuiltinOperator"]}}
    Path(__file__).with_name("catalogue.json").write_text(json.dumps(catalogue, indent=1) + "\n", encoding="utf-8")
