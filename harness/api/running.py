"""harness.run"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from harness.api.console import open_progress
from harness.api.interrupted import Interrupted
from harness.api.keywords import Location, RunOptions
from harness.errors import HarnessError
from harness.measure.engine import Measured, measure
from harness.model.sources import InMemory, parse_source
from harness.options.parsing import as_flags, parse_options, spell_options
from harness.options.settings import make_settings
from harness.options.spelling import Spelt, as_text
from harness.options.suite import SuiteModel
from harness.options.table import FOR_RUNS, names_in
from harness.plan.settings import Settings
from harness.progress import Progress
from harness.results.records.run import Request
from harness.results.writer import RunWriter
from harness.storage.files import HERE, exists

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from harness.api.result import Result


def _sources(models: Sequence[object], base: Path = HERE) -> Iterator[SuiteModel]:
    for model in models:
        if isinstance(model, bytes | bytearray | memoryview):
            yield SuiteModel(InMemory(bytes(model)))
        elif isinstance(model, Mapping):
            for name, named in model.items():
                yield from (replace(found, name=str(name)) for found in _sources([named], base))
        elif isinstance(model, list | tuple):
            yield from _sources(model, base)
        elif isinstance(model, str | os.PathLike) and "\0" not in (text := os.fsdecode(model)):
            yield SuiteModel(parse_source(text, base))
        else:
            raise HarnessError(
                f"A model is a path or the bytes of a .tflite file, and this {type(model).__name__} is neither."
            )


def settings_for(models: Sequence[object], options: Mapping[str, object]) -> Settings:
    return make_settings(list(_sources(models)), parse_options(spell_options(options, FOR_RUNS)))


def _start(models: Sequence[object], spelt: Mapping[str, Sequence[Spelt]], progress: Progress) -> Measured:
    sources = list(_sources(models))
    settings = make_settings(sources, parse_options(spelt))
    names = tuple(str(model.source) for model in sources)
    texts = {name: list(map(as_text, items)) for name, items in spelt.items()}
    in_memory = any(isinstance(model.source, InMemory) or model.name for model in sources) or texts != spelt
    # Without --out, so that the command can be run again.
    command = ["run", *names, *as_flags({name: items for name, items in spelt.items() if name != "out"})]
    return measure(settings, command, progress, None if in_memory else Request(names, texts))


def _resume(directory: Path, waits: Mapping[str, Sequence[Spelt]], progress: Progress) -> Measured:
    writer = RunWriter.existing(directory.absolute())
    if (request := writer.run.request) is None:
        raise HarnessError(f"Cannot resume {directory}: it was not started by `run` from files. Start a new run.")
    # The request's paths are relative to it.
    if not exists(base := Path(writer.run.working_directory)):
        raise HarnessError(f"The run was started in {base}, which is gone. Start anew.")
    stored = {name: request.options[name] for name in FOR_RUNS if name in request.options}
    settings = make_settings(list(_sources(request.models, base)), parse_options({**stored, **waits}, base))
    return measure(settings, [], progress, resumed=writer)


def run(
    *models: Location | bytes | Mapping[str, Location | bytes], progress: bool = False, **options: "Unpack[RunOptions]"
) -> "Result":
    """Benchmark models, store the run, and return its results.

    A model is a .tflite file or its bytes, a folder of them, a SavedModel, a suite, a URL or `synth:NAME`. A
    dictionary gives each of its models a name, as in `{"old": old_bytes, "new": new_bytes}`.

    Each keyword is a flag of `tflite-harness run`, as in `delegate="builtin,xnnpack", threads=[1, 2]`. `input` and
    `expect` also take NumPy arrays, alone or by name. With `progress`, it prints on stderr.

    A cell or a gate that fails raises nothing: see the result's `exit_status`. Bad input raises HarnessError, and
    Ctrl-C raises Interrupted.
    """
    return run_and_load(models, options, progress, says_folder=True)


def run_and_load(
    models: Sequence[object], options: Mapping[str, object], progress: bool, says_folder: bool
) -> "Result":
    spelt = spell_options(options, FOR_RUNS)
    with open_progress() if progress else nullcontext(Progress()) as console:
        if resume := spelt.pop("resume", None):
            if models or any(name not in names_in("waits") for name in spelt):
                raise HarnessError("--resume uses the run's own models and flags: give only --json and waits.")
            measured = _resume(parse_options({"resume": resume})["resume"], spelt, console)
        else:
            measured = _start(models, spelt, console)
        if says_folder:
            console.say(f"Stored in {measured.writer.directory}")

    # Only now, so that the first inference does not wait for the reports' imports.
    from harness.api.result import load

    result = load(measured.writer.directory)
    if measured.interrupted:
        raise Interrupted(result)
    if measured.error:
        measured.error.result = result
        raise measured.error
    return result
