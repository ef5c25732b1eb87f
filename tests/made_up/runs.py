"""Stored runs with chosen latencies, written through the real store."""

import json
import shutil
from dataclasses import replace

import numpy as np

from harness.results.layout import Samples, StoredRun
from harness.results.records.cells import CellRecord, Configuration, InputRecord, ModelRecord
from harness.results.records.devices import DeviceFacts
from harness.results.records.judging import Judging
from harness.results.records.outcomes import Outcome
from harness.results.records.rounds import RoundRecord, Startup
from harness.results.records.run import FORMAT, Run
from harness.results.writer import RunWriter
from tests.support import STORED


def cell(latencies_ns, model=0, delegate="xnnpack", status="ok", **more):
    """`latencies_ns` has a number, or a list of them, for each round. `waits_ns` has each round's wait for a core."""
    return {"latencies_ns": latencies_ns, "model": model, "delegate": delegate, "status": status, **more}


def made_up(*cells, folder=None, device="local", models=None, started="", label=None, **judging):
    models = models or [
        ModelRecord(f"m{at}.tflite", f"/m{at}.tflite", str(at), 1) for at in range(1 + max(c["model"] for c in cells))
    ]
    records = [
        CellRecord(
            at,
            entry["model"],
            entry.get("signature"),
            0,
            (InputRecord("x", "float32", entry["shape"], "random"),) if "shape" in entry else (),
            "0",
            device,
            Configuration(
                "litert 2",
                entry["delegate"],
                entry.get("options", {}),
                entry.get("threads", 1),
                None,
                entry.get("npu_mode"),
            ),
            entry.get("runner", "python"),
            entry.get("automatic", False),
        )
        for at, entry in enumerate(cells)
    ]
    outcomes = [Outcome(at, entry["status"], **entry.get("outcome", {})) for at, entry in enumerate(cells)]
    facts = [DeviceFacts(device, "linux", ("x86_64",))]
    run = Run(
        FORMAT,
        "0",
        started,
        [],
        "",
        {},
        models,
        facts,
        [],
        records,
        outcomes,
        complete=True,
        judging=Judging(**judging),
    )
    run.label = label
    writer = RunWriter.create(folder, run) if folder else None
    samples = {}
    for at, entry in enumerate(cells):
        for index, latencies in enumerate(entry["latencies_ns"]):
            values = np.atleast_1d(np.round(latencies)).astype(np.int64)
            values = np.concatenate([values[:1], values])
            startup = Startup(entry.get("load_ns", 1000), None, 0, int(values[0]))
            record = RoundRecord(
                at, index, "", False, startup, 1, values.size - 1, 10**6, entry.get("rss", 10**7), None, None
            )
            if "waits_ns" in entry:
                wait_ns = entry["waits_ns"][index]
                record = replace(record, cpu_ns=int(values.mean()) - wait_ns, wait_ns=wait_ns, disturbed=wait_ns > 0)
            samples[at, index] = Samples(np.arange(values.size) > 0, np.cumsum(values), values)
            writer.add_round(record, samples[at, index]) if writer else run.rounds.append(record)
    if writer:
        writer.fold()
    return StoredRun(folder, str(folder), run, samples)


HOSTILE = [
    "=1+1",
    "@SUM(A1);-2+3",
    "a|b `c` *d* [e](f) \\",
    "<script>alert(1)</script>",
    '"><img src=x onerror=alert(1)> ]]> &amp; {{ 7*7 }}',
    "\x1b[31mred\r\n\x00\u202e",
    "\u6a21\u578b $x^2$ \udcff",
]


def renamed(folder, name):
    """The stored format-1 run, with this as the name of each model, device, tensor and op."""
    shutil.copytree(STORED / "finished", folder, dirs_exist_ok=True)
    text = (folder / "run.json").read_text()
    for old in ("old.tflite", "127.0.0.1:5601", "Rig Phone 1", "x", "y", "SIGN", "serving_default"):
        text = text.replace(f'"{old}"', json.dumps(name))
    (folder / "run.json").write_text(text)
    return folder
