"""Judge one output of a new version against the old version's, a batch of samples at a time.

An output is judged by the answers of its task, or else by its values. docs/versions.md has all the rules.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from harness.inputs.dtypes import Array
from harness.inputs.feeding.pairing import Pairing, pair_tensors
from harness.outputs.fixed_tolerances import as_table
from harness.outputs.rules import Rules
from harness.outputs.scorers.by_task import scorer_for
from harness.outputs.scorers.classifier import after_another_op
from harness.outputs.scorers.interface import OutputFinding, Scorer, TaskAnswer, TwoVersions
from harness.outputs.scorers.plain_values import ErrorAndSpread, equal_values
from harness.outputs.scorers.pooling import task_share
from harness.outputs.value_faults import (
    FLOAT_ROUNDING,
    ValueFaults,
    are_plain_numbers,
    largest_error,
    largest_moved,
    rules_of_both,
)
from harness.record import Record
from harness.results.records.answers import CLASSIFIER, OutputAgreement, OutputFacts, TaskShare
from harness.results.records.outcomes import OutputDifference

# How sure a classifier usually is shows in this many of an even draw.
SAMPLES_FOR_CONFIDENCE = 32
# With fewer of the user's samples, raw values are judged too, and made-up samples fill them up.
LEAST_FOR_ANSWERS_ALONE = 6


def _is_spatial(facts: OutputFacts) -> bool:
    return bool(facts.scored_by or facts.part) and scorer_for(facts.task).is_spatial


def pair_outputs(old: Sequence[OutputFacts], new: Sequence[OutputFacts], by_task: bool) -> Pairing | None:
    """With `by_task`, two detectors or segmenters are compared even if they lay their outputs out differently."""

    def forms(side: Sequence[OutputFacts], by_task: bool) -> list[tuple[str, Hashable]]:
        return [
            (facts.name, (facts.task, facts.part) if by_task and _is_spatial(facts) else (facts.shape, facts.is_text))
            for facts in side
        ]

    return pair_tensors(forms(old, by_task), forms(new, by_task)) or pair_tensors(forms(old, False), forms(new, False))


class Evidence(Record):
    """The samples that count. A copy of another does not, and nor does a made-up one among the user's."""

    names: Mapping[int, str]  # by their places among all that are added
    are_real: bool = True
    judges_values: bool = False  # even of an output whose answers stand for them


