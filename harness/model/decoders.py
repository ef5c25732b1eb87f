"""Recognise a language model's decoder that was saved as a plain .tflite file."""

import math
import re

from harness.model.graph import Port, Signature

# The names by which LiteRT-LM's engine finds the keys and values that a decoder keeps of earlier tokens.
_CACHE = re.compile(r"(kv|k|v)_cache_")


def is_cache(port: Port) -> bool:
    return _CACHE.match(port.name) is not None


def is_decoder(signature: Signature) -> bool:
    return any(map(is_cache, signature.inputs)) and any(map(is_cache, signature.outputs))


def reads_one_token(signature: Signature) -> bool:
    """A decoder's whole numbers are its tokens and their positions."""
    whole = (port.tensor for port in signature.inputs if port.tensor.dtype.startswith("int") and not is_cache(port))
    return min((math.prod(tensor.shape) for tensor in whole), default=1) == 1
