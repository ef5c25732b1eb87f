"""Its perplexity by NumPy, on the weights as they are stored. It shares no code with the engine or the graph."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_softmax, softmax
from tokenizers import Tokenizer

from benchmarks.smollm2.checkpoint import Checkpoint, published

Values = NDArray[np.float64]


def _normalised(x: Values, checkpoint: Checkpoint, name: str) -> Values:
    mean_square = np.mean(x**2, axis=-1, keepdims=True)
    return np.asarray(x / np.sqrt(mean_square + checkpoint.config["rms_norm_eps"]) * checkpoint.gains[name])


def _attention(x: Values, checkpoint: Checkpoint, name: str) -> Values:
    tokens, width = len(x), checkpoint.head_width
    queries, keys, values = (
        (x @ checkpoint.matrices[f"{name}.{letter}_proj"].values.T).reshape(tokens, -1, width) for letter in "qkv"
    )
    # The two halves of a head are the real and the imaginary parts of what is turned.
    turns = np.exp(1j * checkpoint.angles(tokens))[:, None]
    queries, keys = ((part[..., : width // 2] + 1j * part[..., width // 2 :]) * turns for part in (queries, keys))
    keys, values = (np.repeat(part, queries.shape[1] // part.shape[1], axis=1) for part in (keys, values))
    scores = np.einsum("qhd,khd->hqk", queries, keys.conj()).real / math.sqrt(width)
    shares = softmax(np.where(np.tri(tokens, dtype=bool), scores, -np.inf), axis=-1)
    mixed = np.einsum("hqk,khd->qhd", shares, values).reshape(tokens, -1)
    return np.asarray(mixed @ checkpoint.matrices[f"{name}.o_proj"].values.T)


def _feed_forward(x: Values, checkpoint: Checkpoint, name: str) -> Values:
    gate, up, down = (checkpoint.matrices[f"{name}.{part}_proj"].values.T for part in ("gate", "up", "down"))
    opened = x @ gate
    return np.asarray((opened * expit(opened) * (x @ up)) @ down)


def perplexity(checkpoint: Checkpoint, text: str) -> float:
    """The model has no start token, so the text follows a line break."""
    tokenizer = Tokenizer.from_file(str(published("tokenizer.json"))).compile()
    ids = [number for part in ("\n", text) for number in tokenizer.encode(part).ids]
    embedding = checkpoint.matrices["embed_tokens"].values
    x = embedding[ids[:-1]].astype(np.float64)
    for layer in (f"layers.{number}" for number in range(checkpoint.config["num_hidden_layers"])):
        x = x + _attention(_normalised(x, checkpoint, f"{layer}.input_layernorm"), checkpoint, f"{layer}.self_attn")
        normal = _normalised(x, checkpoint, f"{layer}.post_attention_layernorm")
        x = x + _feed_forward(normal, checkpoint, f"{layer}.mlp")
    log_probabilities = log_softmax(_normalised(x, checkpoint, "norm") @ embedding.T, axis=-1)
    return math.exp(-log_probabilities[np.arange(len(x)), ids[1:]].mean())
