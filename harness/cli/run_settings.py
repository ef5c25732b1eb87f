"""Turn the flags of `run` into checked settings."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

from harness.cli.judging import parse_judging, parse_percent
from harness.errors import HarnessError
from harness.inputs.request import InputRequest, parse_file, parse_normalisation, parse_range, parse_shape
from harness.limits import MAX_THREADS
from harness.measure.settings import DEFAULT, QUICK, RIGOROUS, Effort, Settings
from harness.outputs.comparison import parse_tolerance
from harness.results.records import Pacing
from harness.runtimes.delegates import AUTO, parse_delegates
from harness.runtimes.specs import parse_runtime
from harness.targets.base import Patience
from harness.targets.cores import parse_cores_flag

_SECONDS_IN = {"ms": 0.001, "": 1, "s": 1, "m": 60, "h": 3600}
_LONGEST_S = 1e7
_EXCLUSIVE = (
    ("quick", "rigorous"),
    ("rate", "delay"),
    ("sustain", "runs"),
    ("sustain", "budget"),
    ("sustain", "precision"),
)


def parse_seconds(flag: str, text: str, zero_allowed: bool = False) -> float:
    match = re.fullmatch(r"([0-9]+\.?[0-9]*|\.[0-9]+) ?(ms|s|m|h|)", text.strip())
    seconds = float(match[1]) * _SECONDS_IN[match[2]] if match else -1
    if not 0 <= seconds <= _LONGEST_S or not (seconds or zero_allowed):
        raise HarnessError(f"{flag} {text}: expected a time above 0, such as 30, 2.5s or 10m.")
    return seconds


def _parse_threads(texts: Iterable[str]) -> tuple[int, ...]:
    counts = []
    for text in texts:
        for part in text.split(","):
            if not re.fullmatch(r"[0-9]{1,4}", part.strip()) or not 1 <= int(part) <= MAX_THREADS:
                raise HarnessError(
                    f"--threads {text}: expected numbers from 1 to {MAX_THREADS}, as in --threads 1,2,4."
                )
            counts.append(int(part))
    return tuple(dict.fromkeys(counts)) or (1,)


def parse_patience(flags: Mapping[str, Any]) -> Patience:
    return Patience(
        *(
            parse_seconds(f"--{name}-wait", flags[f"{name}_wait"], zero_allowed=True)
            for name in ("lock", "device", "cool")
        )
    )


def _parse_effort(flags: Mapping[str, Any]) -> Effort:
    for first, second in _EXCLUSIVE:
        if flags[first] and flags[second]:
            raise HarnessError(f"--{first} and --{second} contradict each other. Give one.")
    seconds = {
        name: parse_seconds(f"--{name}", flags[name])
        for name in ("budget", "sustain", "timeout")
        if flags[name] is not None
    }
    return Effort(
        rounds=flags["rounds"],
        runs=flags["runs"],
        warmup=flags["warmup"],
        budget_s=seconds.get("budget"),
        precision=None if flags["precision"] is None else parse_percent("--precision", flags["precision"]),
        sustain_s=seconds.get("sustain"),
        preset=QUICK if flags["quick"] else RIGOROUS if flags["rigorous"] else DEFAULT,
        timeout_s=seconds["timeout"],
    )


def _parse_pacing(flags: Mapping[str, Any]) -> Pacing | None:
    if flags["rate"] is not None:
        if math.isnan(flags["rate"]):
            raise HarnessError("--rate nan: expected runs a second, as in --rate 30.")
        return Pacing(period_ns=round(1e9 / flags["rate"]))
    return None if flags["delay"] is None else Pacing(delay_ns=round(1e9 * parse_seconds("--delay", flags["delay"])))


def check_settings(flags: Mapping[str, Any]) -> Settings:
    return Settings(
        models=flags["models"],
        delegates=tuple(delegate for text in flags["delegate"] or [AUTO] for delegate in parse_delegates(text)),
        devices=flags["device"],
        cores=tuple(dict.fromkeys(name for text in flags["cores"] for name in parse_cores_flag(text))) or (None,),
        threads=_parse_threads(flags["threads"]),
        runtimes=tuple(map(parse_runtime, dict.fromkeys(flags["runtime"]))),
        signatures=flags["signature"],
        inputs=InputRequest(
            seed=flags["seed"],
            shapes=tuple(map(parse_shape, flags["shape"])),
            files=tuple(map(parse_file, flags["input"])),
            ranges=tuple(map(parse_range, flags["range"])),
            normalisations=tuple(map(parse_normalisation, flags["normalize"])),
        ),
        effort=_parse_effort(flags),
        pacing=_parse_pacing(flags),
        judging=parse_judging(flags),
        patience=parse_patience(flags),
        custom_ops=flags["custom_ops"],
        require_full_delegation=flags["require_full_delegation"],
        check=not flags["no_check"],
        tolerance=None if flags["tolerance"] is None else parse_tolerance(flags["tolerance"]),
        expected=tuple(map(parse_file, flags["expect"])),
        save_outputs=flags["save_outputs"],
        profile=flags["profile"],
        out=flags["out"],
    )
