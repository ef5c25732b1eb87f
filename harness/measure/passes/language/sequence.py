"""Before a language model's rounds: push it, fill its cache, score a text, and check each back end against the CPU."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial

from harness.inputs.scored_text import DEFAULT_TEXT, cut_to_fit
from harness.measure.passes.cold_start import fill_cache
from harness.measure.passes.language.scoring import (
    PREFIX_TOKENS,
    REPLY_START_TOKENS,
    TokenScores,
    begin_reply,
    score_text,
)
from harness.measure.passes.language.time_left import START_TOKENS, TimeLeft, round_tokens
from harness.measure.session import DeviceSession
from harness.notices import Notice
from harness.outputs.token_scores import compare_scores
from harness.plan.language_cells import LanguageCell
from harness.record import Record
from harness.results.records.outcomes import NO_REFERENCE, OWN_REFERENCE, OutputCheck
from harness.runner.connection import RunnerFailure
from harness.runner.job import JobOptions, JobResult, start_job
from harness.runner.logs import condense
from harness.runtimes.language_engine import ON_THE_CPU

_USUAL_BYTES_PER_TOKEN = 4
_NOT_NUMBERS = Notice(
    "non_finite_output",
    "Its scores for a text are not all probabilities, so it has no perplexity, and its replies may be nonsense. Try "
    "another precision, or convert it again.",
)


class _Reading(Record):
    """What one job showed of a model's quality."""

    reply_start: str | None
    passages: Sequence[range]
    # It has these two, or else the failure.
    scores: TokenScores | None = None
    result: JobResult | None = None
    failure: RunnerFailure | None = None


def _arithmetic(cell: LanguageCell) -> Hashable:
    return cell.model_index, cell.configuration.record().arithmetic


