"""Turn the flags of `run` into checked settings."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from harness.errors import HarnessError
from harness.inputs.request import InputRequest, parse_file, parse_normalisation, parse_range, parse_shape
from harness.limits import MAX_THREADS
from harness.measure.settings import Effort, Settings
from harness.outputs.comparison import parse_tolerance
from harness.runtimes.delegates import AUTO, parse_delegates
from harness.runtimes.specs import parse_runtime
from harness.targets.base import Patience
from harness.targets.cores import parse_cores_flag

_SECONDS_IN = {"ms": 0.001, "": 1, "s": 1, "m": 60, "h": 3600}
_LONGEST_S = 1e7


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
        effort=Effort(
            rounds=flags["rounds"],
            runs=flags["runs"],
            warmup=flags["warmup"],
            budget_s=None if flags["budget"] is None else parse_seconds("--budget", flags["budget"]),
            timeout_s=parse_seconds("--timeout", flags["timeout"]),
        ),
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
