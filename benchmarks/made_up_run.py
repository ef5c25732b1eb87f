"""A large stored run with invented figures, written through the real store. For measuring and testing reports."""

from itertools import product
from pathlib import Path

import numpy as np

from harness.results.layout import Samples
from harness.results.records.cells import CellRecord, Configuration, InputRecord, ModelRecord
from harness.results.records.devices import Condition, DeviceFacts
from harness.results.records.outcomes import Outcome, OutputCheck, OutputDifference, Placement
from harness.results.records.profiles import OpTime, Profile
from harness.results.records.rounds import RoundRecord, Startup
from harness.results.records.run import FORMAT, Run
from harness.results.writer import RunWriter

# The delegate, its options, its threads, and its time as a share of the first's.
_SETTINGS: list[tuple[str, dict[str, str], int, float]] = [
    *(("builtin", {}, threads, threads**-0.5) for threads in (1, 2, 4)),
    *(("xnnpack", {}, threads, 0.4 * threads**-0.8) for threads in (1, 2, 4)),
    ("gpu", {"precision": "fp16"}, 1, 0.1),
    ("gpu", {"precision": "fp32"}, 1, 0.17),
    ("nnapi", {}, 1, 0.3),
    ("xnnpack", {"fp16": "true"}, 4, 0.135),
]
_WARMUPS = 5


def _outcome(cell: CellRecord) -> Outcome:
    delegate = cell.configuration.delegate
    if delegate == "nnapi" and cell.model % 2:
        return Outcome(cell.id, "fallback", "nnapi took 0 of 66 nodes.", placement=Placement(66, 0, 0, {"CONV_2D": 66}))
    wrong = delegate == "gpu" and cell.model % 7 == 3
    difference = OutputDifference("scores", "mismatch" if wrong else "match", 0.5 if wrong else 1e-6, tolerance=1e-3)
    left = {"SOFTMAX": 1, "GATHER": 2} if cell.model % 3 == 1 else {}
    ops = tuple(
        OpTime(0, None, node, ("CONV_2D", "ADD", "MEAN")[node % 3], "cpu", 90_000 // (node + 1)) for node in range(12)
    )
    return Outcome(
        cell.id,
        "mismatch" if wrong else "ok",
        "against builtin, output 'scores' is off by 0.5." if wrong else None,
        placement=None if delegate == "builtin" else Placement(66, 66 - sum(left.values()), 1 + len(left), left),
        output_check=OutputCheck(difference.result, difference.max_abs_error, "builtin", outputs=(difference,)),
        profile=Profile("c-tflite", 30, 300_000, ops) if cell.id % len(_SETTINGS) == 0 else None,
    )


def write_run(
    folder: Path, cells: int, rounds: int, runs: int, settings: int = len(_SETTINGS), devices: int = 2
) -> Path:
    """Each model has `settings` configurations on each device. `runs` counts a round's warm-ups too."""
    random = np.random.default_rng(0)
    phones = [
        DeviceFacts(f"SERIAL{number}", "android", ("arm64-v8a",), model=f"Phone {number}")
        for number in range(1, devices + 1)
    ]
    places = list(product(range(cells), phones, _SETTINGS[:settings]))[:cells]
    models = [
        ModelRecord(f"model_{model}.tflite", f"model_{model}.tflite", f"{model:064x}", 4_000_000)
        for model in range(places[-1][0] + 1)
    ]
    inputs = (InputRecord("image", "float32", (1, 224, 224, 3), "random, -1 to 1"),)
    records = [
        CellRecord(
            cell_id,
            model,
            None,
            0,
            inputs,
            "0",
            device.name,
            Configuration("litert 1.4.2", *setting[:3], None),
            "c-tflite",
            True,
        )
        for cell_id, (model, device, setting) in enumerate(places)
    ]
    outcomes = list(map(_outcome, records))
    run = Run(
        FORMAT,
        "0.1.0",
        "2026-01-01T00:00:00+00:00",
        ["run"],
        "",
        {},
        models,
        phones,
        [],
        records,
        outcomes,
        complete=True,
    )
    writer = RunWriter.create(folder, run)
    for index, (cell_id, (model, _, setting)) in product(range(rounds), enumerate(places)):
        latency_ns = (2e6 * (1 + model) * setting[3] * random.lognormal(random.normal(0, 0.01), 0.05, runs)).astype(
            np.int64
        )
        latency_ns[0] *= 3
        startup = Startup(
            900_000, None if setting[0] == "builtin" else round(4e6 / setting[3]), 200_000, int(latency_ns[0])
        )
        warmups = min(_WARMUPS, runs - 1)
        condition = Condition(0, 35 + index + random.random())
        record = RoundRecord(
            cell_id,
            index,
            "",
            False,
            startup,
            warmups,
            runs - warmups,
            8_000_000,
            30_000_000,
            None,
            None,
            condition=condition,
        )
        writer.add_round(record, Samples(np.arange(runs) >= warmups, 10**13 + np.cumsum(latency_ns), latency_ns))
    writer.fold()
    return folder
