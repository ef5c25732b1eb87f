"""The names behind the schema's numbers. make_catalogue.py writes the data."""

import json
from pathlib import Path

_CATALOGUE = json.loads(Path(__file__).with_name("catalogue.json").read_text(encoding="utf-8"))
CODES: dict[str, dict[str, int]] = _CATALOGUE["codes"]
KINDS: dict[str, str] = _CATALOGUE["kinds"]

OPERATORS = {code: name for name, code in CODES["BuiltinOperator"].items()}
OPTIONS = {code: name for name, code in CODES["BuiltinOptions"].items()}
TENSOR_TYPES = {code: name for name, code in CODES["TensorType"].items()}
