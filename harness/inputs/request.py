"""What the user asked of the inputs, parsed from the flags but not yet checked against a model."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Generic, TypeVar

from harness.errors import HarnessError
from harness.flag_spelling import spelt
from harness.inputs.dtypes import Array
from harness.limits import MAX_DIMENSION, MAX_RANK
from harness.model.graph import Normalisation
from harness.record import Record
from harness.storage.files import HERE, exists, locate

T = TypeVar("T")


class Named(Record, Generic[T]):
    name: str | None  # an input's name or index; None leaves the choice to the model
    value: T


class Arrays:
    """The samples of one tensor, already in memory."""

    def __init__(self, origin: str, samples: Sequence[Array]) -> None:
        self.origin = origin
        self.samples = samples

    def __str__(self) -> str:
        return self.origin


Given = Named[Path] | Named[Arrays]
# As --labels: each sample's class is the name of its subfolder.
FOLDERS = "folders"
LabelSource = Path | Arrays | str


class ValueRange(Record):
    low: float
    high: float
    whole: bool = False  # only whole numbers, even for a float input


NORMALISATIONS = {
    normalisation.name: normalisation
    for normalisation in (
        Normalisation("0..1", (0,), (255,)),
        Normalisation("-1..1", (127.5,), (127.5,)),
        Normalisation("0..255", (0,), (1,)),
        Normalisation("imagenet", (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
    )
}


class InputRequest(Record):
    seed: int = 0
    shapes: tuple[Named[tuple[int, ...]], ...] = ()
    files: tuple[Given, ...] = ()
    ranges: tuple[Named[ValueRange], ...] = ()
    normalisations: tuple[Named[Normalisation], ...] = ()


def _split_name(text: str) -> tuple[str | None, str]:
    # The last = separates, because a tensor's name may hold any character and numbers hold no =.
    name, _, value = text.rpartition("=")
    return name or None, value.strip()


def parse_shape(text: str) -> Named[tuple[int, ...]]:
    name, value = _split_name(text)
    body = value.strip("[]() ").rstrip(",")
    sizes = re.split(r"\s*[,x]\s*", body) if body else []
    if not value or not all(re.fullmatch(r"[0-9]{1,18}", size) and int(size) > 0 for size in sizes):
        raise HarnessError(
            f"{spelt('--shape')} {text}: expected whole numbers above 0, as in {spelt('--shape')} image=1,224,224,3."
        )
    if len(sizes) > MAX_RANK or any(int(size) > MAX_DIMENSION for size in sizes):
        raise HarnessError(
            f"{spelt('--shape')} {text}: the limits are {MAX_RANK} dimensions of {MAX_DIMENSION:,} each. "
            "Use a smaller shape."
        )
    return Named(name, tuple(int(size) for size in sizes))


def _two_numbers(text: str) -> tuple[float, float] | None:
    try:
        # An int stays an int: 64-bit bounds do not survive a float.
        first, second = (int(part) if part.strip().lstrip("-").isdigit() else float(part) for part in text.split(","))
        return (first, second) if math.isfinite(first) and math.isfinite(second) else None
    except (ValueError, OverflowError):
        return None


def parse_range(text: str) -> Named[ValueRange]:
    name, value = _split_name(text)
    bounds = _two_numbers(value)
    if bounds is None or bounds[0] > bounds[1]:
        raise HarnessError(
            f"{spelt('--range')} {text}: expected two numbers, the lower first, as in {spelt('--range')} ids=0,999."
        )
    return Named(name, ValueRange(*bounds))


def parse_normalisation(text: str) -> Named[Normalisation]:
    name, value = _split_name(text)
    if value in NORMALISATIONS:
        return Named(name, NORMALISATIONS[value])
    pair = _two_numbers(value)
    if pair is None or pair[1] == 0:
        raise HarnessError(
            f"--normalize {text}: expected {', '.join(NORMALISATIONS)}, or MEAN,DEVIATION as in 127.5,127.5."
        )
    return Named(name, Normalisation.of(pair[:1], pair[1:]))


def parse_file(text: str, base: Path = HERE) -> Named[Path]:
    """Parse [NAME=]FILE, where both the name and the path may contain =."""
    readings = [(None, text)] + [(text[: sign.start()], text[sign.end() :]) for sign in re.finditer("=", text)]
    for name, written in readings:
        if written and exists(path := locate(written, base)):
            return Named(name or None, path)
    missing = locate(readings[min(1, len(readings) - 1)][1], base)
    raise HarnessError(f"There is no file or folder '{missing}'. Check the path.")


def parse_labels(flag: str, text: str, base: Path = HERE) -> LabelSource:
    if text == FOLDERS:
        return text
    path = locate(text, base)
    if not exists(path) or not path.is_file():
        raise HarnessError(f"{flag}: there is no file '{path}'. Name a file of labels, or write {flag} {FOLDERS}.")
    return path
