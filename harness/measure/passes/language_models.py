"""Before a language model's rounds: push it, fill its cache, and compare each back end's scores with the CPU's."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from harness.measure.passes.cold_start import fill_cache
from harness.measure.session import DeviceSession
from harness.outputs.token_scores import compare_scores
from harness.plan.language_cells import LanguageCell
from harness.results.records.outcomes import OutputCheck
from harness.runner.connection import RunnerFailure
from harness.runner.job import JobResult
from harness.runtimes.delegates import Delegate

_Scores = NDArray[np.float32]
_CPU = Delegate("xnnpack")


def _with_room_to_score(cell: LanguageCell) -> LanguageCell:
    """The engine does not check that a scored text fits its context, and writes past its buffers."""
    half = cell.reply.context_tokens // 2
    # A prompt has no more tokens than bytes, beside its start token and the mark of its first word.
    length = cell.reply.prefill_tokens or len(cell.prompt.encode()) + 2
    return cell if length <= half else replace(cell, reply=replace(cell.reply, prefill_tokens=half))


def _score(session: DeviceSession, cell: LanguageCell, cache_folder: str | None) -> tuple[_Scores, JobResult]:
    with session.start_job(_with_room_to_score(cell), cache_folder=cache_folder) as job:
        (output,) = job.outputs(0)
        return np.frombuffer(output.data, np.float32), job.finish()


class _Checker:
    def __init__(self, session: DeviceSession) -> None:
        self._session = session
        self._references: dict[object, _Scores] = {}

    def _reference(self, cell: LanguageCell) -> _Scores:
        key = cell.model_index, cell.sweep_step, cell.configuration.runtime.label
        if key not in self._references:
            on_cpu = replace(cell, configuration=replace(cell.configuration, delegate=_CPU))
            self._references[key] = _score(self._session, on_cpu, cache_folder=None)[0]
        return self._references[key]

    def check(self, cell: LanguageCell) -> None:
        outcomes = self._session.outcomes
        scores, result = _score(self._session, cell, self._session.cache_folders.get(cell.id))
        if not outcomes.note(cell, result):
            return
        try:
            check = compare_scores(self._reference(cell), scores)
        except RunnerFailure as failure:
            check = OutputCheck("inconclusive", message=f"The CPU gave no scores to compare with: {failure}")
        outcomes.update(cell, output_check=check)
        if check.result == "mismatch":
            outcomes.update(cell, status="mismatch", message=f"against the CPU, {check.message}")


def prepare_language_models(session: DeviceSession, cells: Sequence[LanguageCell]) -> Sequence[LanguageCell]:
    checker = _Checker(session)
    for number, cell in enumerate(cells, 1):
        passes: list[Callable[[], object]] = [partial(session.target.stage, [cell.entry.file])]
        if cell.configuration.delegate.caches:
            passes.append(partial(fill_cache, session, cell))
        if session.settings.check and not session.outcomes.of(cell).output_check:
            passes.append(partial(checker.check, cell))
        for work in passes:
            if session.outcomes.is_alive(cell):
                doing = f"checking {number} of {len(cells)}: {cell.name}, {cell.configuration.delegate.name}"
                session.progress.advance(cell.device.name, 0, None, doing)
                session.attempt(cell, work)
    return cells
