"""Work on every device at once."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import TypeVar

from harness.targets.base import Watch

Item = TypeVar("Item")
Result = TypeVar("Result")


def on_each(items: Sequence[Item], work: Callable[[Item], Result], watch: Watch) -> list[Result]:
    """An error in one, or Ctrl-C, stops them all."""
    with ThreadPoolExecutor(len(items)) as pool:
        try:
            futures = [pool.submit(work, item) for item in items]
            for future in as_completed(futures):
                future.result()
        except BaseException:
            watch.stop.set()
            raise
    return [future.result() for future in futures]
