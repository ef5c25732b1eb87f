"""The passage that every report for people opens on."""

from collections import Counter
from collections.abc import Iterator, Sequence

from harness.report.answers import Answer
from harness.report.contents import Report
from harness.report.model_changes import model_changes
from harness.units import list_names

_MOST_WINNERS_NAMED = 2


def _configurations(answers: Sequence[Answer]) -> Iterator[str]:
    standings = Counter(answer.standing for answer in answers)
    winners = Counter(answer.best.label for answer in answers if answer.best and answer.standing == "decided")
    rows = f"of the {len(answers):,} rows"
    if list(winners.values()) == [len(answers)]:
        yield f"{next(iter(winners))} is the best configuration in every row below."
    elif winners:
        wins = [f"{label} in {number:,}" for label, number in winners.most_common()]
        yield f"Of the {len(answers):,} rows below, the best configuration is {list_names(wins, _MOST_WINNERS_NAMED)}."
    if standings["open"]:
        yield f"In {standings['open']:,} {rows}, the rounds cannot yet tell which configuration is best."
    if standings["none"]:
        yield f"In {standings['none']:,} {rows}, there is no valid result."


def headline(report: Report, answers: Sequence[Answer]) -> str:
    if len(answers) == 1:
        return answers[0].text
    sentences = [*model_changes(report, brief=True), *_configurations(answers)]
    return " ".join(sentences) or f"Each of the {len(answers):,} rows below has a result in one configuration."
