"""The stages of a suite's [[pipeline]]."""

from pathlib import Path

from harness.errors import HarnessError, suggest
from harness.limits import MAX_STAGE_TIMES, MAX_STAGES, MAX_THREADS
from harness.options.quantities import parse_count
from harness.plan.settings import StageRequest
from harness.results.records.cells import SAVED_MODEL
from harness.runtimes.delegates import AUTO, Delegate, parse_delegates

_TEXTS = ("model", "name", "signature", "delegate")
_MOST = {"times": MAX_STAGE_TIMES, "threads": MAX_THREADS}


def _delegate(text: str, base: Path) -> Delegate:
    delegate, *others = parse_delegates(text, base)
    if others or delegate.name in (AUTO, SAVED_MODEL):
        raise HarnessError(f"a stage has one delegate, and '{text}' is not one. Leave it out to have the best chosen.")
    return delegate


def _stage(written: object, base: Path) -> StageRequest:
    values = {"model": written} if isinstance(written, str) else written
    if not isinstance(values, dict):
        raise HarnessError('it is neither a name nor a table. Write it as in { model = "detector" }.')
    for key, value in values.items():
        if key not in (*_TEXTS, *_MOST):
            raise HarnessError(f"there is no key '{key}'. {suggest(key, (*_TEXTS, *_MOST))}")
        if key in _TEXTS and not (isinstance(value, str) and value):
            raise HarnessError(f"{key} is text. Write it in quotes.")
    if "model" not in values:
        raise HarnessError("it names no model. Give it the name of a [[model]].")
    counts = {key: parse_count(key, str(values[key]), 1, most) for key, most in _MOST.items() if key in values}
    return StageRequest(
        model=values["model"],
        name=values.get("name"),
        signature=values.get("signature"),
        times=counts.get("times", 1),
        delegate=_delegate(values["delegate"], base) if "delegate" in values else None,
        threads=counts.get("threads"),
    )


def parse_stages(value: object, base: Path) -> tuple[StageRequest, ...]:
    if not isinstance(value, list) or not 1 <= len(value) <= MAX_STAGES:
        raise HarnessError(f'a pipeline has 1 to {MAX_STAGES} stages. List them, as in stages = [{{ model = "a" }}].')
    stages = []
    for number, written in enumerate(value, 1):
        try:
            stages.append(_stage(written, base))
        except HarnessError as error:
            raise HarnessError(f"stage {number}: {error}") from error
    return tuple(stages)
