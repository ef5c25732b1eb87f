"""One job: a fresh runner process with its models loaded."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from harness.record import Record
from harness.results.records.cells import Pacing
from harness.results.records.outcomes import Placement
from harness.runner.connection import Connection
from harness.runner.description import JobDescription, LanguageStage, ModelStage
from harness.runner.job_lines import model_lines, with_delegate, with_language_model
from harness.runner.language_placement import placement_from_log
from harness.runner.launcher import Launcher, Program
from harness.runner.placement import read_placement
from harness.runner.protocol import (
    Answered,
    Burst,
    Chunk,
    Done,
    Line,
    Ops,
    Output,
    Ready,
    Reply,
    Rested,
    Scores,
    StageMark,
    TokenCount,
    Usage,
)
from harness.storage.files import HashedFile
from harness.targets.base import Target

# Between bursts the host hears from the runner, so a hang shows within this and the timeout.
LONGEST_BURST_NS = 1_000_000_000
LONGEST_REST_NS = 1_000_000_000
# To time its kernels, a GPU delegate runs each of them many times in one inference.
_PROFILED_GPU_PATIENCE = 10
MOST_OUTPUTS_AT_ONCE = 2_000


class JobOptions(Record):
    """How a job differs from a plain round."""

    fork: bool = False
    data: HashedFile | None = None  # other inputs than those described
    samples: int | None = None
    cache_folder: str | None = None
    pacing: Pacing | None = None
    profile: bool = False
    plain_leftovers: bool = False  # what the delegate leaves goes to the builtin kernels, not to XNNPACK
    # Outputs by position, each with an axis along which the runner may send only the place of the largest value.
    largest_axes: tuple[tuple[int, int], ...] = ()


PLAIN = JobOptions()


class JobResult(Record):
    usage: Usage
    placements: Sequence[Placement | None]  # of each stage
    log: str  # what the runtime said, and stderr

    @property
    def placement(self) -> Placement | None:
        return self.placements[0]


def _together(readies: Sequence[Ready]) -> Ready:
    delegating_ns = [ready.delegate_ns for ready in readies if ready.delegate_ns is not None]
    load_ns = sum(ready.load_ns for ready in readies)
    allocate_ns = sum(ready.allocate_ns for ready in readies)
    return Ready(load_ns, sum(delegating_ns) if delegating_ns else None, allocate_ns)


def _placements(description: JobDescription, events: Sequence[object], log: str) -> Iterator[Placement | None]:
    by_stage: defaultdict[int, list[object]] = defaultdict(list)
    index = 0
    for event in events:
        index = event.index if isinstance(event, StageMark) else index
        by_stage[index].append(event)
    for index, stage in enumerate(description.stages):
        if isinstance(stage, LanguageStage):
            yield placement_from_log(stage.graphs, stage.delegate.name, log)
        else:
            yield read_placement(stage.model, stage.signature, stage.delegate.name, by_stage[index])


def _order(samples: Sequence[int]) -> list[Line]:
    return [("order", *samples)] if samples else []


class Job:
    def __init__(self, description: JobDescription, connection: Connection, pacing: Pacing | None) -> None:
        self.description = description
        self._longest_wait_ns = pacing.period_ns + pacing.delay_ns if pacing else 0
        self.is_paced = pacing is not None
        self.forked = connection.forked
        self.pid = connection.pid
        self._connection = connection
        self.ready = _together([connection.expect(Ready) for _ in description.stages])
        # Of every stage in turn. A language model has none.
        self.output_ports = [
            port for stage in description.stages if isinstance(stage, ModelStage) for port in stage.signature.outputs
        ]

    def burst(self, warmups: int, runs: int, limit_ns: int = LONGEST_BURST_NS, samples: Sequence[int] = ()) -> Burst:
        """Warm-ups and then timed runs, with no pause. It ends early at the limit, after one run at least."""
        self._connection.send(*_order(samples), ("burst", warmups, runs, limit_ns))
        passed = self._connection.passed
        earlier = len(passed)
        burst = self._connection.expect(Burst, extra_s=(limit_ns + self._longest_wait_ns) / 1e9)
        replies = tuple(event for event in passed[earlier:] if isinstance(event, Reply))
        return replace(burst, replies=replies) if replies else burst

    def rest(self) -> bool:
        """Wait for the runtime's idle workers to stop spinning. False if they go on."""
        self._connection.send(("rest", LONGEST_REST_NS))
        return self._connection.expect(Rested, extra_s=LONGEST_REST_NS / 1e9).is_idle

    def move(self, cores: Sequence[int]) -> None:
        """Confine all its threads to these cores."""
        self._connection.send(("move", *cores))

    def outputs(self, sample: int, timeout_s: float | None = None) -> list[Output]:
        """Run one sample from reset state."""
        self._connection.send(*_order([sample]), ("outputs",))
        return [self._connection.expect(Output, timeout_s=timeout_s) for _ in self.output_ports]

    def all_outputs(self, samples: int, ahead: int) -> Iterator[list[Output]]:
        """Of the first samples. Asking `ahead` spares a round trip for each, and bounds what waits to be read."""
        assert ahead <= MOST_OUTPUTS_AT_ONCE
        requests = [line for sample in range(samples) for line in (("order", sample), ("outputs",))]
        self._connection.send(*requests[: 2 * ahead])
        for later in range(ahead, ahead + samples):
            outputs = [self._connection.expect(Output) for _ in self.output_ports]
            if later < samples:
                self._connection.send(*requests[2 * later : 2 * later + 2])
            yield outputs

    def ops(self, sample: int = 0) -> Ops:
        self._connection.send(*_order([sample]), ("ops",))
        return self._connection.expect(Ops)

    def count_tokens(self, text: str) -> int:
        """This and the next two are for a language model."""
        self._connection.send(("count", text.encode()))
        return self._connection.expect(TokenCount).tokens

    def score(self, text: str) -> Scores:
        """It must fit the context, which the engine does not check."""
        self._connection.send(("score", text.encode()))
        return self._connection.expect(Scores)

    def answer(self, most_tokens: int) -> list[str] | None:
        """The chunks of an untimed reply to its prompt. None if the engine refused that."""
        self._connection.send(("answer", most_tokens))
        earlier = len(self._connection.passed)
        if self._connection.expect(Answered).failed:
            return None
        return [event.text for event in self._connection.passed[earlier:] if isinstance(event, Chunk)]

    def finish(self) -> JobResult:
        connection = self._connection
        connection.send(("finish",))
        usage = connection.expect(Usage)
        connection.expect(Done)
        log = connection.final_log()
        return JobResult(usage, list(_placements(self.description, connection.passed, log)), log)