class _Passes:
    """For one device. Cells that compute the same values share one reading."""

    def __init__(self, session: DeviceSession, cells: Sequence[LanguageCell]) -> None:
        self._session = session
        self._text = session.settings.score_text or DEFAULT_TEXT
        # All score the same passages, because a longer one gives a lower perplexity.
        self._passages: Sequence[range] = [range(len(self._text))]
        self._most_passage_tokens = max(min(cell.reply.context_tokens for cell in cells) - PREFIX_TOKENS, 1)
        self._readings: dict[Hashable, _Reading] = {}
        self._to_score = {cell.id for cell in cells if self._lacks_scores(cell)}
        self._time_left = TimeLeft(session, cells, self._expected_tokens(cells))

    def _expected_tokens(self, cells: Sequence[LanguageCell]) -> dict[int, float]:
        tokens = {cell.id: round_tokens(cell) if cell.configuration.delegate.caches else 0 for cell in cells}
        readers = {_arithmetic(cell): cell for cell in reversed(cells) if cell.id in self._to_score}
        for cell in readers.values():
            tokens[cell.id] += START_TOKENS + REPLY_START_TOKENS + len(self._text.encode()) / _USUAL_BYTES_PER_TOKEN
        return tokens

    def _lacks_scores(self, cell: LanguageCell) -> bool:
        """A resumed run has them."""
        outcome = self._session.outcomes.of(cell)
        is_done = outcome.output_check if self._session.settings.check else outcome.scored_text
        return self._session.settings.scores_text and not is_done

    def _read(self, cell: LanguageCell, cache_folder: str | None) -> _Reading:
        self._time_left.show(cell, "beginning a reply")
        job_description = cell.untimed_job(
            min(len(self._text.encode()), self._most_passage_tokens) + cell.prompt_tokens
        )
        with start_job(self._session.launcher, job_description, JobOptions(cache_folder=cache_folder)) as job:
            reply_start = begin_reply(job, cell.reply.with_template)
            self._time_left.did(cell, START_TOKENS + REPLY_START_TOKENS, "scoring a text")
            on_scored = partial(self._time_left.did, cell, doing="scoring a text")
            try:
                self._passages = list(
                    cut_to_fit(self._text, self._passages, job.count_tokens, self._most_passage_tokens)
                )
                scores = score_text(job, self._text, self._passages, on_scored)
            except RunnerFailure as failure:
                if failure.status == "crashed":
                    raise
                return _Reading(reply_start, self._passages, failure=failure)
            return _Reading(reply_start, self._passages, scores, job.finish())

    def start(self, cell: LanguageCell) -> None:
        self._time_left.show(cell, "starting")
        self._session.target.stage([cell.entry.file])
        if cell.configuration.delegate.caches:
            self._time_left.show(cell, "filling the cache")
            fill_cache(self._session, cell)
            self._time_left.did(cell, round_tokens(cell), "filling the cache")

    def score(self, cell: LanguageCell) -> None:
        """A second call scores it again only if a later model's tokenizer has needed shorter passages."""
        outcomes = self._session.outcomes
        if cell.id not in self._to_score:
            return
        if (reading := self._readings.get(_arithmetic(cell))) is None or reading.passages != self._passages:
            reading = self._read(cell, self._session.cache_folders.get(cell.id))
            if reading.result and not outcomes.note(cell, reading.result):
                return
            self._readings[_arithmetic(cell)] = reading
        outcomes.update(cell, reply_start=reading.reply_start, scored_text=reading.scores and reading.scores.text)
        if reading.scores is None:
            message = (
                f"The times hold, but it has no perplexity, because scoring failed: {condense(str(reading.failure))}"
            )
            outcomes.warn(cell, Notice("not_scored", message))
        elif reading.scores.text is None:
            outcomes.warn(cell, _NOT_NUMBERS)

    def _against_the_cpu(self, cell: LanguageCell, scores: TokenScores) -> OutputCheck:
        configuration = replace(cell.configuration, delegate=ON_THE_CPU.uncached, threads=ON_THE_CPU.threads)
        on_cpu = replace(cell, configuration=configuration)
        if not on_cpu.is_allowed:
            message = "Its file does not allow the CPU, so there is nothing to compare its scores with."
            return OutputCheck("inconclusive", against=NO_REFERENCE, message=message)
        if (key := _arithmetic(on_cpu)) not in self._readings:
            try:
                self._readings[key] = self._read(on_cpu, cache_folder=None)
            except RunnerFailure as failure:
                self._readings[key] = _Reading(None, self._passages, failure=failure)
        if (reference := self._readings[key]).scores is None:
            message = f"The CPU gave no scores to compare with: {condense(str(reference.failure))}"
            return OutputCheck("inconclusive", against=NO_REFERENCE, message=message)
        if reference.passages != self._readings[_arithmetic(cell)].passages:
            return OutputCheck("inconclusive", message="It and the CPU scored other passages of the text.")
        return compare_scores(reference.scores.log_probabilities, scores.log_probabilities)

    def check(self, cell: LanguageCell) -> None:
        if not self._session.settings.check or cell.id not in self._to_score:
            return
        scores = self._readings[_arithmetic(cell)].scores
        if cell.configuration.delegate.kind.on_cpu:
            check = OWN_REFERENCE
        elif scores is None:
            check = OutputCheck("inconclusive", message="It gave no scores to compare with the CPU's.")
        else:
            check = self._against_the_cpu(cell, scores)
        self._session.outcomes.update(cell, output_check=check)
        if check.result == "mismatch":
            self._session.outcomes.update(cell, status="mismatch", message=f"against the CPU, {check.message}")


def prepare_language_models(session: DeviceSession, cells: Sequence[LanguageCell]) -> Sequence[LanguageCell]:
    # An accelerator that is absent soon drops out of the estimate. On the CPU, the most threads score for all.
    alive = filter(session.outcomes.is_alive, cells)
    ordered = sorted(alive, key=lambda cell: (cell.configuration.delegate.kind.on_cpu, -cell.configuration.threads))
    if not ordered:
        return cells
    passes = _Passes(session, ordered)
    work = [(cell, step) for cell in ordered for step in (passes.start, passes.score)]
    work += [(cell, step) for step in (passes.score, passes.check) for cell in ordered]
    for cell, step in work:
        if session.outcomes.is_alive(cell):
            session.attempt(cell, partial(step, cell))
    return cells
