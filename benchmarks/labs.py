"""What many devices cost the host: python -m benchmarks.labs LIBRARY

It builds a rig of sixteen devices, so it needs root. They share the host's cores, so the cost is the processor time of
the harness's own process.
"""

import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil

from benchmarks.command import HARNESS, verdict
from tests.rig.rig import Device, Rig
from tests.rig.system_image import build_image
from tests.support import ASSETS, TINY_CNN

_COUNTS = (2, 4, 8, 16)
_REPEATS = 3
_FEW = 8  # enough for an interval, so that both runs work out the same things
_MANY = 35
_EXTRA_ROUNDS = 320  # over all devices, so that each count is measured as precisely


def _start(rig: Rig, devices: list[Device], library: str, rounds: int, out: Path) -> "subprocess.Popen[bytes]":
    flags = [word for device in devices for word in ("--device", device.serial)]
    flags += ["--runtime", library, "--delegate", "xnnpack", "--runs", "10", "--warmup", "1", "--rounds", str(rounds)]
    command = [*rig.enter, *HARNESS, "run", TINY_CNN, *flags, "--out", out]
    quiet = subprocess.DEVNULL
    return subprocess.Popen(command, env={**os.environ, **rig.environment}, stdout=quiet, stderr=quiet)


def _processor_s(rig: Rig, devices: list[Device], library: str, rounds: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        _, status, usage = os.wait4(_start(rig, devices, library, rounds, Path(folder)).pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime


def _round_ms(rig: Rig, devices: list[Device], library: str) -> float:
    few_s, many_s = (_processor_s(rig, devices, library, _FEW + extra // len(devices)) for extra in (0, _EXTRA_ROUNDS))
    return 1e3 * (many_s - few_s) / _EXTRA_ROUNDS


def _seconds_for_the_others(rig: Rig, devices: list[Device], library: str, is_stuck: bool) -> float:
    """From the first stored round until every device but the first has all of its own."""
    with tempfile.TemporaryDirectory() as folder:
        process = _start(rig, devices, library, 4 * _MANY, Path(folder))
        journal = Path(folder, "journal.jsonl")

        def await_rounds(cells: range, rounds: int) -> float:
            marks = [f'{{"round": {{"cell": {cell},' for cell in cells]
            while not (journal.exists() and min(map(journal.read_text().count, marks)) >= rounds):
                assert psutil.Process(process.pid).status() != "zombie"
                time.sleep(0.05)
            return time.monotonic()

        started = await_rounds(range(len(devices)), 1)
        devices[0].relay.frozen = is_stuck
        elapsed_s = await_rounds(range(1, len(devices)), 2 * _MANY) - started
        process.send_signal(signal.SIGKILL)
        process.wait()
    return elapsed_s


def main(library: str) -> None:
    # A core is slower while its twin is busy, which would count against the many devices alone.
    os.sched_setaffinity(0, {0})
    with tempfile.TemporaryDirectory() as name, closing(Rig(Path(name))) as rig:
        image = rig.folder / "image"
        build_image(ASSETS / "debian", image)
        devices = [Device(rig, number, image) for number in range(1, max(_COUNTS) + 1)]
        _processor_s(rig, devices, library, 1)
        trials = [[_round_ms(rig, devices[:count], library) for count in _COUNTS] for _ in range(_REPEATS)]
        costs_ms = [statistics.median(repeats_ms) for repeats_ms in zip(*trials, strict=True)]
        for count, cost_ms, *each in zip(_COUNTS, costs_ms, *trials, strict=True):
            print(f"{count} devices: {cost_ms:.1f} ms for each round of each ({min(each):.1f} to {max(each):.1f})")
        growth = costs_ms[-1] / costs_ms[0]
        print(f"{_COUNTS[-1]} devices over {_COUNTS[0]}: {growth:.2f}: {verdict(growth <= 1.25)}")
        healthy_s, stuck_s = (_seconds_for_the_others(rig, devices[:4], library, stuck) for stuck in (False, True))
        print(
            f"three devices beside a fourth: {healthy_s:.1f} s, and {stuck_s:.1f} s while it is stuck: "
            f"{verdict(stuck_s <= 1.1 * healthy_s)}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
