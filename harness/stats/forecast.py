"""How long a run will take, from its plan alone. Pure functions."""

from collections.abc import Sequence

from harness.record import Record
from harness.results.records.cells import Pacing
from harness.stats.pacing import LEAST_RUNS, LEAST_TIMED_NS, LEAST_WINDOWS, WINDOW_NS

# The models' own speed is unknown until they run, so the forecast is a range between these.
INFERENCE_S = (0.0001, 0.05)
_FORK_S = 0.03
# What a round whose counts are not fixed takes at least, with its warm-up.
_LEAST_ROUND_S = (LEAST_WINDOWS * WINDOW_NS + LEAST_TIMED_NS) / 1e9
_LEAST_RUNS = LEAST_WINDOWS + LEAST_RUNS
_RUNS_IN_A_PASS = 8


class CellCost(Record):
    start_s: float
    new_processes: int | None  # rounds before it forks; None if it never does
    passes: int  # untimed jobs, such as the output check
    alternates: bool = False  # so that its slices take about as long again as its plain round


class Forecast(Record):
    device: str
    cells: int
    rounds: tuple[int, int]  # for each cell: the fewest and the most
    seconds: tuple[float, float]


def forecast(
    device: str,
    ramp_ns: int,
    costs: Sequence[CellCost],
    rounds: tuple[int, int],
    budget_s: float | None,
    runs: int | None,
    warmups: int,
    sustain_s: float | None,
    pacing: Pacing | None,
) -> Forecast:
    def measuring_s(count: int, inference_s: float) -> float:
        if pacing:
            inference_s = max(inference_s + pacing.delay_ns / 1e9, pacing.period_ns / 1e9)
        chosen_s = max(_LEAST_ROUND_S, _LEAST_RUNS * inference_s) + ramp_ns / 1e9
        round_s = warmups * inference_s + (sustain_s or (runs * inference_s if runs else chosen_s))
        new = [min(count, cost.new_processes or count) for cost in costs]
        return sum(
            count * round_s * (1 + cost.alternates) + fresh * cost.start_s + (count - fresh) * _FORK_S
            for cost, fresh in zip(costs, new, strict=True)
        )

    def total_s(inference_s: float) -> float:
        fewest_s, most_s = (measuring_s(count, inference_s) for count in rounds)
        passes_s = sum(
            cost.passes * ((_FORK_S if cost.new_processes else cost.start_s) + _RUNS_IN_A_PASS * inference_s)
            for cost in costs
        )
        return passes_s + max(fewest_s, min(budget_s or most_s, most_s))

    return Forecast(device, len(costs), rounds, (total_s(INFERENCE_S[0]), total_s(INFERENCE_S[1])))
