"""Start runner processes on a target: new ones, or forks of a parent that has only imported the runtime."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import field
from pathlib import PurePath

from harness.record import Record
from harness.runner.connection import Connection
from harness.runner.protocol import Line
from harness.targets.base import Target
from harness.targets.process import STDERR_KEPT_BYTES

# Forks share their parent's addresses, which shift timings a little, so no parent may serve many rounds.
_FORKS_PER_PARENT = 20
USUAL_TIMEOUT_S = 60


class Program(Record):
    """How to start a runner on its target, and tell it which runtime to use."""

    command: tuple[str, ...]
    header: tuple[Line, ...]
    fork_command: tuple[str, ...] | None = None
    stays: bool = False  # after a job with no model, it waits for another
    runtime_library: str | None = None  # on the target, for the C runner
    library_folders: tuple[str, ...] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    start_limit_s: float = 10  # loading the runtime is not the step that a short --timeout is meant for
    timeout_s: float = USUAL_TIMEOUT_S  # for one step, unless the user sets it
    stderr_kept_bytes: int = STDERR_KEPT_BYTES


def folder_of(staged: str) -> str:
    return PurePath(staged).parent.as_posix()


class Launcher:
    def __init__(self, target: Target, timeout_s: float | None) -> None:
        """`timeout_s` is the user's."""
        self.target = target
        self.jobs = 0  # that it has started
        self._timeout_s = timeout_s
        self._idle: dict[tuple[str, ...], list[Connection]] = {}  # by command

    @contextmanager
    def connect(self, program: Program, fork: bool = False, patience: int = 1) -> Iterator[Connection]:
        """A runner that has said hello. It ends with the block. `patience` multiplies a new one's timeout."""
        self.jobs += 1
        environment = dict(program.environment)
        if folders := [*program.library_folders, *filter(None, [environment.get("LD_LIBRARY_PATH")])]:
            environment["LD_LIBRARY_PATH"] = ":".join(folders)
        # A fork's environment is its parent's.
        fork_command = program.fork_command if fork and not environment else None
        idle = [] if environment else self._idle.setdefault(fork_command or program.command, [])
        reusable = False
        if idle:
            connection = idle.pop()
        else:
            process = self.target.start(fork_command or program.command, environment)
            process.stderr_kept_bytes = program.stderr_kept_bytes
            timeout_s = patience * (self._timeout_s or program.timeout_s)
            connection = Connection(self.target, process, timeout_s, program.start_limit_s, bool(fork_command))
        try:
            if not connection.jobs:
                connection.await_hello()
            yield connection
            serves_more = connection.jobs < _FORKS_PER_PARENT if connection.forked else program.stays
            if connection.done and serves_more:
                # Waiting for the next fork now keeps it, and this one's exit, out of another cell's timing.
                connection.await_hello()
                connection.take_stderr()
                reusable = True
        finally:
            if reusable:
                idle.append(connection)
            else:
                connection.close()

    def end_idle(self, command: tuple[str, ...]) -> None:
        for connection in self._idle.pop(command, ()):
            connection.close()

    def close(self) -> None:
        with ExitStack() as stack:
            for connections in self._idle.values():
                while connections:
                    stack.callback(connections.pop().close)
