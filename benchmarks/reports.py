"""What a report of a large run costs: python -m benchmarks.reports"""

import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.command import HARNESS, cost, verdict
from benchmarks.made_up_run import write_run
from harness.report.formats.by_name import FORMATS
from harness.units import format_bytes

_CELLS, _ROUNDS, _RUNS = 500, 20, 500
_MOST_S, _MOST_RSS_BYTES, _MOST_HTML_BYTES = 10, 1e9, 10e6
_REPEATS = 3


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        large, small = (write_run(folder / str(cells), cells, _ROUNDS, _RUNS) for cells in (_CELLS, _CELLS // 10))
        lone = write_run(folder / "lone", _CELLS, _ROUNDS, _RUNS, settings=1)
        reading = [sys.executable, "-c", "import pandas, sys; pandas.read_csv(sys.argv[1])", large / "samples.csv"]
        for title, run, format_name in [
            *((name, large, name) for name in FORMATS if name != "model-explorer"),
            ("html, a cell a model", lone, "html"),
        ]:
            commands = [
                [*HARNESS, "report", stored, "--format", format_name, "-o", folder / "out"] for stored in (small, run)
            ]
            # In turns, so that all three meet the same machine.
            trials = [[cost(command) for command in (reading, *commands)] for _ in range(_REPEATS)]
            read_s, small_s, large_s = (
                statistics.median(trial.wall_s for trial in side) for side in zip(*trials, strict=True)
            )
            _, small_rss, large_rss = (trial.peak_rss_bytes for trial in trials[-1])
            size_bytes = (folder / "out").stat().st_size
            met = large_s <= min(_MOST_S, 10 * small_s) and large_rss <= min(_MOST_RSS_BYTES, 10 * small_rss)
            print(
                f"{title}: {large_s:.1f} s, {large_s / read_s:.1f} times pandas.read_csv and {large_s / small_s:.1f} "
                f"times a tenth; {format_bytes(large_rss)}, {large_rss / small_rss:.1f} times a tenth; "
                f"{format_bytes(size_bytes)}: {verdict(met and size_bytes <= _MOST_HTML_BYTES)}",
                flush=True,
            )


if __name__ == "__main__":
    main()
