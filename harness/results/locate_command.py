"""The `locate` command that looks into a fault which a run has shown."""

import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from harness.results.records.cells import CellRecord, ModelRecord
from harness.results.records.run import Run

# Those of a run's options that decide what a model computes, and that are the same for all its cells.
_PASSED_ON = ("runtime", "custom_ops", "input", "shape", "range", "normalize", "resize", "tokenizer", "seed")


def spell_delegate(name: str, options: Mapping[str, str]) -> str:
    """As --delegate reads it."""
    quoted = {key: f'"{value}"' if {":", ","} & set(value) else value for key, value in options.items()}
    return ":".join([name, *(f"{key}={value}" for key, value in quoted.items())])


def _file(run: Run, model: ModelRecord) -> str:
    """A converted SavedModel's is in the cache."""
    if model.source and not model.precision:
        return model.source
    path, folder = Path(model.path), Path(run.working_directory)
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path)


def _suite(run: Run) -> str | None:
    return next((name for name in (run.request.models if run.request else ()) if name.lower().endswith(".toml")), None)


def _flags(run: Run, cell: CellRecord, names: tuple[str, ...]) -> Iterator[str]:
    if cell.device != "local":
        yield from ("--device", cell.device)
    if cell.signature and len({other.signature for other in run.cells if other.model == cell.model}) > 1:
        yield from ("--signature", cell.signature)
    for name in names:
        for text in run.request.options.get(name, ()) if run.request else ():
            flag = f"--{name.replace('_', '-')}"
            yield from [f"{flag}={text}"] if text.startswith("-") else [flag, text]


def for_a_delegate(run: Run, cell: CellRecord) -> str:
    """A suite is named whole, because it holds the inputs."""
    configuration = cell.configuration
    words = [_suite(run) or _file(run, run.models[cell.model])]
    words += ["--delegate", spell_delegate(configuration.delegate, configuration.options)]
    words += ["--threads", str(configuration.threads)] if configuration.threads != 1 else []
    return shlex.join(["tflite-harness", "locate", *words, *_flags(run, cell, (*_PASSED_ON, "tolerance"))])


def for_two_versions(run: Run, old: CellRecord, new: CellRecord) -> str | None:
    """None where the command cannot be given the same inputs, or where the versions are runtimes."""
    if run.request is None or _suite(run) or old.model == new.model:
        return None
    files = (_file(run, run.models[cell.model]) for cell in (old, new))
    return shlex.join(["tflite-harness", "locate", *files, *_flags(run, new, _PASSED_ON)])
