"""Make a run's cells, in the order of its report, and leave out those that its suite excludes."""

from collections.abc import Sequence
from itertools import product

from harness.errors import HarnessError
from harness.plan.cells import Cell, ModelCell, ResolvedConfiguration
from harness.plan.devices import PlannedDevice
from harness.plan.language_cells import LanguageCell, list_replies, with_engine_default
from harness.plan.models import ResolvedLanguageModel
from harness.plan.pipelines import Pipeline, PipelineCell, list_mixes
from harness.plan.settings import Settings
from harness.plan.workloads import Workload, require_cell_count
from harness.progress import Progress
from harness.results.records.cells import SAVED_MODEL, ModelRecord


def _configurations(
    workload: Workload, device: PlannedDevice, pipelines: Sequence[Pipeline]
) -> list[ResolvedConfiguration]:
    """A model that is a stage is measured in those that its stages can take, and in no others."""
    stages = [stage for pipeline in pipelines for stage in pipeline.stages]
    by_stage = zip(stages, device.stage_configurations, strict=True)
    needed = [listed for stage, listed in by_stage if stage.workload is workload]
    distinct = {repr(setting.record()): setting for listed in needed or [device.configurations] for setting in listed}
    can_be_unconverted = workload.saved_model and not needed
    return [setting for setting in distinct.values() if setting.delegate.name != SAVED_MODEL or can_be_unconverted]


class CellList:
    def __init__(self, settings: Settings, models: Sequence[ModelRecord], devices: Sequence[PlannedDevice]) -> None:
        self._settings = settings
        self._models = models
        self._devices = devices
        self._cells: list[Cell] = []
        self._used_exclusions: set[str] = set()

    def _add(self, cell: Cell) -> None:
        record = cell.record()
        model = self._models[record.model]
        covering = {rule.place for rule in self._settings.exclusions if rule.covers(record, model, cell.device)}
        self._used_exclusions |= covering
        if not covering:
            self._cells.append(cell)
            require_cell_count(len(self._cells))

    def add_models(self, workloads: Sequence[Workload], pipelines: Sequence[Pipeline]) -> None:
        for workload, device in product(workloads, self._devices):
            for configuration in _configurations(workload, device, pipelines):
                self._add(ModelCell(len(self._cells), configuration, device.facts, workload))

    def add_language_model(self, entry: ResolvedLanguageModel, index: int) -> None:
        for (step, reply), device in product(enumerate(list_replies(entry)), self._devices):
            for configuration in with_engine_default(device.language_configurations, entry, self._settings):
                self._add(LanguageCell(len(self._cells), configuration, device.facts, entry, index, step, reply))

    def add_pipeline(self, pipeline: Pipeline, index: int) -> None:
        """After its stages' models."""
        alone, before = [cell for cell in self._cells if isinstance(cell, ModelCell)], len(self._cells)
        for device in self._devices:
            for configuration, candidates in list_mixes(pipeline, device.facts, device.configurations, alone):
                self._add(PipelineCell(len(self._cells), configuration, device.facts, pipeline, index, candidates))
        if len(self._cells) == before:
            raise HarnessError(f"{pipeline.request.place}: the exclusions leave it nothing to run on. Remove one.")

    def finished(self, progress: Progress) -> list[Cell]:
        for exclusion in self._settings.exclusions:
            if exclusion.place not in self._used_exclusions:
                progress.say(f"warning: {exclusion.place}: this matches nothing. Check it against --dry-run.")
        if not self._cells:
            raise HarnessError("The suite's exclusions leave nothing to measure. Remove one.")
        if self._settings.single_cell and len(self._cells) > 1:
            raise HarnessError("This command prints one result. Name one device and one runtime, or use `run`.")
        return self._cells
