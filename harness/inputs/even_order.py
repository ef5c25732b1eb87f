"""An order for a folder's samples in which any stretch is spread evenly over the whole folder."""

import numpy as np
from numpy.typing import NDArray

# Of all steps round a circle, the golden ratio's leaves the most even gaps, however many steps are taken.
_GOLDEN_STEP = (5**0.5 - 1) / 2


def even_order(samples: int, seed: int) -> NDArray[np.int64]:
    """Every sample once. Folders are often sorted by class or size, so a few random ones would not stand for all."""
    places = (np.random.RandomState(seed).random_sample() + _GOLDEN_STEP * np.arange(samples)) % 1
    return np.argsort(np.argsort(places)).astype(np.int64)
