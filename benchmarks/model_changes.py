"""What it costs to align two long models: python -m benchmarks.model_changes [NODES]

Both repeat one block, which is the hardest case, and the new one has a node more in every seventh.
"""

import json
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.command import HARNESS, cost, verdict, wall_s
from harness.model.builder import ModelBuilder

_MOST_TIMES_THE_LISTING = 2
_TRIALS = 5
_EXTRA_EVERY = 7


def _repeated_blocks(blocks: int, with_extras: bool) -> bytes:
    model = ModelBuilder()
    graph = model.signature()
    value = graph.input("x", (1, 8))
    for block in range(blocks):
        value = graph.gelu(graph.mul(value, value))
        if with_extras and block % _EXTRA_EVERY == 0:
            value = graph.softmax(value)
    graph.output("y", value)
    return model.to_bytes()


def main(nodes: str = "2000") -> None:
    blocks = int(nodes) // 2
    with tempfile.TemporaryDirectory() as folder:
        old, new = Path(folder, "old.tflite"), Path(folder, "new.tflite")
        old.write_bytes(_repeated_blocks(blocks, with_extras=False))
        new.write_bytes(_repeated_blocks(blocks, with_extras=True))
        changes = json.loads(cost([*HARNESS, "inspect", old, new, "--json"]).stdout)["changes"]
        assert len(changes) == len(range(0, blocks, _EXTRA_EVERY))
        for name, flags in {"text": (), "JSON": ("--json",)}.items():
            ratios = [
                wall_s(*HARNESS, "inspect", old, new, *flags)
                / sum(wall_s(*HARNESS, "inspect", model, "--nodes", *flags) for model in (old, new))
                for _ in range(_TRIALS)
            ]
            ratio = statistics.median(ratios)
            print(f"as {name}: {ratio:.2f} times listing both models: {verdict(ratio <= _MOST_TIMES_THE_LISTING)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
