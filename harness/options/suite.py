"""Suites: a run described in a TOML file. docs/suites.md lists the keys."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import field
from pathlib import Path
from typing import Any

from harness.errors import HarnessError, errors_of, suggest
from harness.limits import MAX_STAGE_TIMES, MAX_STAGES, MAX_THREADS
from harness.model.bundles import bundle_around
from harness.model.sources import ModelSource, is_url, parse_download, parse_source
from harness.options.parsing import Checked, parse_option, spell_option
from harness.options.quantities import parse_count
from harness.options.spelling import as_text, spell
from harness.options.table import FOR_EACH_MODEL, FOR_RUNS, ONLY_FLAGS, flag_of
from harness.options.toml_file import Table, TomlFile
from harness.plan.exclusions import AXES, Exclusion
from harness.plan.settings import PipelineRequest, StageRequest
from harness.record import Record
from harness.results.records.cells import SAVED_MODEL
from harness.runtimes.delegates import AUTO, Delegate, parse_delegates
from harness.storage.files import exists

_TOP_KEYS = ("model", "pipeline", "exclude", *(name for name in FOR_RUNS if name != "resume"))
_SOURCE_KEYS = ("path", "url", "sha256", "name")
_STAGE_TEXTS = ("model", "name", "signature", "delegate")
_STAGE_LIMITS = {"times": MAX_STAGE_TIMES, "threads": MAX_THREADS}
_STAGE_KEYS = (*_STAGE_TEXTS, *_STAGE_LIMITS)


class SuiteModel(Record):
    source: ModelSource
    name: str | None = None
    options: Checked = field(default_factory=dict)
    old_source: ModelSource | None = None  # for --against REF


class Suite(Record):
    models: Sequence[SuiteModel]
    options: Checked = field(default_factory=dict)
    exclusions: tuple[Exclusion, ...] = ()
    pipelines: tuple[PipelineRequest, ...] = ()


def _entries(
    file: TomlFile, table: Table, values: Mapping[str, Any], allowed: Collection[str]
) -> Iterator[tuple[str, str, Any]]:
    """Each entry's name, its key as written, and its value."""
    seen = set()
    for key, value in values.items():
        with file.blaming(table, key):
            name = key.replace("-", "_")
            if name in (*ONLY_FLAGS, "resume"):
                raise HarnessError(f"'{key}' is not for a suite. Give {flag_of(name)} on the command line.")
            if name not in allowed and table and name in _TOP_KEYS:
                raise HarnessError(f"'{key}' is for the whole suite. Move it above the first [[table]].")
            if name not in allowed:
                raise HarnessError(f"there is no key '{key}'. {suggest(name, allowed)}")
            if name in seen:
                raise HarnessError(f"'{key}' is given twice. Keep one.")
        seen.add(name)
        yield name, key, value


def _option(file: TomlFile, table: Table, name: str, key: str, value: Any) -> Any:
    with file.blaming(table, key, value):
        try:
            return parse_option(name, spell_option(name, value), file.path.parent)
        except HarnessError as error:
            raise HarnessError(str(error).replace(flag_of(name), key)) from error


def _tables(file: TomlFile, key: str) -> Iterator[tuple[Table, dict[str, Any]]]:
    value = file.document.get(key, [])
    for number, values in enumerate(value if isinstance(value, list) else [value]):
        if key == "model" and isinstance(values, str):
            values = {"path": values}
        if not isinstance(values, dict):
            raise HarnessError(f"{file.place(None, key)}: each {key} is a table. Start it with [[{key}]].")
        yield (key, number), values


def _source(texts: Mapping[str, str], base: Path) -> ModelSource:
    if ("path" in texts) == ("url" in texts):
        raise HarnessError("a model needs a path or a url, and not both. Give one.")
    text = texts.get("path") or texts.get("url", "")
    if not is_url(text) and ("url" in texts or "sha256" in texts):
        raise HarnessError("url and sha256 are for an address that starts with https:// or http://. Use path.")
    return parse_download(text, texts["sha256"]) if "sha256" in texts else parse_source(text, base)


