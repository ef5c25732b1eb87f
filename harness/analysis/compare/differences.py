"""What was not the same in separate runs, beside the model."""

from collections.abc import Iterator, Sequence

from harness.analysis.figures.summary import CellSummary
from harness.results.records.cells import Configuration, StageRecord
from harness.units import count, format_shape


def _stage(stage: StageRecord, setting: Configuration) -> str:
    options = "".join(f":{key}={value}" for key, value in setting.options.items())
    return f"{stage.times} of {stage.name} on {setting.delegate}{options} with {count(setting.threads, 'thread')}"


def _facts(summary: CellSummary) -> dict[str, str]:
    run, cell = summary.run, summary.cell
    device, used = run.device_of(cell), (cell.device, cell.configuration.runtime, cell.runner)
    runtime = next((known for known in run.runtimes if (known.device, known.label, known.runner) == used), None)
    stage_settings = [run.cells[alone].configuration for alone in summary.outcome.stage_cells]
    modes = dict.fromkeys(setting.npu_mode or "default" for setting in stage_settings or [cell.configuration])
    return {
        "device": ", ".join(filter(None, (device.name, device.model, device.soc))),
        "OS build": ", ".join(filter(None, (device.os_version, device.os_build))),
        **({"runtime": f"{runtime.label} ({runtime.runner}, {runtime.sha256[:8]})"} if runtime else {}),
        "inputs": " ".join(f"{entry.dtype}{format_shape(entry.shape)}" for entry in cell.inputs),
        "input values": (cell.inputs_sha256 or "none")[:8],
        **({"samples": cell.samples_sha256[:8]} if cell.samples_sha256 else {}),
        **({"labels": cell.labels.classes_sha256[:8]} if cell.labels else {}),
        "libraries": " ".join(f"{name} ({sha256[:8]})" for name, sha256 in cell.libraries.items()) or "none",
        "clocks": "fixed performance mode" if device.fixed_clocks else "free",
        "NPU mode": " and ".join(modes),
        "pacing": str(run.pacing or "back to back"),
        "stages": ", ".join(map(_stage, cell.stages, stage_settings)),
        "context": f"{cell.reply.context_tokens:,} tokens" if cell.reply else "none",
        "prompt": "sent as a message" if cell.reply and cell.reply.with_template else "given as text",
    }


def what_differs(summaries: Sequence[CellSummary]) -> Iterator[str]:
    values_by_name: dict[str, list[str]] = {}
    for summary in summaries:
        for name, value in _facts(summary).items():
            values_by_name.setdefault(name, []).append(value)
    labels = [summary.cell.labels for summary in summaries if summary.cell.labels]
    if all(labels[0].is_same_as(other) for other in labels):
        values_by_name.pop("labels", None)
    for name, values in values_by_name.items():
        if len(set(values)) > 1:
            yield f"{name}: {', then '.join(dict.fromkeys(values))}"
