"""A model that every runtime and GPU delegate takes. Whatever fails on it fails apart from the user's model."""

from pathlib import Path

from harness.model.sources import InMemory
from harness.plan.cells import ResolvedConfiguration, describe_job
from harness.plan.models import Resolver
from harness.plan.settings import ModelRequest
from harness.plan.workloads import Workload, make_workloads
from harness.progress import Progress
from harness.runner.job import JobResult, start_job
from harness.runner.launcher import Launcher


def trial_workload(folder: Path) -> Workload:
    from harness.model.builder import ModelBuilder

    builder = ModelBuilder()
    graph = builder.signature()
    graph.output("sum", graph.add(*(graph.input(name, (1, 8, 8, 4)) for name in "ab")))
    models = Resolver(folder, Progress()).resolve_all([ModelRequest(InMemory(builder.to_bytes()))])[0]
    return make_workloads(models, 1, folder, Progress())[0]


def start_trial(launcher: Launcher, configuration: ResolvedConfiguration, trial: Workload) -> JobResult:
    with start_job(launcher, describe_job(trial, configuration)) as job:
        return job.finish()
