"""Rounds in which other programs took the runner's cores: which still count, and how far they may be off."""

import statistics
from collections.abc import Iterator, Sequence

from harness.notices import DISTURBED, Notice
from harness.results.records.rounds import RoundRecord
from harness.stats.intervals import ALPHA, least_rounds
from harness.units import count, format_ns


def counted_rounds(rounds: Sequence[RoundRecord], replaces_disturbed: bool, alpha: float) -> Sequence[RoundRecord]:
    """Those that give a cell's times. Disturbed ones are set aside where enough others give an interval."""
    clean = [record for record in rounds if not record.disturbed]
    return clean if replaces_disturbed and len(clean) >= least_rounds(1, alpha / ALPHA) else rounds


def lost_share(record: RoundRecord) -> float:
    """Of the time that its threads wanted a core."""
    return (record.wait_ns or 0) / max((record.cpu_ns or 0) + (record.wait_ns or 0), 1)


def count_threads(record: RoundRecord) -> int:
    """That can have run at once."""
    started = (record.threads_started or 0) + 1
    return min(started, len(record.cores)) if record.cores else started


def undisturbed_share(record: RoundRecord) -> float:
    """Of a time in this round, the least that is left without the waiting. Threads advance only while all run."""
    return (1 - lost_share(record)) ** count_threads(record) if record.disturbed else 1


def undisturbed_mean_ns(record: RoundRecord, mean_ns: float) -> float:
    """The least that its runs would have taken on an idle machine. No wait delays a run by more than its length."""
    return max(mean_ns * undisturbed_share(record), mean_ns - (record.wait_ns or 0), 1)


def disturbance_notices(rounds: Sequence[RoundRecord], counted: Sequence[RoundRecord]) -> Iterator[Notice]:
    disturbed = [record for record in counted if record.disturbed]
    # A median stands while most of its rounds are clean.
    if 2 * len(disturbed) >= len(counted):
        wait_ns = statistics.median(record.wait_ns or 0 for record in disturbed)
        yield Notice(
            DISTURBED,
            f"Other programs took its cores in {len(disturbed)} of {count(len(rounds), 'round')}, in which an "
            f"inference waited {format_ns(wait_ns)} on average. So its times may be too long. Such rounds give "
            "no ratio, and widen the intervals of verdicts and gates. Stop the other programs, or compare "
            "--metric cpu.",
        )
