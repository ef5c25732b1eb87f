"""A short run of a built-in model that takes every step of a real one."""

from collections.abc import Sequence
from contextlib import ExitStack

from harness.errors import HarnessError
from harness.measure.engine import measure
from harness.model.synth.recipes import Recipe
from harness.plan.settings import QUICK, Effort, ModelRequest, Settings
from harness.progress import Progress
from harness.record import Record
from harness.results.layout import StoredRun
from harness.results.reader import load_run
from harness.runtimes.specs import RuntimeSpec
from harness.storage.scratch import scratch_folder


class SelfTest(Record):
    stored: StoredRun | None = None
    error: str | None = None


def run_self_test(
    devices: Sequence[str], runtimes: Sequence[RuntimeSpec], device_folder: str | None, progress: Progress
) -> SelfTest:
    with ExitStack() as stack:
        folder = scratch_folder(stack)
        settings = Settings(
            models=(ModelRequest(Recipe("tiny_cnn")),),
            devices=tuple(devices),
            threads=(1, 2),
            runtimes=tuple(runtimes),
            effort=Effort(preset=QUICK),
            device_folder=device_folder,
            profile=True,
            out=folder / "run",
        )
        try:
            measured = measure(settings, ["doctor"], progress)
        except HarnessError as error:
            return SelfTest(error=str(error))
        if measured.interrupted:
            raise KeyboardInterrupt
        return SelfTest(load_run(measured.writer.directory))
