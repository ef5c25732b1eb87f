"""The published weights, and their quantisation."""

import json
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

Floats = NDArray[np.float32]
_REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"


def published(name: str) -> Path:
    return Path(hf_hub_download(_REPOSITORY, name))


@dataclass(frozen=True)
class Matrix:
    """Each row is rounded to whole steps of its own. At 4 bits that is crude, and it is meant to be."""

    steps: NDArray[np.int8]
    step_sizes: Floats

    @classmethod
    def rounded(cls, values: Floats, bits: int) -> "Matrix":
        step_sizes = np.abs(values).max(axis=1) / np.float32(2 ** (bits - 1) - 1)
        return cls(np.rint(values / step_sizes[:, None]).astype(np.int8), step_sizes)

    @property
    def values(self) -> Floats:
        return np.asarray(self.steps * self.step_sizes[:, None], np.float32)


@dataclass(frozen=True)
class Checkpoint:
    """Weights go by their names in the file, without "model." before and ".weight" after."""

    bits: int
    config: dict[str, Any]
    matrices: dict[str, Matrix]
    gains: dict[str, Floats]  # of the normalisations

    @property
    def head_width(self) -> int:
        return int(self.config["hidden_size"] // self.config["num_attention_heads"])

    def angles(self, positions: int) -> NDArray[np.float64]:
        """By which each pair of a head's values is turned, at each position."""
        exponents = np.arange(0, self.head_width, 2) / self.head_width
        return np.outer(np.arange(positions), float(self.config["rope_theta"]) ** -exponents)


def load(bits: int) -> Checkpoint:
    checkpoint = Checkpoint(bits, json.loads(published("config.json").read_bytes()), {}, {})
    with published("model.safetensors").open("rb") as stream:
        (header_bytes,) = struct.unpack("<Q", stream.read(8))
        header = json.loads(stream.read(header_bytes))
        header.pop("__metadata__", None)
        for key, entry in header.items():
            start, end = entry["data_offsets"]
            stream.seek(8 + header_bytes + start)
            # They are bfloat16, which is a float32 without its two low bytes.
            widened = np.frombuffer(stream.read(end - start), "<u2").astype("<u4") * 65536
            values, name = (
                widened.view("<f4").reshape(entry["shape"]),
                key.removeprefix("model.").removesuffix(".weight"),
            )
            if values.ndim == 2:
                checkpoint.matrices[name] = Matrix.rounded(values, bits)
            else:
                checkpoint.gains[name] = values
    return checkpoint
