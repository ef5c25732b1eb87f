"""Match the names in flags and files to a signature's tensors."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from harness.errors import HarnessError, suggest
from harness.inputs.request import Arrays, Given, Named
from harness.inputs.sources import Source, open_samples
from harness.model.graph import Port

T = TypeVar("T")


def find_port(ports: Sequence[Port], name: str) -> Port | None:
    """By signature name, else tensor name, else index."""
    for names in (
        [port.signature_name for port in ports],
        [port.tensor.name for port in ports],
        [str(port.position) for port in ports],
    ):
        if name in names:
            return ports[names.index(name)]
    return None


def require_known(name: str, where: str, groups: Sequence[Sequence[Port]], role: str = "input") -> None:
    """A name must mean something to one signature at least; it need not to all."""
    if not any(find_port(ports, name) for ports in groups):
        names = [port.name for ports in groups for port in ports]
        raise HarnessError(f"{where}: no {role} is named '{name}'. {suggest(name, names)}")


def bind_values(ports: Sequence[Port], entries: Iterable[Named[T]], flag: str) -> dict[int, list[T]]:
    """Group values by port position. A value with no name needs a signature with one input."""
    bound: dict[int, list[T]] = {}
    for entry in entries:
        if entry.name is None and len(ports) > 1:
            raise HarnessError(
                f"{flag} needs NAME= for a model with several inputs. {suggest('', (p.name for p in ports))}"
            )
        if port := find_port(ports, entry.name or "0"):
            bound.setdefault(port.position, []).append(entry.value)
    return bound


@dataclass(frozen=True)
class FileTensor:
    """One tensor of a file, or the same tensor of every file in a folder."""

    origin: Path | Arrays
    name: str | None
    samples: list[Source] = field(default_factory=list)


def _open_tensors(entry: Given) -> list[FileTensor]:
    samples = open_samples(entry.value)
    keys = [source.key for source in samples[0]]
    for sample in samples:
        if {source.key for source in sample} != set(keys) and (len(keys) > 1 or len(sample) > 1):
            raise HarnessError(
                f"{sample[0].origin} and {samples[0][0].origin} hold different tensors. Give all samples the same."
            )
    if len(keys) == 1:
        # A lone array's name is often an accident of saving, so the flag's name wins.
        return [FileTensor(entry.value, entry.name or _given_name(keys[0]), [sample[0] for sample in samples])]
    if entry.name is not None:
        if entry.name not in keys:
            raise HarnessError(f"{entry.value} holds no '{entry.name}'. {suggest(entry.name, map(str, keys))}")
        keys = [entry.name]
    return [
        FileTensor(entry.value, _given_name(key), [s for sample in samples for s in sample if s.key == key])
        for key in keys
    ]


def open_for(entry: Given, groups: Sequence[Sequence[Port]]) -> list[FileTensor]:
    tensors = _open_tensors(entry)
    # A lone array for a lone port needs no name, so the one that it was saved under does not matter.
    if entry.name is None and len(tensors) == 1 and all(len(ports) == 1 for ports in groups):
        return [replace(tensors[0], name=None)]
    return tensors


def _given_name(key: str | None) -> str | None:
    """np.savez calls unnamed arrays arr_0, arr_1 and so on, which are indices."""
    unnamed = re.fullmatch(r"arr_([0-9]+)", key or "")
    return unnamed[1] if unnamed else key


def bind_files(ports: Sequence[Port], tensors: Sequence[FileTensor], role: str = "input") -> dict[int, FileTensor]:
    """Named tensors go by name. Unnamed ones fill the remaining ports in order, and must fill them all."""
    bound: dict[int, FileTensor] = {}
    for tensor in tensors:
        if tensor.name is not None and (port := find_port(ports, tensor.name)):
            if port.position in bound:
                raise HarnessError(
                    f"Both {bound[port.position].origin} and {tensor.origin} are for {role} '{port.name}'. "
                    "Keep one, or put the samples in a folder."
                )
            bound[port.position] = tensor
    unnamed = [tensor for tensor in tensors if tensor.name is None]
    free = [port for port in ports if port.position not in bound]
    if unnamed and len(unnamed) != len(free):
        raise HarnessError(
            f"Cannot tell which {role} {unnamed[-1].origin} is for. Write NAME={unnamed[-1].origin}, or put several "
            f"samples in a folder. {suggest('', (port.name for port in ports))}"
        )
    return bound | {port.position: tensor for port, tensor in zip(free, unnamed, strict=False)}
