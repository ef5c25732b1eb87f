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
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_PACKAGES = ("tensorflow", "tensorflow-cpu", "tf-nightly", "tf-keras")
_LONGEST_MESSAGE = 400
_INT8_ADVICE = "Calibrate on values that the model can take (--input, --range), or try dynamic."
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

    for calibration in calibrations:
        with Path(calibration["data"]).open("rb") as stream:
            for _ in range(calibration["samples"]):
                inputs = {}
                for name, dtype, shape in calibration["inputs"]:
                    (size_bytes,) = struct.unpack("<Q", stream.read(8))
                    inputs[name] = np.frombuffer(stream.read(size_bytes), dtype).reshape(shape)
                yield calibration["signature"], inputs


class _RefusedError(Exception):
    """Its argument is the answer."""


def _fix_shapes(request: dict[str, Any], keys: list[str], tags: set[str]) -> str:
    """Save the model again with signatures of the wanted shapes, and return that folder."""
    import tensorflow as tf

    loaded = tf.saved_model.load(request["folder"], tags)
    specs = {key: dict(loaded.signatures[key].structured_input_signature[1]) for key in keys}
    names = sorted({name for by_name in specs.values() for name in by_name})
    for given, shape in request["shapes"]:
        name = given or (names[0] if len(names) == 1 else "")
        if name not in names:
            raise _RefusedError({"unknown": ["input (--shape NAME=...)", name], "choices": names})
        for by_name in specs.values():
            if name not in by_name:
                continue
            if not by_name[name].shape.is_compatible_with(shape):
                cause = f"input '{name}' has the shape {by_name[name].shape}, and cannot be {tuple(shape)}"
                raise _RefusedError({"error": f"{cause}. Give one --shape for it, which sets only the dynamic sizes."})
            by_name[name] = tf.TensorSpec(shape, by_name[name].dtype, name)

    def fixed(key: str) -> Any:
        return tf.function(lambda **inputs: loaded.signatures[key](**inputs)).get_concrete_function(**specs[key])

    folder = str(Path(request["answer"]).with_name("fixed"))
    tf.saved_model.save(loaded, folder, {key: fixed(key) for key in keys})
    return folder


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
    folder, keys, tag_set = request["folder"], request["signatures"] or keys, set(tags.split(","))
    if request["shapes"]:
        folder, tag_set = _fix_shapes(request, keys, tag_set), {"serve"}
    converter = tf.lite.TFLiteConverter.from_saved_model(folder, keys, tag_set)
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
    if "element_shape to be static" in text:
        return {
            "error": "its loops need fixed sizes. Export it again with a fixed batch, as keras.Input(batch_size=1)."
        }
    # MLIR puts a long location before each cause.
    text = re.sub(r"<unknown>:0: |error: loc\(.*\): |(?=Node number )", " ", text)
    cause = textwrap.shorten(text, _LONGEST_MESSAGE, placeholder=" ...").rstrip(".") or type(error).__name__
    return {"error": f"{cause}. {_INT8_ADVICE if precision == 'int8' else _PLAIN_ADVICE}"}


def main() -> None:
    request = json.load(sys.stdin)
    os.environ.update(TF_CPP_MIN_LOG_LEVEL="2", CUDA_VISIBLE_DEVICES="-1")
    try:
        answer = _describe() if "describe" in request else _convert(request)
    except _RefusedError as refusal:
        answer = refusal.args[0]
    # TensorFlow's errors share no class.
    except Exception as error:
        answer = _explain(error, request.get("precision", ""))
    Path(request["answer"]).write_text(json.dumps(answer), encoding="utf-8")
    # TensorFlow takes a second to shut down.
    os._exit(0)
