"""How the output check judges a right delegate: python -m benchmarks.output_check FOLDER [SEEDS [FLAG...]]"""

import sys
from collections import Counter, defaultdict

from benchmarks.command import run


def main(folder: str, seeds: str = "20", *flags: str) -> int:
    results: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for seed in range(int(seeds)):
        counts = ("--rounds", 1, "--runs", 1, "--warmup", 0, "--seed", seed)
        for cell in run(folder, *counts, *(flags or ("--delegate", "xnnpack", "--timeout", 2))).cells:
            if check := cell["output_check"]:
                results[cell["model"]][check["result"]] += 1
    for model, counted in results.items():
        print(f"{model:<64}", ", ".join(f"{number} {result}" for result, number in counted.most_common()))
    total = sum(results.values(), Counter[str]())
    print("all:", dict(total))
    return int(total["mismatch"] > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
