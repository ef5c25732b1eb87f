"""The names behind the schema's numbers. make_catalogue.py writes the data."""

import json
from pathlib import Path

CATALOGUE_PATH = Path(__file__).with_name("catalogue.json")
CODES: dict[str, dict[str, int]] = json.loads(CATALOGUE_PATH.read_text(encoding="utf-8"))

OPERATORS = {code: name for name, code in CODES["BuiltinOperator"].items()}
OPTIONS = {code: name for name, code in CODES["BuiltinOptions"].items()}
TENSOR_TYPES = {code: name for name, code in CODES["TensorType"].items()}