def _with_stages(target: Target, description: JobDescription, job_options: JobOptions, program: Program) -> Program:
    for stage in description.stages:
        if isinstance(stage, LanguageStage):
            program = with_language_model(target, stage, program)
        else:
            opening: list[Line] = [("stage", stage.times)] if len(description.stages) > 1 or stage.times > 1 else []
            opening += model_lines(target, stage, job_options.data, job_options.samples)
            program = replace(program, header=(*program.header, *opening))
        program = with_delegate(
            target, replace(stage, cache_folder=stage.cache_folder or job_options.cache_folder), program
        )
    return program


@contextmanager
def start_job(launcher: Launcher, description: JobDescription, job_options: JobOptions = PLAIN) -> Iterator[Job]:
    runner = description.runtime.runner_for(description.capabilities | ({"profile"} if job_options.profile else set()))
    assert runner
    lines: list[Line] = [*runner.program.header, ("cores", *description.core_numbers)]
    lines += [("pace", job_options.pacing.period_ns, job_options.pacing.delay_ns)] if job_options.pacing else []
    lines += [("profile",)] if job_options.profile else []
    lines += [("plain_leftovers",)] if job_options.plain_leftovers else []
    program = _with_stages(launcher.target, description, job_options, replace(runner.program, header=tuple(lines)))
    program = replace(program, header=(*program.header, *(("largest", *entry) for entry in job_options.largest_axes)))
    is_on_gpu = description.stages[0].delegate.kind.needs_gpu
    patience = _PROFILED_GPU_PATIENCE if job_options.profile and is_on_gpu else 1
    with launcher.connect(program, job_options.fork, patience) as connection:
        connection.begin(program.header)
        yield Job(description, connection, job_options.pacing)
