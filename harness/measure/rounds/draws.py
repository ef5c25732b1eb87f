"""Which of a folder's samples each round times. Latency can depend on the sample, so rivals get the same ones."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from harness.inputs.even_order import even_order
from harness.plan.cells import Cell

Draw = NDArray[np.int64]  # the sample of each timed run


class Draws:
    """For one device. Each turn goes on through the folder from where the last one stopped."""

    def __init__(self, seed: int, runs_so_far: int = 0) -> None:
        self.order: Callable[[int], Draw] = cache(partial(even_order, seed=seed))
        self._first_place = runs_so_far
        self._places: dict[int, int] = {}  # by the number of samples

    def for_turn(self, cells: Sequence[Cell], runs: Mapping[int, int]) -> dict[int, Draw]:
        """By cell id, for the cells that have several samples. `runs` is about how many each should make.

        The slowest cell times each drawn sample once, and a faster one times each equally often.
        """
        draws: dict[int, Draw] = {}
        for samples in {cell.samples for cell in cells} - {1}:
            rivals = [cell.id for cell in cells if cell.samples == samples]
            size = min(runs[cell] for cell in rivals)
            place = self._places.get(samples, self._first_place)
            self._places[samples] = place + size
            drawn = self.order(samples).take(np.arange(place, place + size) % samples)
            draws |= {cell: np.tile(drawn, max(round(runs[cell] / size), 1)) for cell in rivals}
        return draws
