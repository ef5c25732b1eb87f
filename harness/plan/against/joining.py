"""Put the old versions of a run's models and pipelines before the new ones, each marked with its counterpart."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.errors import errors_of
from harness.plan.against import at_a_ref, of_a_run
from harness.plan.models import AnyModel, Resolver
from harness.plan.pipelines import Pipeline
from harness.plan.settings import Against, PipelineRequest


def old_models(models: Sequence[AnyModel], against: Against, resolver: Resolver) -> list[AnyModel]:
    with errors_of(f"--against {against.directory or against.name}"):
        if against.directory:
            found = list(of_a_run.old_versions(models, against.directory, resolver))
        else:
            found = list(at_a_ref.old_versions(models, against.name, resolver))
    return [replace(old.labelled(against.label_for(label)), old_version_of=label) for old, label in found]


def old_pipelines(
    pipelines: Sequence[Pipeline], old: Sequence[AnyModel], against: Against
) -> Iterator[PipelineRequest]:
    """The same stages, with their models' old versions. A pipeline that has a new model is new."""
    labels = {model.old_version_of: model.label for model in old}
    for pipeline in pipelines:
        if all(stage.workload.model.name in labels for stage in pipeline.stages):
            stages = [
                replace(stage.request, model=labels[stage.workload.model.name], name=stage.name)
                for stage in pipeline.stages
            ]
            name = pipeline.request.name
            yield PipelineRequest(against.label_for(name), tuple(stages), pipeline.request.place, old_version_of=name)
