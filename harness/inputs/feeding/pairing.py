"""Pair the inputs, or the outputs, of two versions of a model."""

from collections import Counter
from collections.abc import Hashable, Sequence

from harness.model.graph import Port
from harness.record import Record

Shape = tuple[int, ...]


class Pairing(Record):
    old_positions: list[int]  # for each of the new model's tensors
    is_guess: bool  # only their order paired some of them


def pair_tensors(old: Sequence[tuple[str, Hashable]], new: Sequence[tuple[str, Hashable]]) -> Pairing | None:
    """Each has a name and a form. By name, then by form, then in order. None unless each has a partner of its form."""
    if Counter(form for _, form in old) != Counter(form for _, form in new):
        return None
    free = dict(enumerate(old))
    partners, is_guess = {}, False
    for by_name in (True, False):
        for position, (name, form) in enumerate(new):
            alike = [
                index
                for index, (old_name, old_form) in free.items()
                if old_form == form and (old_name == name or not by_name)
            ]
            if alike and position not in partners:
                partners[position] = alike[0]
                is_guess |= len(alike) > 1
                del free[alike[0]]
    return Pairing([partners[position] for position in range(len(new))], is_guess)


def pair_ports(old: Sequence[tuple[Port, Shape]], new: Sequence[tuple[Port, Shape]]) -> Pairing | None:
    before, after = (
        [(port.name, (shape, port.tensor.dtype == "string")) for port, shape in side] for side in (old, new)
    )
    return pair_tensors(before, after)
