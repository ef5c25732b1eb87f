"""Recipes of one float32 op, for probing a delegate."""

import math
from collections.abc import Callable

import numpy as np

from harness.errors import HarnessError
from harness.model.builder import Graph, ModelBuilder, Value
from harness.model.synth.sizes import require_room

_MOST_OPERANDS = 1000


def random_constant(graph: Graph, random: np.random.RandomState, shape: tuple[int, ...], deviation: float) -> Value:
    reach = math.sqrt(3) * deviation
    return graph.constant(random.uniform(-reach, reach, shape).astype(np.float32))


def _model(build: Callable[[Graph], Value], *values: int) -> bytes:
    require_room(*values)
    model = ModelBuilder()
    graph = model.signature()
    graph.output("y", build(graph))
    return model.to_bytes()


def _require_few(count: int) -> None:
    if count > _MOST_OPERANDS:
        raise HarnessError(f"the limit is {_MOST_OPERANDS:,} tensors. Use fewer.")


def add(size: int = 1_000_000) -> bytes:
    """The sum of two inputs."""
    return _model(lambda graph: graph.add(graph.input("a", (1, size)), graph.input("b", (1, size))), size)


def add_n(size: int = 250_000, inputs: int = 4) -> bytes:
    """The sum of several inputs."""
    _require_few(inputs)
    return _model(
        lambda graph: graph.add_n([graph.input(f"x{index}", (1, size)) for index in range(inputs)]), size * inputs
    )


def mul(size: int = 1_000_000) -> bytes:
    """The product of two inputs, value by value."""
    return _model(lambda graph: graph.mul(graph.input("a", (1, size)), graph.input("b", (1, size))), size)


def square(size: int = 1_000_000) -> bytes:
    """The square of each value."""
    return _model(lambda graph: graph.square(graph.input("x", (1, size))), size)


def split(size: int = 1_000_000, parts: int = 4) -> bytes:
    """An input cut into equal parts."""
    require_room(size)
    _require_few(parts)
    model = ModelBuilder()
    graph = model.signature()
    for index, part in enumerate(graph.split(graph.input("x", (1, size)), parts, axis=1)):
        graph.output(f"y{index}", part)
    return model.to_bytes()


def softmax(rows: int = 256, size: int = 1000) -> bytes:
    """A softmax over each row."""
    return _model(lambda graph: graph.softmax(graph.input("x", (rows, size))), rows * size)


def matmul(
    m: int = 256, k: int = 256, n: int = 256, batch: int = 1, transpose_a: bool = False, transpose_b: bool = False
) -> bytes:
    """The product of two inputs, m x k and k x n."""

    def build(graph: Graph) -> Value:
        a = graph.input("a", (batch, k, m) if transpose_a else (batch, m, k))
        b = graph.input("b", (batch, n, k) if transpose_b else (batch, k, n))
        return graph.matmul(a, b, transpose_a=transpose_a, transpose_b=transpose_b)

    return _model(build, batch * m * k, batch * k * n, batch * m * n)


def fully_connected(m: int = 1, k: int = 1024, n: int = 1024, seed: int = 0) -> bytes:
    """An m x k input times constant k x n weights, with a bias."""

    def build(graph: Graph) -> Value:
        random = np.random.RandomState(seed)
        weights, bias = random_constant(graph, random, (n, k), k**-0.5), random_constant(graph, random, (n,), 0.1)
        return graph.fully_connected(graph.input("x", (m, k)), weights, bias)

    return _model(build, m * k, k * n, m * n)


def average_pool(size: int = 112, channels: int = 64, kernel: int = 2) -> bytes:
    """The mean of each window."""
    shape = (1, size, size, channels)
    return _model(lambda graph: graph.average_pool(graph.input("image", shape), kernel), math.prod(shape))


def max_pool(size: int = 112, channels: int = 64, kernel: int = 2) -> bytes:
    """The largest value of each window."""
    shape = (1, size, size, channels)
    return _model(lambda graph: graph.max_pool(graph.input("image", shape), kernel), math.prod(shape))


def gather(rows: int = 10_000, size: int = 128, ids: int = 256, seed: int = 0) -> bytes:
    """Rows of a constant table, as in an embedding."""

    def build(graph: Graph) -> Value:
        table = random_constant(graph, np.random.RandomState(seed), (rows, size), 1)
        return graph.gather(table, graph.input("ids", (1, ids), "int32"))

    return _model(build, rows * size, ids * size)
