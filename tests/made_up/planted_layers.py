"""Graphs of alike convolutions, one of which is far heavier than the rest."""

import numpy as np

from harness.model.writer import ModelWriter, Options

SIDE = 24


def branches(kernels, on_cpu=None, channels=16):
    """Two branches that meet, whose convolutions alternate in the file. It returns the model, and those nodes.

    After the convolution `on_cpu` comes an op that no delegate takes, so the rest of that branch runs out of order.
    """
    shape = [1, SIDE, SIDE, channels]
    model = ModelWriter()
    graph = model.graph()
    random = np.random.default_rng(0)
    ends, nodes, count = [graph.input("x", shape)] * 2, [], 0
    for at, kernel in enumerate(kernels):
        weights = random.normal(0, 0.1 / kernel, (channels, kernel, kernel, channels)).astype(np.float32)
        operands = [ends[at % 2], graph.constant(weights), graph.constant(np.zeros(channels, np.float32))]
        options = Options("Conv2DOptions", {1: np.int32(1), 2: np.int32(1)})
        ends[at % 2] = graph.op("CONV_2D", operands, graph.tensor(shape), options)
        nodes.append(count)
        count += 1
        if at == on_cpu:
            zeros = graph.op("ZEROS_LIKE", [ends[at % 2]], graph.tensor(shape))
            ends[at % 2] = graph.op("ADD", [ends[at % 2], zeros], graph.tensor(shape))
            count += 2
    graph.output("y", graph.op("ADD", ends, graph.tensor(shape)))
    return model.to_bytes(), nodes


def planted(heavy, on_cpu=None, channels=16):
    """The model, and its heavy node."""
    content, nodes = branches([9 if at == heavy else 1 + 2 * (at % 3 == 0) for at in range(6)], on_cpu, channels)
    return content, nodes[heavy]


def heaviest(cell):
    return max((op for op in cell["profile"]["ops"] if op["nodes"]), key=lambda op: op["median_ns"])
