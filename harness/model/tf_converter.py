"""TensorFlow's side of a conversion. It runs in another Python, and imports nothing from the harness.

A JSON request comes on stdin. The answer goes to a file, because TensorFlow prints on both streams.
"""

import contextlib
import importlib.metadata
import importlib.util
import json
import os
import re
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_PACKAGES = ("tensorflow", "tensorflow-cpu", "tf-nightly", "tf-keras")
_LONGEST_MESSAGE = 400
_PLAIN_ADVICE = "Check that it loads with tf.saved_model.load, or export it again."


def _describe() -> dict[str, Any]:
    """Without importing TensorFlow, so that a cached conversion costs little."""
    if not importlib.util.find_spec("tensorflow"):
        return {"missing": "TensorFlow"}
    versions = {}
    for name in _PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    return versions


def _samples(calibrations: list[dict[str, Any]]) -> Iterator[tuple[str, dict[str, Any]]]:
    import numpy as np

    for entry in calibrations:
        with Path(entry["data"]).open("rb") as stream:
            for _ in range(entry["samples"]):
                yield (
                    entry["signature"],
                    {
                        name: np.frombuffer(stream.read(*struct.unpack("<Q", stream.read(8))), dtype).reshape(shape)
                        for name, dtype, shape in entry["inputs"]
                    },
                )


def _convert(request: dict[str, Any]) -> dict[str, Any]:
    if importlib.util.find_spec("tf_keras"):
        # Only Keras 2 can restore the optimiser of a model that Keras 2 saved.
        os.environ["TF_USE_LEGACY_KERAS"] = "1"
        importlib.import_module("tf_keras")
    import tensorflow as tf
    from tensorflow.python.saved_model.loader_impl import parse_saved_model

    graphs = {
        ",".join(sorted(graph.meta_info_def.tags)): graph for graph in parse_saved_model(request["folder"]).meta_graphs
    }
    tags = ",".join(sorted(request["tags"])) or (next(iter(graphs)) if len(graphs) == 1 else "serve")
    if tags not in graphs:
        return {"unknown": ["tag set (--tag)", tags], "choices": list(graphs)}
    # Keys such as __saved_model_init_op are TensorFlow's own.
    keys = sorted(key for key in graphs[tags].signature_def if not key.startswith("__"))
    if not keys:
        return {"error": "it has no signature. Export it with one: tf.saved_model.save(..., signatures=...)."}
    for key in request["signatures"]:
        if key not in keys:
            return {"unknown": ["signature", key], "choices": keys}
    converter = tf.lite.TFLiteConverter.from_saved_model(
        request["folder"], request["signatures"] or keys, set(tags.split(","))
    )
    precision = request["precision"]
    if precision != "float32":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if precision == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if precision == "int8":
        converter.representative_dataset = lambda: _samples(request["calibrations"])
        # By default an op with no int8 kernel would stay in float, under int8's name.
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    Path(request["output"]).write_bytes(converter.convert())
    return {}


def _explain(error: Exception, precision: str) -> dict[str, Any]:
    text = str(error)
    if "add_slot" in text:
        return {"missing": "tf-keras, because Keras 2 saved it"}
    if ops := re.search(r"^(?:TF Select|Custom) ops: (.+)", text, re.MULTILINE):
        return {"error": f"TFLite has no builtin op for {ops[1]}. Replace those, or convert it yourself with Flex."}
    cause = " ".join(text.split())[:_LONGEST_MESSAGE].rstrip(".") or type(error).__name__
    return {"error": f"{cause}. {'Check the inputs, or try dynamic.' if precision == 'int8' else _PLAIN_ADVICE}"}


def main() -> None:
    request = json.load(sys.stdin)
    os.environ.update(TF_CPP_MIN_LOG_LEVEL="2", CUDA_VISIBLE_DEVICES="-1")
    try:
        answer = _describe() if "describe" in request else _convert(request)
    # TensorFlow's errors share no class.
    except Exception as error:
        answer = _explain(error, request.get("precision", ""))
    Path(request["answer"]).write_text(json.dumps(answer), encoding="utf-8")
    # TensorFlow takes a second to shut down.
    os._exit(0)