@dataclass
class OutputPair:
    old: OutputFacts
    new: OutputFacts
    evidence: Evidence
    is_alone: bool  # the model has no other output
    largest_error: float = 0
    judged_samples: int = 0
    answers: list[tuple[TaskAnswer, TaskAnswer]] = field(default_factory=list)  # each sample's, old and new
    _largest_moved: list[bool] = field(default_factory=list)  # for each sample of a plain vector
    _largest_value: float = 0
    _first_values: list[tuple[Array, Array]] = field(default_factory=list)
    _error: ErrorAndSpread = field(default_factory=ErrorAndSpread)
    _has_evidence: bool = False
    _is_all_equal: bool = False  # though the values were not seen

    @cached_property
    def rules(self) -> Rules:
        return rules_of_both(self.old, self.new)

    @cached_property
    def _faults(self) -> ValueFaults:
        return ValueFaults(self.rules)

    @property
    def differences(self) -> list[OutputDifference]:
        return self._faults.differences

    @property
    def _is_known(self) -> bool:
        """Both must have the form of its task, and it is enough that one is known to be for it."""
        is_alike = (self.old.task, self.old.part) == (self.new.task, self.new.part)
        return is_alike and any(facts.is_certain or facts.has_classes for facts in (self.old, self.new))

    @property
    def likely_scorer(self) -> Scorer | None:
        has_the_form = self.old.scored_by and self.new.scored_by and self.old.task == self.new.task
        return scorer_for(self.new.task) if has_the_form else None

    @property
    def scorer(self) -> Scorer | None:
        return self.likely_scorer if self._is_known else None

    @property
    def by_answers_alone(self) -> bool:
        """Its own, or those of the output of which it is a part."""
        if not (self._is_known and _is_spatial(self.old) and _is_spatial(self.new) and self.evidence.are_real):
            return False
        return len(self.evidence.names) >= LEAST_FOR_ANSWERS_ALONE or self.old.shape != self.new.shape

    @property
    def _is_all_but_equal(self) -> bool:
        return self.largest_error <= FLOAT_ROUNDING * self._largest_value

    @property
    def is_idle(self) -> bool:
        """It was all but equal throughout, and hardly varied, as a count may. That shows nothing either way."""
        faults = self._faults
        shows_nothing = not (faults.findings or faults.matters_of_degree or faults.matching_samples)
        return self._is_all_but_equal and shows_nothing and not self.scorer

    @property
    def was_compared(self) -> bool:
        return bool(self.judged_samples or self.answers)

    def add_doubt(self, message: str) -> None:
        self._faults.findings.append(("inconclusive", message))

    def add_equal_values(self, samples: int) -> None:
        self.judged_samples += samples
        self._faults.matching_samples += samples
        self._is_all_equal = True

    def add_values(self, old: Sequence[Array] | None, new: Sequence[Array] | None) -> None:
        """After the same samples' answers. None where a tensor held nothing readable, or was not kept."""
        if old is None or new is None:
            if self.by_answers_alone:
                self.largest_error = np.inf
            elif old is not new:
                self._faults.findings.append(
                    ("differ", f"holds no data in the {'old' if old is None else 'new'} model")
                )
            return
        first_place, self.judged_samples = self.judged_samples, self.judged_samples + len(old)
        with np.errstate(all="ignore"):
            error = largest_error(old, new)
            self.largest_error = max(self.largest_error, error)
            if self.by_answers_alone and not self.evidence.judges_values and self._has_shown_something(first_place):
                return
            self._faults.add(old, new, error)
            if are_plain_numbers([*old, *new]):
                self._note_numbers(as_table(old), as_table(new))
            if self._is_plain_values and are_plain_numbers(old):
                for place, pair in enumerate(zip(old, new, strict=True), first_place):
                    if place in self.evidence.names:
                        self._error.add(*pair)

    def _has_shown_something(self, first_new_place: int) -> bool:
        """Until its answers do, its values are judged too. Some detectors never reach the threshold."""
        if self.scorer and not self._has_evidence:
            self._has_evidence = any(tally.total for tally in self.scorer.tally(self.answers[first_new_place:]))
        return self._has_evidence or not self.scorer

    @property
    def _is_plain_values(self) -> bool:
        return not (self.scorer or (self.new.part and self._is_known) or self.rules.exact or self.rules.traits.random)

    def _note_numbers(self, old: Array, new: Array) -> None:
        self._largest_value = max(self._largest_value, float(np.abs(old).max()))
        if not (self.old.scored_by and self.new.scored_by) or old[0].size != max(self.old.shape, default=1):
            return
        old, new = (table.reshape(len(table), -1) for table in (old, new))
        if self.scorer:
            wanted = SAMPLES_FOR_CONFIDENCE - len(self._first_values)
            self._first_values += zip(old[:wanted].copy(), new[:wanted].copy(), strict=True)
        elif self.is_alone:
            self._largest_moved += largest_moved(self.rules, old, new).tolist()

    def by_values(self) -> OutputFinding:
        if self.by_answers_alone:
            return "inconclusive", "has too few answers to show that the two agree"
        return self._faults.finding()

    def _share_by(self, scorer: Scorer) -> TaskShare | None:
        names = self.evidence.names
        return task_share(scorer, [self.answers[place] for place in names], list(names.values()))

    def _by_answers(self, scorer: Scorer) -> OutputAgreement:
        name, by_values = self.new.name, self.by_values()
        if (share := self._share_by(scorer)) is None:
            result, message = self._faults.finding()
            if result == "differ":
                return OutputAgreement(name, result, f"{scorer.no_evidence}, and {message}", task=scorer.task)
            return OutputAgreement(name, "inconclusive", scorer.no_evidence, task=scorer.task)
        finding = scorer.beside_agreement(
            TwoVersions(self.old, self.new, self.answers, share, self._first_values, by_values)
        )
        if scorer.is_spatial and len(self.evidence.names) > 1 and len({old for old, _ in self.answers}) == 1:
            finding = "inconclusive", "has the same answer to every input in the old version"
        if (unread := self.old.unread or self.new.unread) and self.largest_error:
            doubt: OutputFinding = "inconclusive", f"also holds {unread}, which were compared only roughly"
            finding = next((fault for fault in (finding, by_values) if fault[0] == "differ"), doubt)
        if scorer.is_spatial and by_values[0] == "agree" and share.value < 1:
            finding = "inconclusive", "is close to what it was, and so few inputs cannot show whether that matters"
        return OutputAgreement(name, *finding).with_share(share)

    def _share_of_values(self) -> TaskShare | None:
        names = list(self.evidence.names.values())
        if not (self._is_plain_values and self.evidence.are_real):
            return None
        if self._is_all_equal:
            return equal_values(len(names))
        # An output that varies by no more than its rounding gives its error nothing to be set against.
        return self._error.share(names, max(self.rules.step, self.largest_error if self.is_idle else 0))

    def _as_values(self) -> OutputAgreement:
        share = self._share_of_values()
        finding = self._faults.finding(has_a_figure=share is not None)
        if (
            share
            and finding[0] == "agree"
            and self._faults.matters_of_degree
            and self._error.worst_error > self._error.spread
        ):
            finding = "inconclusive", f"is further off for {share.worst_inputs[0]} than it varies between inputs"
        unread = None if self._is_known or self._is_all_but_equal else self.old.unread or self.new.unread
        if unread and finding[0] == "agree":
            finding = "inconclusive", f"belongs to {unread}, so its objects were not compared"
        if self.old.scored_by and self.new.scored_by:
            finding = after_another_op(finding, self.old.scored_by, self.new.scored_by)
        moved = [self._largest_moved[place] for place in self.evidence.names if place < len(self._largest_moved)]
        output = OutputAgreement(self.new.name, *finding, same_largest=1 - sum(moved) / len(moved) if moved else None)
        if self.new.part and not self._is_known:
            output = replace(output, may_be=self.new.task)
        elif likely := self.likely_scorer:
            share_if_so = self._share_by(likely) if likely.task != CLASSIFIER and self._has_answers else None
            output = replace(output, may_be=likely.task, share_if_so=share_if_so)
        return output.with_share(share) if share else output

    @property
    def _has_answers(self) -> bool:
        return len(self.answers) > max(self.evidence.names)

    def conclusion(self) -> OutputAgreement:
        return self._by_answers(self.scorer) if self.scorer and self._has_answers else self._as_values()
