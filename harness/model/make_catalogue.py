"""Rebuild catalogue.json from the installed runtime's schema: python -m harness.model.make_catalogue

The result is committed so that reading a model needs no runtime.
"""

import json

from ai_edge_litert import schema_py_generated as schema

from harness.model.catalogue import CATALOGUE_PATH


def schema_enums() -> dict[str, dict[str, int]]:
    return {
        enum: {name: code for name, code in vars(getattr(schema, enum)).items() if not name.startswith("_")}
        for enum in ("BuiltinOperator", "BuiltinOptions", "TensorType")
    }


if __name__ == "__main__":
    CATALOGUE_PATH.write_text(json.dumps(schema_enums(), indent=1) + "\n", encoding="utf-8")
