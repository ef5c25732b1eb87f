"""Our rates against those of Google's command: python -m benchmarks.language_models LITERT_LM [MODEL]

LITERT_LM is the path of the `litert-lm` command. Without a MODEL, a decoder with 13 million random weights is made.
"""

import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.command import run, verdict
from harness.model.language_model import read_language_model
from harness.stats.intervals import median_interval
from tests.made_up.language_models import write_litertlm

_PAIRS = 25
_PREFILL, _DECODE = 256, 64


def _theirs(command: str, model: Path, context_tokens: int) -> list[float]:
    flags = [f"--prefill-tokens={_PREFILL}", f"--decode-tokens={_DECODE}", "--cpu-thread-count=1", "--cache=no"]
    flags.append("--skip-warmup")
    flags.append(f"--max-num-tokens={context_tokens}")
    text = subprocess.run([command, "benchmark", model, *flags], capture_output=True, text=True, check=True).stdout
    return [float(rate) for rate in re.findall(r"([0-9.]+) tokens/s", text)]


def _ours(model: Path) -> list[float]:
    # Its warm-up is in another engine, so what it times is an engine's first reply.
    flags = ("--delegate", "xnnpack", "--rounds", 1, "--runs", 1, "--warmup", 0, "--no-check")
    figures = run(model, "--prefill", _PREFILL, "--decode", _DECODE, *flags).cells[0]["llm"]
    return [figures["prefill_tokens_per_s"], figures["decode_tokens_per_s"]]


def main(command: str, given: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        shape = {"declared": 512, "context": 512, "width": 1024, "layers": 12}
        model = Path(given) if given else write_litertlm(Path(folder, "model.litertlm"), **shape)
        context_tokens = read_language_model(model, model).context_tokens or 4096
        pairs = [(_ours(model), _theirs(command, model, context_tokens)) for _ in range(_PAIRS)]
    for index, name in enumerate(("prefill", "decode")):
        ratios = [ours[index] / theirs[index] for ours, theirs in pairs]
        ratio, (low, high) = statistics.median(ratios), median_interval(ratios, 0.05) or (0, 0)
        rate = statistics.median(theirs[index] for _, theirs in pairs)
        print(
            f"{name}: {ratio:.3f} ({low:.3f} to {high:.3f}) of {rate:.0f} a second: {verdict(abs(ratio - 1) <= 0.03)}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
