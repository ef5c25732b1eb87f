"""A dry run: the cells that a run would have, and how long it would take. No model is run."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from harness.analysis.compare.pairs import least_rounds_for
from harness.plan.cells import Cell
from harness.plan.planner import make_plan
from harness.plan.settings import Effort, Settings
from harness.progress import Progress
from harness.record import Record
from harness.results.metrics import METRICS
from harness.results.records.run import Run
from harness.results.writer import require_no_run
from harness.runner.launcher import Launcher
from harness.runner.probe import ask
from harness.stats.forecast import CellCost, Forecast, forecast
from harness.stats.pacing import NEW_PROCESS_ROUNDS


class DryRun(Record):
    run: Run
    forecasts: list[Forecast]


def _costs(launcher: Launcher, cells: Sequence[Cell], settings: Settings) -> list[CellCost]:
    """Starting each runner once, with no model, shows what a process costs here."""
    start_s = {}
    costs = []
    for cell in cells:
        # A pipeline's runner is chosen with its stages' configurations.
        runner = cell.configuration.runner or next(iter(cell.configuration.runtime.runners), None)
        if runner is None:
            continue
        program = runner.program
        if runner.record not in start_s:
            started = time.monotonic()
            ask(launcher, program)
            start_s[runner.record] = time.monotonic() - started
        forks = bool(program.fork_command) and not METRICS[settings.judging.metric].needs_new_processes
        passes = settings.check + settings.profile + settings.save_outputs
        alternates = settings.lets_cells_alternate and len(cells) > 1
        costs.append(CellCost(start_s[runner.record], NEW_PROCESS_ROUNDS if forks else None, passes, alternates))
    return costs


def _budget_s(effort: Effort, run: Run, cells: Sequence[Cell]) -> float:
    """A pipeline's stages and its frame share a --budget. Without one, each has the preset's."""
    schedules = Counter(run.schedule_of(run.cells[cell.id]) for cell in cells)
    return effort.budget_s or sum(map(effort.budget_for, schedules.values()))


def plan_dry_run(settings: Settings, progress: Progress) -> DryRun:
    if settings.out:
        require_no_run(settings.out)
    with ExitStack() as stack:
        plan = make_plan(replace(settings, is_dry_run=True), [], progress, stack)
        run, effort = plan.run, settings.effort
        forecasts = []
        for launcher in plan.launchers:
            facts = launcher.target.facts
            cells = [cell for cell in plan.cells if cell.device is facts and run.outcomes[cell.id].status == "ok"]
            forecasts.append(
                forecast(
                    facts.name,
                    launcher.target.traits.ramp_ns,
                    _costs(launcher, cells, settings),
                    rounds=effort.round_range(least_rounds_for(run)),
                    budget_s=_budget_s(effort, run, cells),
                    runs=effort.runs,
                    warmups=effort.warmup or 0,
                    sustain_s=effort.sustain_s,
                    pacing=settings.pacing,
                )
            )
        return DryRun(run, forecasts)
