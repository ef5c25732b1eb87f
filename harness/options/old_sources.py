"""For --against REF: what each model was at that ref. A suite may have given it another path or address then."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.errors import HarnessError, errors_of
from harness.model.sources import source_name
from harness.options.suite import SuiteModel, listed_models
from harness.storage.git_files import Commit


def _name(model: SuiteModel) -> str | None:
    """None for a path that has no name, which can only be followed as that path."""
    return model.name or source_name(model.source)


def of_suite(models: Sequence[SuiteModel], suite: Path, ref: str) -> list[SuiteModel]:
    with errors_of(f"--against {ref}"):
        old_suite = Commit.around(suite, ref).copy(suite)
        listed = list(listed_models(old_suite, suite.parent)) if old_suite else []
    by_name = {name: model.source for model in listed if (name := _name(model))}
    sourced = []
    for model in models:
        same_path = model.source if isinstance(model.source, Path) else None
        sourced.append(replace(model, old_source=by_name.get(_name(model) or "", same_path)))
    return sourced


def of_named(model: SuiteModel, ref: str) -> SuiteModel:
    if not isinstance(model.source, Path):
        raise HarnessError(
            f"--against {ref}: {model.source} is no file, so git has no old version of it. List it in a suite, or "
            "name its old version before it."
        )
    return replace(model, old_source=model.source)
