"""What failed, what was absent, and the warnings. Each is said once, with the configurations that it is about."""

import textwrap
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

from harness.analysis.figures.summary import SAMPLES_CHANGED
from harness.notices import (
    DATA_DEPENDENT,
    DISTURBED,
    LABELS_IN_OTHER_ORDER,
    LABELS_OFF_BY_ONE,
    NEAR_CHANCE,
    NO_TEXT,
    OTHER_RUNTIME,
    PERPLEXITY_ROSE,
    SAMPLES_LOST,
)
from harness.report.answer.answers import Answer
from harness.report.contents import Entry, Report
from harness.report.labels import accuracy_despite, describe_leftovers
from harness.report.topics.language import engine_default_line
from harness.report.topics.tasks import task_sentences
from harness.results.records.cells import SAVED_MODEL
from harness.results.records.outcomes import ABSENT, OWN_REFERENCE
from harness.units import count, first_sentence, list_names

K = TypeVar("K", bound=Hashable)

_MOST_NAMED_IN_BRIEF = 3
_LONGEST_BRIEF_MESSAGE = 260
_LONGEST_BRIEF_CAUSE = 70
# Where there is no room for every warning, these come first.
_GRAVEST = (
    PERPLEXITY_ROSE,
    LABELS_OFF_BY_ONE,
    LABELS_IN_OTHER_ORDER,
    SAMPLES_LOST,
    "labels_missing",
    "labels_in_text_order",
    NEAR_CHANCE,
    "samples_repeated",
    "no_class_scores",
    "inputs_differ",
    "language_decoder",
    DATA_DEPENDENT,
    "empty_output",
    "non_finite_output",
    "placement_unknown",
    "tokens_differ",
    NO_TEXT,
    "not_scored",
    "decode_cut_short",
    DISTURBED,
    "hot",
    "under_voltage",
)
# These cannot make a loser the winner, so the brief list has them only for the best.
_ONLY_FOR_THE_BEST = ("nnapi_deprecated", "no_profile", "leftovers_unknown", "two_humps", "drift")
# The opening says these in its own way.
_SAID_ELSEWHERE = (SAMPLES_CHANGED.code, "missed_deadlines", OTHER_RUNTIME)


def remarks(entry: Entry) -> Iterator[tuple[str, str]]:
    summary, outcome = entry.summary, entry.outcome
    if summary.message:
        logs = " Its logs are in run.json, under evidence." if outcome.evidence else ""
        yield summary.status, summary.message + logs
    if entry.cell.configuration.delegate == SAVED_MODEL:
        yield "unconverted", "this is the SavedModel itself, in TensorFlow; its time includes the call from Python."
    if summary.figures.runs:
        yield from ((entry.cell.kind, sentence) for sentence in entry.kind.caveat)
    if summary.figures.runs and entry.cell.samples_sha256:
        yield from (("task", sentence) for sentence in task_sentences(entry.cell.tasks))
    if (mode := entry.cell.configuration.npu_mode) and summary.figures.runs:
        yield "NPU mode", f"{mode}."
    if outcome.effective and summary.figures.runs:
        yield "in effect", ", ".join(f"{key} {value}" for key, value in outcome.effective.items())
    if (check := outcome.output_check) and summary.figures.runs:
        if check.result == "inconclusive":
            yield "output check inconclusive", check.message or ""
        if check.result == "match" and check.nodes_alone and check.samples_alone:
            alone = f"{count(check.nodes_alone, 'node')} ran alone, on {count(check.samples_alone, 'sample')}"
            yield "output check", f"{alone}, and rounding accounts for how far the outputs differ."
        if entry.kind.has_builtin_reference and "xnnpack" in check.references:
            yield "output check", "the builtin kernels cannot run this model, so it was compared with XNNPACK."
    if outcome.placement and entry.partly_delegated:
        yield "partly delegated", describe_leftovers(entry.cell.configuration.delegate, outcome.placement)
    for notice in summary.notices:
        yield "warning", notice.message


def _grouped(entries: Iterable[Entry], keys_of: Callable[[Entry], Iterable[K]]) -> dict[K, list[Entry]]:
    groups: dict[K, list[Entry]] = {}
    for entry in entries:
        for key in keys_of(entry):
            groups.setdefault(key, []).append(entry)
    return groups


def name_entries(report: Report, entries: Sequence[Entry], most: int | None = None) -> str:
    """As briefly as is exact. It is empty for all that were measured."""
    ids = {entry.id for entry in entries}
    pool = [entry for entry in report.entries if entry.figures.runs or entry.id in ids or not entries[0].figures.runs]
    # Each way to name a set of them: by configuration, by where they ran, or by both.
    places: list[tuple[str, Callable[[Entry], str]]] = [
        ("", lambda _: ""),
        ("on ", lambda entry: entry.device_name),
        ("for ", lambda entry: entry.subject),
    ]
    labels = list(dict.fromkeys(entry.label for entry in entries))
    for word, place_of in places:
        where = list(dict.fromkeys(map(place_of, entries)))
        there = [entry for entry in pool if place_of(entry) in where]
        place = word + list_names(where, most)
        if len(there) == len(ids):
            return place
        if sum(entry.label in labels for entry in there) == len(ids):
            return f"{list_names(labels, most)} {place}".strip()
    return list_names([f"{entry.label} for {entry.subject}" for entry in entries], most)


