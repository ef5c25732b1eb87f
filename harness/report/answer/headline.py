"""The passage that every report for people opens on."""

from collections import Counter
from collections.abc import Iterator, Sequence

from harness.report.answer.answers import Answer
from harness.report.answer.model_changes import model_changes
from harness.report.contents import Report
from harness.units import list_names

_MOST_WINNERS_NAMED = 2
_MOST_TOLD = 3


def _configurations(answers: Sequence[Answer]) -> Iterator[str]:
    standings = Counter(answer.standing for answer in answers)
    winners = Counter(answer.best.label for answer in answers if answer.best and answer.standing == "decided")

    def cases(number: int) -> str:
        return "every case" if number == len(answers) else f"{number:,} of {len(answers):,} cases"

    if winners:
        (label, number), *others = winners.most_common()
        wins = [f"{label} is best in {cases(number)}", *(f"{label} in {number:,}" for label, number in others)]
        yield f"{list_names(wins, _MOST_WINNERS_NAMED)}."
    if winners and standings["alone"]:
        yield f"In {cases(standings['alone'])}, only one configuration has a result."
    if standings["open"]:
        yield f"In {cases(standings['open'])}, the rounds cannot yet tell which configuration is best."
    if standings["none"]:
        yield f"In {cases(standings['none'])}, there is no valid result."


def headline(report: Report, answers: Sequence[Answer]) -> str:
    if len(answers) == 1:
        # One model has versions only where those are its runtimes.
        return " ".join(model_changes(report, brief=True)) or answers[0].text
    kinds = [answer.section.entries[0].kind for answer in answers]
    caveats = dict.fromkeys(sentence for kind in kinds for sentence in kind.caveat)
    if len(answers) <= _MOST_TOLD and all(kind.needs_sentences for kind in kinds):
        told = [f"{answer.section.subject}: {' '.join(answer.sentences[:2])}" for answer in answers]
    else:
        told = list(_configurations(answers))
    sentences = [*model_changes(report, brief=True), *told, *caveats]
    return " ".join(sentences) or f"Each of the {len(answers):,} rows below has a result in one configuration."
