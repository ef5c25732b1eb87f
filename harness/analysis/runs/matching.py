"""Which cells of separate runs are alike.

Both rules read one description of a cell. A gate needs each cell's twin, so `compare` takes the same name in every
run. A merged report has no gate between its runs, so it takes the closest likeness that there is.
"""

from collections.abc import Hashable, Iterator, Sequence

from harness.analysis.figures.kinds import KIND_ANALYSIS
from harness.analysis.figures.summary import CellSummary
from harness.record import Record
from harness.results.records.cells import Configuration, ModelRecord
from harness.results.records.run import Run
from harness.runtimes.npu_modes import MODE_KEYS


class Identity(Record):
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
    npu_mode: Hashable  # the options that name it, which are no part of `setting`

    def key(self, names: Sequence[str]) -> Hashable:
        return tuple((name, getattr(self, name)) for name in names)


def _named_before(run: Run, index: int) -> list[ModelRecord]:
    """The old versions that --against brought have no place of their own."""
    return [model for model in run.models[:index] if model.old_version_of is None]


def _member(run: Run, index: int) -> Hashable:
    """Two bundles of one run may hold the same name."""
    name = run.models[index].member or run.models[index].label
    return name, sum((model.member or model.label) == name for model in _named_before(run, index))


def without_labels(runs: Sequence[Run]) -> str:
    """What tells the models of these runs apart where their labels change. A bundle's members keep their names."""
    members = [{model.member or model.label for model in run.new_models} for run in runs]
    return (
        "model_member" if set.intersection(*members) and any(len(run.new_models) > 1 for run in runs) else "model_place"
    )


def _mode_options(setting: Configuration) -> tuple[tuple[str, str], ...]:
    return tuple(option for option in setting.options.items() if setting.delegate == "npu" and option[0] in MODE_KEYS)


def identify(summary: CellSummary) -> Identity:
    run, cell, model = summary.run, summary.cell, summary.model
    device, setting = run.device_of(cell), cell.configuration
    mode = _mode_options(setting)
    options = tuple(option for option in setting.options.items() if option not in mode)
    return Identity(
        model_label=model.label,
        model_member=_member(run, cell.model),
        model_place=len(_named_before(run, cell.model)),
        model_content=model.sha256,
        signature=cell.signature,
        sweep_step=cell.sweep_step,
        work=(tuple(entry.shape for entry in cell.inputs), run.pacing, cell.reply and cell.reply.counts),
        device_name=cell.device,
        hardware=(run.identity_of(device), device.soc),
        runtime=setting.runtime,
        setting=(setting.delegate, options, setting.threads, setting.cores),
        npu_mode=mode,
    )


def how_models_match(runs: Sequence[Run]) -> str:
    """The label of a run's only model is free to change, and so are labels that all changed at once."""
    labels = [frozenset(model.label for model in run.new_models) for run in runs]
    renamed = len(set(labels)) > 1 and not frozenset.intersection(*labels)
    return without_labels(runs) if renamed or all(len(run.new_models) == 1 for run in runs) else "model_label"


def what_twins_share(runs: Sequence[Run]) -> list[str]:
    """Beside their model. A name that every run has just one of is free to change, and is listed as a difference."""

    def signatures(run: Run) -> set[str | None]:
        return {cell.signature for cell in run.cells if KIND_ANALYSIS[cell.kind].is_one_graph}

    def modes(run: Run) -> set[Hashable]:
        return {_mode_options(cell.configuration) for cell in run.cells if cell.configuration.delegate == "npu"}

    shared = ["sweep_step", "setting"]
    if any(len(modes(run)) > 1 for run in runs):
        shared.append("npu_mode")
    if any(len(signatures(run)) > 1 for run in runs):
        shared.append("signature")
    if any(len(run.devices) > 1 for run in runs):
        shared.append("device_name")
    if any(len({(cell.device, cell.configuration.runtime) for cell in run.cells}) != len(run.devices) for run in runs):
        shared.append("runtime")
    return shared


def likenesses(run: Run, unrelated: bool) -> Iterator[list[str]]:
    """What a cell of this run may share with an earlier one, closest first."""
    task = ["signature", "work"]
    setting = ["setting", "npu_mode"]
    yield [*task, "model_content", "hardware", *setting, "runtime"]  # repeated
    yield [*task, "model_content", "hardware", *setting]  # on another runtime
    yield [*task, "model_content", "hardware", "setting"]  # in another mode of the NPU
    yield [*task, "model_label", "hardware", *setting]  # a new version
    yield [*task, "model_content", "hardware"]  # in another configuration
    yield [*task, "model_content", *setting]  # on another device
    if len(run.new_models) == 1 and not unrelated:
        yield [*task, "hardware", *setting]  # another model
