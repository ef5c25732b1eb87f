"""A competing program: two processes that each copy memory for a while and then rest, about 100 ms at a time."""

import random
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_MEAN_SPELL_S = 0.1
_BYTES = 32_000_000


@contextmanager
def bursty_load() -> Iterator[None]:
    with ExitStack() as stack:
        for seed in range(2):
            process = stack.enter_context(subprocess.Popen([sys.executable, __file__, str(seed)]))
            stack.callback(process.kill)
        yield


if __name__ == "__main__":
    generator, source, sink = random.Random(sys.argv[1]), bytes(_BYTES), bytearray(_BYTES)
    while True:
        until = time.monotonic() + generator.expovariate(1 / _MEAN_SPELL_S)
        while time.monotonic() < until:
            sink[:] = source
        time.sleep(generator.expovariate(1 / _MEAN_SPELL_S))
