"""Work on several things at once, such as every device."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextvars import copy_context
from typing import TypeVar

from harness.progress import Progress

Item = TypeVar("Item")
Result = TypeVar("Result")

# The kernel may hand a signal to any thread, and Python handles it only when the main one wakes. On Windows no signal
# ends a wait at all.
_WAKE_S = 0.2


def on_each(items: Sequence[Item], work: Callable[[Item], Result], progress: Progress) -> list[Result]:
    """An error in one, or Ctrl-C, stops them all."""
    with ThreadPoolExecutor(max(len(items), 1)) as pool:
        try:
            # A new thread starts with an empty context, which would lose how flags are spelt.
            futures = [pool.submit(copy_context().run, work, item) for item in items]
            running = set(futures)
            while running:
                done, running = wait(running, _WAKE_S, FIRST_EXCEPTION)
                for future in done:
                    future.result()
        except BaseException:
            progress.stop.set()
            raise
    return [future.result() for future in futures]
