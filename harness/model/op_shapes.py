"""The shapes of ops' results. -1 is a dynamic size. Each function refuses operands that do not fit."""

import math
from collections.abc import Sequence
from itertools import zip_longest
from numbers import Integral
from typing import Literal

from harness.errors import HarnessError
from harness.units import format_shape

Shape = tuple[int, ...]
Padding = Literal["same", "valid"]


def require(fits: bool, op: str, shapes: Sequence[Shape], rule: str) -> None:
    if not fits:
        raise HarnessError(f"{op} cannot take {' and '.join(map(format_shape, shapes)) or 'nothing'}: {rule}.")


def agree(first: int, second: int) -> bool:
    return first == second or -1 in (first, second)


def axis_of(op: str, shape: Shape, axis: int) -> int:
    require(-len(shape) <= axis < len(shape), op, [shape], f"it has no axis {axis}")
    return axis % len(shape)


def with_size(shape: Shape, axis: int, *sizes: int) -> Shape:
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def broadcast(op: str, first: Shape, second: Shape) -> Shape:
    pairs = list(zip_longest(reversed(first), reversed(second), fillvalue=1))
    require(all(agree(*pair) or 1 in pair for pair in pairs), op, [first, second], "they do not broadcast")
    return tuple(max(pair) if max(pair) > 1 else min(pair) for pair in reversed(pairs))


def matmul(first: Shape, second: Shape, transpose_a: bool, transpose_b: bool) -> Shape:
    require(min(len(first), len(second)) >= 2, "matmul", [first, second], "each needs two axes at least")
    rows, inner = first[:-3:-1] if transpose_a else first[-2:]
    other, columns = second[:-3:-1] if transpose_b else second[-2:]
    require(agree(inner, other), "matmul", [first, second], f"the inner sizes are {inner} and {other}")
    return (*broadcast("matmul", first[:-2], second[:-2]), rows, columns)


def window(op: str, image: Shape, kernel: Sequence[int], stride: int, padding: Padding, channels: int) -> Shape:
    require(len(image) == 4, op, [image], "it needs [batch, height, width, channels]")
    whole = all(isinstance(size, Integral) and size >= 1 for size in (stride, *kernel))
    require(whole, op, [image], "the window and the stride are each one whole number, 1 or more")
    require(padding in ("same", "valid"), op, [image], "padding is 'same' or 'valid'")
    spans = [(side, 1 if padding == "same" else size) for side, size in zip(image[1:3], kernel, strict=True)]
    require(all(side < 0 or side >= size for side, size in spans), op, [image], "the window is larger than the image")
    return (image[0], *(-1 if side < 0 else (side - size) // stride + 1 for side, size in spans), channels)


def reshape(shape: Shape, wanted: Shape) -> Shape:
    known, size = math.prod(side for side in wanted if side != -1), math.prod(shape)
    rule = f"it does not fill {format_shape(wanted)}"
    require(wanted.count(-1) <= 1 and all(side > 0 or side == -1 for side in wanted), "reshape", [shape], rule)
    if -1 in shape:
        return wanted
    require(size % known == 0 if -1 in wanted else size == known, "reshape", [shape], rule)
    return tuple(size // known if side == -1 else side for side in wanted)


def concatenation(shapes: Sequence[Shape], axis: int) -> Shape:
    others = {with_size(shape, axis) for shape in shapes}
    fits = len(others) == 1 and len({len(shape) for shape in shapes}) == 1
    require(fits, "concatenate", shapes, f"they may differ only along axis {axis}")
    sizes = [shape[axis] for shape in shapes]
    return with_size(shapes[0], axis, -1 if -1 in sizes else sum(sizes))
