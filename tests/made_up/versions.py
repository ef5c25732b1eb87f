"""Small models that stand for versions of one another, and samples on which their answers are known."""

import io
import zipfile

import numpy as np

from harness.model.graph import Quantisation
from harness.model.writer import ModelWriter, Options

WIDTH = 4
SAME = np.eye(WIDTH)


def head(weights=SAME, ending=None, step=None, half=False):
    """One output: the input times `weights`, then an op, then rounding to int8 and back. `half` stores fp16 weights."""

    def build(graph, x):
        shape, stored = [1, len(weights)], graph.constant(np.asarray(weights, np.float16 if half else np.float32))
        if half:
            stored = graph.op("DEQUANTIZE", [stored], graph.tensor(np.shape(weights)))
        y = graph.op("FULLY_CONNECTED", [x, stored, -1], graph.tensor(shape), Options("FullyConnectedOptions"))
        for op in (ending or "").split():
            options = [Options("SoftmaxOptions", {0: np.float32(1)})] if op == "SOFTMAX" else []
            y = graph.op(op, [y], graph.tensor(shape), *options)
        if step:
            y = graph.op("QUANTIZE", [y], graph.tensor(shape, "int8", Quantisation((step,), (-128,))))
            y = graph.op("DEQUANTIZE", [y], graph.tensor(shape))
        return y

    return build


def scores(order=range(WIDTH), ending="SOFTMAX", sharpness=6, **more):
    """Class k's score follows input `order[k]`."""
    return head(sharpness * np.eye(len(order))[list(order)], ending, **more)


def ids(first):
    """Whole numbers so large that a float's tolerance would hide an error of 1."""

    def build(graph, x):
        shape = [1, WIDTH]
        spread = graph.op("MUL", [x, graph.constant(np.array([40_000], np.float32))], graph.tensor(shape))
        whole = graph.op("CAST", [spread], graph.tensor(shape, "int32"))
        return graph.op("ADD", [whole, graph.constant(np.array([first], np.int32))], graph.tensor(shape, "int32"))

    return build


def version(width=WIDTH, names=None, **outputs):
    model = ModelWriter()
    graph = model.graph()
    x = graph.input("x", [1, width])
    for name, build in outputs.items():
        graph.output(name, build(graph, x))
    content = io.BytesIO(model.to_bytes())
    if names:
        with zipfile.ZipFile(content, "a") as archive:
            archive.writestr("labels.txt", names)
    return content.getvalue()


def peaked(count, width=WIDTH, seed=0):
    """Values from 0 to 1. Sample n is of class n % width, where it has its largest."""
    values = np.random.default_rng(seed).uniform(0, 0.3, (count, width))
    values[np.arange(count), np.arange(count) % width] += 0.7
    return values.astype(np.float32)


def write_folder(cli, folder, values, name_of=str):
    for number, row in enumerate(values):
        np.save(cli.write(f"{folder}/{name_of(number)}.npy", ""), row[None])