def all_remarks(report: Report) -> list[tuple[str, str, str]]:
    """The kind of each, whom it is about, and its text."""
    groups = _grouped(report.entries, remarks)
    return [(kind, name_entries(report, entries), text) for (kind, text), entries in groups.items()]


def _line(kind: str, about: str, text: str) -> str:
    return f"{kind}, {about}: {text}" if about else f"{kind}: {text}"


def remark_lines(report: Report) -> list[str]:
    return [_line(*remark) for remark in all_remarks(report)]


def _is_absent(entry: Entry) -> bool:
    return entry.cell.automatic and entry.summary.status in ABSENT


def _shortened(text: str, length: int) -> str:
    return textwrap.shorten(text, length, placeholder=" ...", break_on_hyphens=False, break_long_words=False)


def _in_brief(message: str) -> str:
    """The last sentence says what to do, so it is the middle that goes."""
    start, _, last = message.rpartition(". ")
    if len(message) <= _LONGEST_BRIEF_MESSAGE or not start or len(last) > _LONGEST_BRIEF_MESSAGE:
        return _shortened(message, _LONGEST_BRIEF_MESSAGE)
    return f"{_shortened(f'{start}.', _LONGEST_BRIEF_MESSAGE)} {last}"


def _other_runtimes(report: Report) -> Iterator[str]:
    def messages(entry: Entry) -> list[str]:
        return [notice.message for notice in entry.summary.notices if notice.code == OTHER_RUNTIME]

    for message, entries in _grouped(report.entries, messages).items():
        yield _line("Note", name_entries(report, entries, _MOST_NAMED_IN_BRIEF), message)


def absent_line(report: Report) -> list[str]:
    """What could not be had: a runtime, the delegates that auto tried, and a language model's usual configuration."""

    def cause(entry: Entry) -> list[str]:
        if entry.summary.status == "fallback":
            return ["it took no nodes"]
        return [_shortened(first_sentence(entry.summary.message or "unavailable"), _LONGEST_BRIEF_CAUSE)]

    groups = _grouped(filter(_is_absent, report.entries), cause)
    parts = [f"{name_entries(report, group, _MOST_NAMED_IN_BRIEF) or 'any'} ({why})" for why, group in groups.items()]
    absent = [f"Not measured: {'; '.join(parts)}."] if parts else []
    return [*_other_runtimes(report), *absent, *engine_default_line(report)]


def _failure(entry: Entry) -> tuple[str, str]:
    """Its message, and a command that is to follow it whole."""
    check = entry.outcome.output_check
    if check and check.locate and entry.summary.status == "mismatch":
        return check.complaint, check.next_step
    return entry.summary.message or "it has no valid result.", ""


def failure_lines(report: Report) -> list[str]:
    failed = (entry for entry in report.entries if entry.summary.status != "ok" and not _is_absent(entry))
    groups = _grouped(
        failed, lambda entry: [(entry.summary.status, _failure(entry)[0], accuracy_despite(entry.summary))]
    )
    return [
        _line(
            status.upper(),
            name_entries(report, entries, _MOST_NAMED_IN_BRIEF),
            _in_brief(message) + accuracy + _failure(entries[0])[1],
        )
        for (status, message, accuracy), entries in groups.items()
    ]


def warning_lines(report: Report, answers: Sequence[Answer]) -> list[str]:
    """Those that could change the answer, one of each kind."""
    best = {answer.best.id for answer in answers if answer.best}

    def messages(entry: Entry) -> dict[str, str]:
        found = {notice.code: notice.message for notice in entry.summary.notices}
        check = entry.outcome.output_check
        if check and check.result == "inconclusive" and check != OWN_REFERENCE and entry.id in best:
            found["inconclusive"] = f"The output check is inconclusive. {check.message or ''}".strip()
        left_out = [*_SAID_ELSEWHERE, *(() if entry.id in best else _ONLY_FOR_THE_BEST)]
        return {code: message for code, message in found.items() if code not in left_out}

    # A pipeline repeats the warnings of the stages that it has.
    groups = _grouped(
        (entry for entry in report.entries if entry.summary.status == "ok" and not entry.model.is_stage), messages
    )
    if DISTURBED in groups:
        groups.pop("busy_host", None)
    lines = []
    for code in sorted(groups, key=lambda code: _GRAVEST.index(code) if code in _GRAVEST else len(_GRAVEST)):
        # The others' figures differ, so they are only counted.
        message = messages(min(groups[code], key=lambda entry: entry.id not in best))[code]
        entries = [entry for entry in groups[code] if messages(entry)[code] == message]
        others = len(groups[code]) - len(entries)
        about = name_entries(report, entries, _MOST_NAMED_IN_BRIEF) + (
            f", and likewise {others} more" if others else ""
        )
        lines.append(_line("Warning", about, message))
    return lines
