"""A pipeline's cells. Each stage has candidates: the cells that measure its model alone."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.errors import HarnessError, errors_of, suggest
from harness.plan.cells import Cell, ModelCell, ResolvedConfiguration
from harness.plan.models import number_repeats
from harness.plan.settings import PipelineRequest, StageRequest
from harness.plan.workloads import Workload
from harness.record import Record
from harness.results.records.cells import CellRecord, ModelRecord, StageRecord
from harness.results.records.devices import DeviceFacts
from harness.runner.description import JobDescription
from harness.runtimes.delegates import AUTO, Delegate


class PipelineStage(Record):
    name: str
    request: StageRequest
    workload: Workload


class Pipeline(Record):
    request: PipelineRequest
    stages: Sequence[PipelineStage]

    def record(self) -> ModelRecord:
        parts, sizes = [], {}
        for stage in self.stages:
            file = stage.workload.model.file
            parts.append((file.sha256, stage.workload.signature.key, stage.request.times))
            sizes[file.sha256] = file.size_bytes
        sha256 = hashlib.sha256(ascii(parts).encode()).hexdigest()
        name, new_name = self.request.name, self.request.old_version_of
        return ModelRecord(name, "", sha256, sum(sizes.values()), kind="pipeline", old_version_of=new_name)


def _stage_name(stage: StageRequest) -> str:
    model = stage.model.rpartition("/")[2].removesuffix(".tflite")
    return stage.name or (f"{model} ({stage.signature})" if stage.signature else model)


def _find_workload(stage: StageRequest, workloads: Sequence[Workload]) -> Workload:
    labels = list(dict.fromkeys(workload.model.name for workload in workloads))
    # A model of a bundle need not be named with its bundle, nor any model with its suffix.
    endings = (f"/{stage.model}", f"/{stage.model}.tflite")
    named = [stage.model] if stage.model in labels else [label for label in labels if f"/{label}".endswith(endings)]
    if not named:
        raise HarnessError(f"the run has no .tflite model '{stage.model}'. {suggest(stage.model, labels)}")
    if len(named) > 1:
        raise HarnessError(f"'{stage.model}' fits {' and '.join(named)}. Name one of them.")
    matching = [workload for workload in workloads if workload.model.name == named[0]]
    keys = list(dict.fromkeys(workload.signature.key or "" for workload in matching))
    if stage.signature is None and len(keys) > 1:
        raise HarnessError(f"'{stage.model}' has the signatures {', '.join(keys)}. Give the stage its signature.")
    matching = [workload for workload in matching if stage.signature in (None, workload.signature.key)]
    if not matching:
        raise HarnessError(
            f"'{stage.model}' has no signature '{stage.signature}'. {suggest(stage.signature or '', keys)}"
        )
    if len(matching) > 1:
        raise HarnessError(f"'{stage.model}' has several shapes, and a stage has one. List the model once for each.")
    return matching[0]


def resolve_pipeline(request: PipelineRequest, workloads: Sequence[Workload]) -> Pipeline:
    names = number_repeats(map(_stage_name, request.stages))
    stages = []
    for number, (name, stage) in enumerate(zip(names, request.stages, strict=True), 1):
        with errors_of(f"{request.place}, stage {number}"):
            workload = _find_workload(stage, workloads)
        stages.append(PipelineStage(name, stage, workload))
    return Pipeline(request, stages)


class PipelineCell(Cell):
    kind = "pipeline"
    pipeline: Pipeline
    model_index: int
    candidates: Sequence[Sequence[ModelCell]]  # for each stage
    # Both are for each stage, and are known once the candidates have been measured.
    chosen: Sequence[ModelCell] = ()
    cache_folders: Sequence[str | None] = ()

    @property
    def name(self) -> str:
        return self.pipeline.request.name

    @property
    def capabilities(self) -> set[str]:
        return {capability for cell in self.chosen for capability in cell.configuration.capabilities}

    @property
    def job(self) -> JobDescription:
        stages = (
            replace(cell.job.stages[0], times=stage.request.times, cache_folder=folder)
            for stage, cell, folder in zip(self.pipeline.stages, self.chosen, self.cache_folders, strict=True)
        )
        setting = self.configuration
        return JobDescription(tuple(stages), setting.runtime, self.capabilities, setting.core_numbers)

    @property
    def samples(self) -> int:
        return max(stage.workload.samples for stage in self.pipeline.stages)

    @property
    def cpu_threads(self) -> int | None:
        threads = [cell.cpu_threads for cell in self.chosen]
        # Each stage has a pool of its own, which spins on while the next one works.
        return 1 if set(threads) == {1} else None

    def record(self) -> CellRecord:
        stages, alone = self.pipeline.stages, [cells[0].record() for cells in self.candidates]
        inputs = (
            replace(entry, name=f"{stage.name}: {entry.name}")
            for stage, record in zip(stages, alone, strict=True)
            for entry in record.inputs
        )
        return replace(
            self._plain_record(self.model_index),
            inputs=tuple(inputs),
            inputs_sha256=hashlib.sha256(ascii([record.inputs_sha256 for record in alone]).encode()).hexdigest(),
            runner=alone[0].runner,
            stages=tuple(
                StageRecord(stage.name, stage.request.times, tuple(cell.id for cell in cells))
                for stage, cells in zip(stages, self.candidates, strict=True)
            ),
        )


def _fits(stage: StageRequest, whole: ResolvedConfiguration, alone: ResolvedConfiguration) -> bool:
    """One process has one runtime and one set of cores. The rest is the stage's own, or else the pipeline's."""
    if alone.runtime is not whole.runtime or alone.cores != whole.cores:
        return False
    if whole.delegate.name == AUTO:
        return stage.delegate in (None, alone.delegate) and stage.threads in (None, alone.threads)
    return (alone.delegate, alone.threads) == (stage.delegate or whole.delegate, stage.threads or whole.threads)


def _candidates(stage: PipelineStage, whole: ResolvedConfiguration, cells: Sequence[ModelCell]) -> list[ModelCell]:
    of_its_model = [cell for cell in cells if cell.workload is stage.workload]
    return [cell for cell in of_its_model if _fits(stage.request, whole, cell.configuration)]


def list_mixes(
    pipeline: Pipeline, device: DeviceFacts, configurations: Sequence[ResolvedConfiguration], cells: Sequence[ModelCell]
) -> Iterator[tuple[ResolvedConfiguration, list[list[ModelCell]]]]:
    """Each configuration with its stages' candidates. All that auto tries become one, which takes the best."""
    seen, on_the_device = [], [cell for cell in cells if cell.device is device]
    for asked in configurations:
        whole = asked
        if asked.automatic:
            whole = ResolvedConfiguration(
                asked.runtime, Delegate(AUTO), cores=asked.cores, core_numbers=asked.core_numbers
            )
        candidates = [_candidates(stage, whole, on_the_device) for stage in pipeline.stages]
        ids = [[cell.id for cell in of_stage] for of_stage in candidates]
        # A suite's exclusions can leave a stage with none, and stages that name their own make mixes alike.
        if all(candidates) and ids not in seen:
            seen.append(ids)
            yield replace(whole, unavailable=None, automatic=False), candidates
