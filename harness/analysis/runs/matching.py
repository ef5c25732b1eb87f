"""Which cells of separate runs are alike, and how they differ.

Both rules read one description of a cell. A gate needs each cell's twin, so `compare` takes the same name in every
run. A merged report has no gate between its runs, so it takes the closest likeness that there is.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from harness.analysis.figures.summary import CellSummary
from harness.results.records.cells import CellRecord, StageRecord
from harness.results.records.run import Run
from harness.units import count, format_shape


@dataclass(frozen=True)
class Identity:
    """What tells a cell from those of other runs."""

    model_label: str
    model_member: Hashable  # its name in its bundle or folder, whatever those are called
    model_place: int
    model_content: str
    signature: str | None
    sweep_step: int
    work: Hashable  # the inputs' shapes and the pacing
    device_name: str
    hardware: Hashable  # every host calls itself local, and a phone's serial differs between USB and Wi-Fi
    runtime: str
    setting: Hashable  # the delegate and its options, the threads and the cores

    def key(self, names: Sequence[str]) -> Hashable:
        return tuple((name, getattr(self, name)) for name in names)


def _member(run: Run, index: int) -> Hashable:
    """Two bundles of one run may hold the same name."""
    name = run.models[index].member or run.models[index].label
    return name, sum((model.member or model.label) == name for model in run.models[:index])


def without_labels(runs: Sequence[Run]) -> str:
    """What tells the models of these runs apart where their labels change. A bundle's members keep their names."""
    members = [{model.member or model.label for model in run.models} for run in runs]
    return "model_member" if set.intersection(*members) and any(len(run.models) > 1 for run in runs) else "model_place"


def identify(run: Run, cell: CellRecord) -> Identity:
    model, device, own = run.models[cell.model], run.device_of(cell), cell.configuration
    return Identity(
        model_label=model.label,
        model_member=_member(run, cell.model),
        model_place=cell.model,
        model_content=model.sha256,
        signature=cell.signature,
        sweep_step=cell.sweep_step,
        work=(tuple(entry.shape for entry in cell.inputs), run.pacing, cell.reply),
        device_name=cell.device,
        hardware=(run.identity_of(device), device.soc),
        runtime=own.runtime,
        setting=(own.delegate, tuple(own.options.items()), own.threads, own.cores),
    )


def what_twins_share(runs: Sequence[Run], by_label: bool = False) -> list[str]:
    """A name that every run has just one of is free to change, and is then listed as a difference."""
    labels = [frozenset(model.label for model in run.models) for run in runs]
    renamed = len(set(labels)) > 1 and not frozenset.intersection(*labels)
    may_change = renamed or all(len(run.models) == 1 for run in runs)
    shared = [without_labels(runs) if may_change and not by_label else "model_label", "sweep_step", "setting"]
    if any(len({cell.signature for cell in run.cells if not cell.part_columns}) > 1 for run in runs):
        shared.append("signature")
    if any(len(run.devices) > 1 for run in runs):
        shared.append("device_name")
    if any(len({(cell.device, cell.configuration.runtime) for cell in run.cells}) != len(run.devices) for run in runs):
        shared.append("runtime")
    return shared


def likenesses(run: Run, unrelated: bool) -> Iterator[list[str]]:
    """What a cell of this run may share with an earlier one, closest first."""
    task = ["signature", "work"]
    yield [*task, "model_content", "hardware", "setting", "runtime"]  # repeated
    yield [*task, "model_content", "hardware", "setting"]  # on another runtime
    yield [*task, "model_label", "hardware", "setting"]  # a new version
    yield [*task, "model_content", "hardware"]  # in another configuration
    yield [*task, "model_content", "setting"]  # on another device
    if len(run.models) == 1 and not unrelated:
        yield [*task, "hardware", "setting"]  # another model


def _stage(run: Run, stage: StageRecord, alone: int) -> str:
    setting = run.cells[alone].configuration
    options = "".join(f":{key}={value}" for key, value in setting.options.items())
    return f"{stage.times} of {stage.name} on {setting.delegate}{options} with {count(setting.threads, 'thread')}"


def _facts(run: Run, summary: CellSummary) -> dict[str, str]:
    cell = summary.cell
    device = run.device_of(cell)
    runtime = next(
        (
            r
            for r in run.runtimes
            if (r.device, r.label, r.runner) == (cell.device, cell.configuration.runtime, cell.runner)
        ),
        None,
    )
    return {
        "device": ", ".join(filter(None, (device.name, device.model, device.soc))),
        "OS build": ", ".join(filter(None, (device.os_version, device.os_build))),
        **({"runtime": f"{runtime.label} ({runtime.runner}, {runtime.sha256[:8]})"} if runtime else {}),
        "inputs": " ".join(f"{entry.dtype}{format_shape(entry.shape)}" for entry in cell.inputs),
        "input values": (cell.inputs_sha256 or "none")[:8],
        **({"samples": cell.samples_sha256[:8]} if cell.samples_sha256 else {}),
        **({"labels": cell.labels.classes_sha256[:8]} if cell.labels else {}),
        "libraries": " ".join(f"{name} ({sha256[:8]})" for name, sha256 in cell.libraries.items()) or "none",
        "pacing": str(run.pacing or "back to back"),
        "stages": ", ".join(_stage(run, *own) for own in zip(cell.stages, summary.outcome.stage_cells, strict=False)),
        "context": f"{cell.reply.context_tokens:,} tokens" if cell.reply else "none",
    }


def list_differences(cells: Sequence[tuple[Run, CellSummary]]) -> Iterator[str]:
    facts = [_facts(run, summary) for run, summary in cells]
    labels = [summary.cell.labels for _, summary in cells if summary.cell.labels]
    for name in dict.fromkeys(name for entry in facts for name in entry):
        if name == "labels" and all(labels[0].is_same_as(other) for other in labels):
            continue
        if len(seen := list(dict.fromkeys(entry[name] for entry in facts if name in entry))) > 1:
            yield f"{name}: {', then '.join(seen)}"
