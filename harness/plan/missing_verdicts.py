"""What a plan will not be able to tell, said before any time is spent on it."""

from collections.abc import Iterator

from harness.analysis.compare.pairs import count_tests, find_versions, least_rounds_for, ok_cells, ok_version_pairs
from harness.analysis.figures.round_values import LEAST_RUNS_FOR
from harness.analysis.gates.results import gate_alpha
from harness.flag_spelling import spelt
from harness.plan.settings import Effort
from harness.results.records.run import Run
from harness.stats.intervals import ALPHA, alpha_share, least_rounds
from harness.units import count


def _least_rounds_for_the_gate(run: Run) -> int:
    gated = ok_version_pairs(find_versions(run, run.judging).gated_pairs(run), ok_cells(run))
    return least_rounds(1, gate_alpha(ALPHA * alpha_share(run.may_stop_early, None), len(gated)) / ALPHA)


def missing_verdicts(run: Run, effort: Effort) -> Iterator[str]:
    """A sentence for each verdict that these counts cannot give, whatever the times turn out to be."""
    if not count_tests(run) or effort.start_only:
        return
    needed = least_rounds_for(run)
    most = effort.round_range(needed)[1]
    given = count(most, "round") + (" of --sustain" if effort.sustain_s else "")
    has_gate = run.judging.fail_if_slower is not None
    for_gate = _least_rounds_for_the_gate(run) if has_gate else 0
    if most < for_gate:
        yield f"With {given}, --fail-if-slower cannot tell any slowdown, however large. Give --rounds {needed}."
    elif most < needed:
        others = "apart from the gate's, " if has_gate else ""
        yield f"With {given}, {others}not every verdict can be given. That needs --rounds {needed}."
    if run.judging.metric == "p90" and effort.runs and effort.runs < LEAST_RUNS_FOR[90]:
        yield (
            f"Rounds of {count(effort.runs, 'run')} have no p90 to compare. That needs {spelt('--runs')} "
            f"{LEAST_RUNS_FOR[90]}."
        )
