"""A whole run: check everything that can be checked, take the devices, measure them in parallel."""

import json
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from harness import __version__
from harness.errors import HarnessError, reason
from harness.inputs.workload import InputBinder
from harness.measure.cells import Cell, make_setups
from harness.measure.launcher import Launcher
from harness.measure.probe import Runtime, UnfitRuntimeError, probe_runtime
from harness.measure.progress import Progress
from harness.measure.schedule import DeviceSchedule
from harness.measure.settings import Settings
from harness.measure.subjects import choose_signatures, find_models, make_subjects, read_models, require_cell_count
from harness.results.records import FORMAT, Run
from harness.results.store import RunWriter, StorageError, require_no_run
from harness.runtimes.specs import DEFAULT_LOCAL
from harness.targets.base import InterruptError, Watch
from harness.targets.local import LocalTarget

T = TypeVar("T")


@dataclass(frozen=True)
class Measured:
    directory: Path
    interrupted: bool = False
    storage_error: StorageError | None = None  # it ended the run early; the rounds before it are stored


def _on_each(launchers: Sequence[Launcher], work: Callable[[Launcher], T], watch: Watch) -> list[T]:
    """Work on every device at once. An error on one, or Ctrl-C, stops them all."""
    with ThreadPoolExecutor(len(launchers)) as pool:
        futures = [pool.submit(work, launcher) for launcher in launchers]
        try:
            wait(futures, return_when="FIRST_EXCEPTION")
            for future in futures:
                if future.done():
                    future.result()
        except BaseException:
            watch.stop.set()
            raise
    return [future.result() for future in futures]


def _probe(launchers: Sequence[Launcher], settings: Settings, watch: Watch) -> list[list[Runtime]]:
    def probe(launcher: Launcher) -> list[Runtime]:
        runtimes = []
        for spec in settings.runtimes or (DEFAULT_LOCAL,):
            try:
                runtimes.append(probe_runtime(launcher, spec))
            except UnfitRuntimeError as error:
                raise HarnessError(f"Cannot use {spec.text}: {error}") from error
        return runtimes

    return _on_each(launchers, probe, watch)


def _scratch_folder(stack: ExitStack) -> Path:
    try:
        return Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tflite-harness-")))
    except OSError as error:
        raise HarnessError(
            f"Cannot make a temporary folder: {reason(error)}. Free some space, or set TMPDIR."
        ) from error


def measure(settings: Settings, command: Sequence[str], progress: Progress) -> Measured:
    watch = Watch(progress.say)
    if settings.out:
        require_no_run(settings.out)
    paths = find_models(settings.models)
    least_cells = len(settings.delegates) * len(settings.threads) * len(settings.cores)
    require_cell_count(len(paths) * least_cells)
    models, model_records = read_models(paths)
    signatures = [choose_signatures(model, settings.signatures) for model in models]
    binder = InputBinder(settings.inputs, [signature for chosen in signatures for signature in chosen])
    with ExitStack() as stack:
        subjects = make_subjects(models, signatures, binder, least_cells, _scratch_folder(stack))
        launchers = []
        for target in [LocalTarget(watch)]:
            stack.callback(target.close)
            target.lock(settings.lock_wait_s)
            launchers.append(Launcher(target, settings.effort.timeout_s))
            stack.callback(launchers[-1].close)
        devices = [launcher.target.facts for launcher in launchers]
        runtimes = _probe(launchers, settings, watch)
        setups = [make_setups(settings, *pair) for pair in zip(devices, runtimes, strict=True)]
        require_cell_count(len(subjects) * sum(map(len, setups)))
        cells: list[Cell] = []
        for subject in subjects:
            for device, device_setups in zip(devices, setups, strict=True):
                cells += [Cell(len(cells) + at, subject, setup, device) for at, setup in enumerate(device_setups)]
        run = Run(
            format=FORMAT,
            harness_version=__version__,
            started=datetime.now().astimezone().isoformat(timespec="seconds"),
            command=list(command),
            working_directory=str(Path.cwd()),
            settings=json.loads(json.dumps(asdict(settings), default=str)),
            models=model_records,
            devices=devices,
            runtimes=[runner.record for found in runtimes for runtime in found for runner in runtime.runners],
            cells=[cell.record() for cell in cells],
            outcomes=[cell.first_outcome() for cell in cells],
        )
        writer = RunWriter.create(settings.out, run)

        def measure_device(launcher: Launcher) -> None:
            own = [cell for cell in cells if cell.device is launcher.target.facts]
            DeviceSchedule(launcher, own, settings, writer, progress).run()

        try:
            _on_each(launchers, measure_device, watch)
            run.complete = True
            writer.fold()
        except (KeyboardInterrupt, InterruptError):
            writer.fold()
            return Measured(writer.directory, interrupted=True)
        except StorageError as error:
            if not run.rounds:
                raise
            return Measured(writer.directory, storage_error=error)
        return Measured(writer.directory)
