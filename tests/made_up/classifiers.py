"""Small classifiers and labelled samples, whose right answers are known."""

import io
import zipfile

import numpy as np

from harness.model.graph import Quantisation
from harness.model.writer import ModelWriter, Options

CLASSES = 8
NAMES = ["ant", "bee", "cat", "dog", "sea eel", "fox", "gnu", "hen"]


def picker(order=range(CLASSES), scale=None, names=None, ending="SOFTMAX"):
    """Class k's score is input `order[k]`. With a scale, the input is int8."""
    model = ModelWriter()
    graph = model.graph()
    if scale:
        stored = graph.input("x", [1, CLASSES], "int8", Quantisation((scale,), (-128,)))
        x = graph.op("DEQUANTIZE", [stored], graph.tensor([1, CLASSES]))
    else:
        x = graph.input("x", [1, CLASSES])
    weights = np.eye(CLASSES + 1, dtype=np.float32)[list(order), :CLASSES]
    shape = [1, len(weights)]
    y = graph.op(
        "FULLY_CONNECTED", [x, graph.constant(weights), -1], graph.tensor(shape), Options("FullyConnectedOptions")
    )
    if ending == "SOFTMAX":
        y = graph.op("SOFTMAX", [y], graph.tensor(shape), Options("SoftmaxOptions", {0: np.float32(1)}))
    elif ending == "ARG_MAX":
        axis = graph.constant(np.array(1, np.int32))
        y = graph.op("ARG_MAX", [y, axis], graph.tensor([1], "int32"), Options("ArgMaxOptions", {0: np.int8(2)}))
    graph.output("y", y)
    content = io.BytesIO(model.to_bytes())
    if names:
        with zipfile.ZipFile(content, "a") as archive:
            archive.writestr("labels.txt", "\r\n".join(names))
    return content.getvalue()


def samples(count=160):
    """Values from 0 to 1, and true classes. Every tenth has its class in second place, and every fortieth in last."""
    random = np.random.default_rng(0)
    values = np.array([random.permutation(CLASSES) for _ in range(count)], np.float32) / (CLASSES - 1)
    places = [-1 if at % 10 else -2 if at % 40 else 0 for at in range(count)]
    return values[:, None], [int(np.argsort(row)[place]) for row, place in zip(values, places, strict=True)]


def write_samples(cli, folder_of=lambda label: "", count=160):
    values, labels = samples(count)
    for at, (value, label) in enumerate(zip(values, labels, strict=True)):
        np.save(cli.write(f"set/{folder_of(label)}/{at}.npy", ""), value)
    return labels
