"""Which kinds of node an op of XNNPACK or of a GPU delegate can have come from, by its name."""

import re

from harness.results.records.profiles import Layer

WEIGHTED, CLAMP, PAD = "weighted", "clamp", "pad"
# Each has the pattern for the start of an op's name, and the nodes. Delegates compute one kind of weighted layer with
# another's kernels, as a 1x1 convolution with a fully connected one's, so those are one family.
_FAMILIES = {
    WEIGHTED: (
        r"(dynamic )?fully connected|(de)?convolution|conv |depthwise conv|batch(ed)? mat",
        "CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED TRANSPOSE_CONV BATCH_MATMUL",
    ),
    CLAMP: (r"clamp|relu", "RELU RELU6 RELU_N1_TO_1 RELU_0_TO_1"),
    PAD: (r"(constant )?pad", "PAD PADV2"),
    "pool": (r"(global )?(average |max )?pooling|(reduce )?mean", "AVERAGE_POOL_2D MAX_POOL_2D MEAN"),
    "reshape": (r"(static )?reshape", "RESHAPE"),
    "add": (r"add\b", "ADD"),
    "subtract": (r"sub(tract)?\b", "SUB"),
    "multiply": (r"mul(tiply)?\b", "MUL"),
    "divide": (r"div(ide)?\b", "DIV"),
    "squared difference": (r"squared diff", "SQUARED_DIFFERENCE"),
    "maximum": (r"maximum", "MAXIMUM"),
    "minimum": (r"minimum", "MINIMUM"),
    "sum": (r"(reduce )?sum\b", "SUM"),
    "softmax": (r"softmax", "SOFTMAX"),
    "sigmoid": (r"sigmoid", "LOGISTIC"),
    "tanh": (r"tanh", "TANH"),
    "gelu": (r"(approx )?gelu", "GELU"),
    "elu": (r"elu", "ELU"),
    "prelu": (r"prelu", "PRELU"),
    "leaky relu": (r"leaky ?relu", "LEAKY_RELU"),
    "hard swish": (r"hard ?swish", "HARD_SWISH"),
    "negate": (r"neg(ate)?\b", "NEG"),
    "abs": (r"abs\b", "ABS"),
    "exp": (r"exp\b", "EXP"),
    "square root": (r"square root|sqrt", "SQRT"),
    "reciprocal root": (r"reciprocal square root|rsqrt", "RSQRT"),
    "resize": (r"resize", "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR"),
    "transpose": (r"transpose\b", "TRANSPOSE"),
    "slice": (r"slice", "SLICE STRIDED_SLICE"),
    "concatenate": (r"concat", "CONCATENATION"),
}
_OF_NODE = {op: family for family, (_, ops) in _FAMILIES.items() for op in ops.split()}


def _plain(name: str) -> str:
    return name.lower().replace("_", " ").strip()


def fused_parts(op_name: str) -> list[str]:
    """A GPU delegate lists what it has fused, as in `convolution_2d 3 -> relu 4`."""
    return list(map(_plain, re.split(r" -> | linked : ", op_name)))


def family_of_part(part: str) -> str | None:
    return next((family for family, (pattern, _) in _FAMILIES.items() if re.match(pattern, part)), None)


def family_of_layer(layer: Layer) -> str | None:
    return _OF_NODE.get(layer.op)


def can_compute(part: str, layer: Layer) -> bool:
    """Within a family. One misfit shows that its ops and nodes do not stand in one order."""
    shape = layer.weights_shape or ()
    if "depthwise" in part or "dwconv" in part:
        return layer.op == "DEPTHWISE_CONV_2D" or (layer.op == "CONV_2D" and shape[3:] == (1,))
    if "fully connected" in part:
        return layer.op in ("FULLY_CONNECTED", "BATCH_MATMUL") or shape[1:3] == (1, 1)
    return True
