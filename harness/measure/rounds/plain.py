"""The usual round: warm-ups and then timed runs, both by count."""

from harness.measure.rounds.calibration import calibrate
from harness.measure.rounds.turn import Turn
from harness.plan.cells import Cell


def take_round(turn: Turn, cell: Cell) -> None:
    with turn.alone(cell) as (measured, store):
        if counts := turn.stopping.counts_by_cell.get(cell.id):
            measured.run(counts.warmups, turn.runs(cell))
        else:
            calibrate(turn, measured)
            measured.complete(turn.runs(cell))
        store()