def _model(file: TomlFile, table: Table, values: Mapping[str, Any]) -> SuiteModel:
    texts, options = {}, {}
    for name, key, value in _entries(file, table, values, (*_SOURCE_KEYS, *FOR_EACH_MODEL)):
        if name in FOR_EACH_MODEL:
            options[name] = _option(file, table, name, key, value)
            continue
        with file.blaming(table, key, value):
            if not isinstance(value, str) or not value:
                raise HarnessError(f"{key} is text. Write it in quotes.")
        texts[name] = value
    with file.blaming(table, next((key for key in ("path", "url") if key in texts), None)):
        source = _source(texts, file.path.parent)
        if isinstance(source, Path) and not exists(source) and not bundle_around(source):
            raise HarnessError(f"there is no file or folder '{source}'. Paths are relative to the suite.")
    return SuiteModel(source, texts.get("name"), options)


def listed_models(path: Path, base: Path) -> Iterator[SuiteModel]:
    """Only their names and sources, which need not exist. `base` is the folder that paths are relative to."""
    file = TomlFile(path)
    for table, values in _tables(file, "model"):
        texts = {key: value for key, value in values.items() if key in _SOURCE_KEYS and isinstance(value, str)}
        with file.blaming(table):
            yield SuiteModel(_source(texts, base), texts.get("name"))


def _exclusion(file: TomlFile, table: Table, values: Mapping[str, Any]) -> Exclusion:
    patterns = {}
    for name, key, value in _entries(file, table, values, AXES):
        with file.blaming(table, key, value):
            patterns[name] = tuple(map(as_text, spell(name, value)))
    with file.blaming(table):
        return Exclusion.checked(patterns, file.place(table))


def _stage_delegate(text: str, base: Path) -> Delegate:
    delegate, *others = parse_delegates(text, base)
    if others or delegate.name in (AUTO, SAVED_MODEL):
        raise HarnessError(f"a stage has one delegate, and '{text}' is not one. Leave it out to have the best chosen.")
    return delegate


def _stage(written: object, base: Path) -> StageRequest:
    values = {"model": written} if isinstance(written, str) else written
    if not isinstance(values, dict):
        raise HarnessError('it is neither a name nor a table. Write it as in { model = "detector" }.')
    for key, value in values.items():
        if key not in _STAGE_KEYS:
            raise HarnessError(f"there is no key '{key}'. {suggest(key, _STAGE_KEYS)}")
        if key in _STAGE_TEXTS and not (isinstance(value, str) and value):
            raise HarnessError(f"{key} is text. Write it in quotes.")
    if "model" not in values:
        raise HarnessError("it names no model. Give it the name of a [[model]].")
    counts = {key: parse_count(key, str(values[key]), 1, most) for key, most in _STAGE_LIMITS.items() if key in values}
    return StageRequest(
        model=values["model"],
        name=values.get("name"),
        signature=values.get("signature"),
        times=counts.get("times", 1),
        delegate=_stage_delegate(values["delegate"], base) if "delegate" in values else None,
        threads=counts.get("threads"),
    )


def _stages(value: object, base: Path) -> tuple[StageRequest, ...]:
    if not isinstance(value, list) or not 1 <= len(value) <= MAX_STAGES:
        raise HarnessError(f'a pipeline has 1 to {MAX_STAGES} stages. List them, as in stages = [{{ model = "a" }}].')
    stages = []
    for number, written in enumerate(value, 1):
        with errors_of(f"stage {number}"):
            stages.append(_stage(written, base))
    return tuple(stages)


def _pipeline(file: TomlFile, table: Table, values: Mapping[str, Any]) -> PipelineRequest:
    given = {name: value for name, _, value in _entries(file, table, values, ("name", "stages", "limit"))}
    name = given.get("name")
    with file.blaming(table, "name", name):
        if not isinstance(name, str) or not name:
            raise HarnessError('a pipeline needs a name. Give it one, as in name = "hands".')
    with file.blaming(table, "stages", given.get("stages")):
        stages = _stages(given.get("stages"), file.path.parent)
    limits = _option(file, table, "limit", "limit", given["limit"]) if "limit" in given else ()
    return PipelineRequest(name, stages, file.place(table, "stages"), limits)


def read_suite(path: Path) -> Suite:
    file = TomlFile(path)
    options = {
        name: _option(file, None, name, key, value)
        for name, key, value in _entries(file, None, file.document, _TOP_KEYS)
        if name in FOR_RUNS
    }
    return Suite(
        [_model(file, table, values) for table, values in _tables(file, "model")],
        options,
        tuple(_exclusion(file, table, values) for table, values in _tables(file, "exclude")),
        tuple(_pipeline(file, table, values) for table, values in _tables(file, "pipeline")),
    )
