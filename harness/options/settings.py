"""Put checked options together into a run's settings: a suite's, then its models' own, then the flags."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.errors import HarnessError
from harness.inputs.request import InputRequest
from harness.model.saved_model import FLOAT32, Conversion
from harness.options import old_sources
from harness.options.judging import make_judging
from harness.options.parsing import Checked
from harness.options.suite import Suite, SuiteModel, read_suite
from harness.options.table import CONFLICTS, fields_for, flag_of
from harness.plan.settings import DEFAULT, QUICK, RIGOROUS, Against, Effort, ModelRequest, Settings
from harness.results.records.cells import Pacing
from harness.runtimes.specs import PythonRuntime
from harness.targets.base import Patience


def _is_set(options: Checked, name: str) -> bool:
    """0 is a value, and a switch that is off is none."""
    return options.get(name, False) is not False


def _overlay(suite: Checked, flags: Checked) -> Checked:
    """A flag also overrides a key that it contradicts."""
    contradicted = {other for pair in CONFLICTS for name, other in (pair, pair[::-1]) if _is_set(flags, name)}
    options = {name: value for name, value in suite.items() if name not in contradicted} | flags
    for first, second in CONFLICTS:
        if _is_set(options, first) and _is_set(options, second):
            raise HarnessError(f"{flag_of(first)} and {flag_of(second)} contradict each other. Give one.")
    return options


def _effort(options: Checked) -> Effort:
    preset = DEFAULT
    if options.get("quick"):
        preset = QUICK
    elif options.get("rigorous"):
        preset = RIGOROUS
    return Effort(preset=preset, **fields_for("effort", options))


def _pacing(options: Checked) -> Pacing | None:
    if "rate" in options:
        return Pacing(period_ns=round(1e9 / options["rate"]))
    return Pacing(delay_ns=round(1e9 * options["delay"])) if "delay" in options else None


def _converter(options: Checked) -> str:
    """A TensorFlow that is named as a runtime is the one to convert with, unless another is."""
    runtimes = [spec for spec in options.get("runtime", ()) if isinstance(spec, PythonRuntime)]
    default = next((spec.python for spec in runtimes if spec.package == "tensorflow"), sys.executable)
    return str(options.get("converter", default))


def model_request(model: SuiteModel, options: Checked, flags: Checked) -> ModelRequest:
    model_options = {name: value for name, value in model.options.items() if name not in flags}
    options = options | model_options
    return ModelRequest(
        source=model.source,
        label=model.name,
        old_source=model.old_source,
        inputs=InputRequest(seed=options.get("seed", 0), **fields_for("inputs", options)),
        conversion=Conversion(options.get("convert", (FLOAT32,)), options.get("tag", ()), _converter(options)),
        limits=model_options.get("limit", ()),
        **fields_for("model", options),
    )


def _is_suite(model: SuiteModel) -> bool:
    return isinstance(model.source, Path) and model.source.suffix.lower() == ".toml"


def _read_the_suite(named: Sequence[SuiteModel]) -> Suite:
    paths = [Path(str(model.source)) for model in named if _is_suite(model)]
    if len(paths) > 1:
        raise HarnessError(f"{paths[1]} is a second suite. Run each by itself; `report` merges their runs.")
    return read_suite(paths[0]) if paths else Suite([])


def _gather(named: Sequence[SuiteModel], suite: Suite, against: Against | None) -> list[SuiteModel]:
    """Models that are named beside a suite join it, in their order."""
    ref = against.name if against and not against.directory else None
    models: list[SuiteModel] = []
    for model in named:
        if _is_suite(model):
            models += old_sources.of_suite(suite.models, Path(str(model.source)), ref) if ref else suite.models
        else:
            models.append(old_sources.of_named(model, ref) if ref else model)
    if not models:
        raise HarnessError(f"{named[0].source} lists no model. Add a [[model]] table." if named else "Name a model.")
    return models


def make_settings(named: Sequence[SuiteModel], flags: Checked) -> Settings:
    suite = _read_the_suite(named)
    options = _overlay(suite.options, flags)
    if "against" in options and options.get("versions") == "runtimes":
        raise HarnessError("--against finds the old models, and --versions runtimes compares runtimes. Give one.")
    suite = replace(suite, models=_gather(named, suite, options.get("against")))
    # A flag replaces its key, in the pipelines' tables too.
    pipelines = tuple(replace(pipeline, limits=()) if "limit" in flags else pipeline for pipeline in suite.pipelines)
    has_limits = any("limit" in model.options for model in suite.models) or any(
        pipeline.limits for pipeline in pipelines
    )
    return Settings(
        pipelines=pipelines,
        models=tuple(model_request(model, options, flags) for model in suite.models),
        exclusions=suite.exclusions,
        effort=_effort(options),
        pacing=_pacing(options),
        judging=make_judging(options, has_model_limits=has_limits),
        patience=Patience(**fields_for("patience", options)),
        has_own_threads="threads" in options,
        check=not options.get("no_check"),
        **fields_for("run", options),
    )
