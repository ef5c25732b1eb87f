"""Competing programs."""

import random
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

_MEAN_SPELL_S = 0.1
_BYTES = 32_000_000
Programs = list[subprocess.Popen[bytes]]


@contextmanager
def _running(arguments: Iterable[list[str]]) -> Iterator[Programs]:
    with ExitStack() as stack:
        programs = []
        for argv in arguments:
            programs.append(stack.enter_context(subprocess.Popen([sys.executable, *argv])))
            stack.callback(programs[-1].kill)
        yield programs


def bursty_load() -> AbstractContextManager[Programs]:
    """Two processes that each copy memory for a while and then rest, about 100 ms at a time."""
    return _running([__file__, str(seed)] for seed in range(2))


def steady_load(programs: int) -> AbstractContextManager[Programs]:
    return _running([["-c", "while True: pass"]] * programs)


if __name__ == "__main__":
    generator, source, sink = random.Random(sys.argv[1]), bytes(_BYTES), bytearray(_BYTES)
    while True:
        until = time.monotonic() + generator.expovariate(1 / _MEAN_SPELL_S)
        while time.monotonic() < until:
            sink[:] = source
        time.sleep(generator.expovariate(1 / _MEAN_SPELL_S))
