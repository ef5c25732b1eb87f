"""Which cells take their rounds together and alternate, and on which cores."""

from collections.abc import Hashable, Iterable, Mapping, Sequence

from harness.notices import NOT_ALTERNATED, Notice
from harness.plan.cells import Cell
from harness.results.records.devices import Cluster
from harness.units import format_bytes

_MOST_CELLS = 12
# Two rounds of so slow a model are a few inferences each, and so are neighbours in time as they stand.
LONGEST_RUN_NS = 500_000_000
# The rest is for what a peak does not show, such as a GPU's buffers, and for the device's owner.
_SHARE_OF_AVAILABLE_MEMORY = 0.5
_ROOM_WHERE_UNKNOWN_BYTES = 1_000_000_000


def room_bytes(available_bytes: int | None) -> int:
    """For the peak memory of a group's processes together."""
    return _ROOM_WHERE_UNKNOWN_BYTES if available_bytes is None else round(available_bytes * _SHARE_OF_AVAILABLE_MEMORY)


def too_large(peaks_bytes: int, room: int) -> Notice:
    return Notice(
        NOT_ALTERNATED,
        f"It and its old version need {format_bytes(peaks_bytes)} together, and this device has room for "
        f"{format_bytes(room)}. So they were compared by separate rounds, which find only larger changes. Close other "
        "programs, or measure for longer.",
    )


def _hardware(cell: Cell) -> Hashable:
    """Cells can be held to the same cores, and so meet the same noise, only if this is the same."""
    setting = cell.configuration
    return None if cell.cpu_threads else setting.delegate.name, setting.threads, setting.core_numbers


def form_groups(
    cells: Sequence[Cell], compared: Iterable[tuple[int, int]], peak_bytes: Mapping[int, int], room: int
) -> list[list[Cell]]:
    """Join the cells that are compared, in the order of `compared`, for as long as they fit into `room` bytes."""
    group_of = {cell.id: [cell] for cell in cells}
    for old, new in compared:
        first, second = group_of.get(old), group_of.get(new)
        if not first or not second or first is second or _hardware(first[0]) != _hardware(second[0]):
            continue
        joined = first + second
        if len(joined) <= _MOST_CELLS and sum(peak_bytes[cell.id] for cell in joined) <= room:
            group_of.update(dict.fromkeys((cell.id for cell in joined), joined))
    return [group_of[cell.id] for cell in cells if group_of[cell.id][0] is cell]


def shared_cores(cell: Cell, clusters: Sequence[Cluster], allowed: Sequence[int], turn: int) -> list[int]:
    """Where the slices of this cell's group run. A phone would move a process that often waits to a slow core.

    Even equal cores differ in speed from moment to moment, so cells of one thread share one: each of the fastest in
    turn. Others get whole clusters, because a runtime may have more threads than it was asked for.
    """
    needed = cell.cpu_threads or max(cell.configuration.threads, 2)
    cores: list[int] = []
    for cluster in reversed(clusters):
        if len(cores) < needed:
            cores += [core for core in cluster.cores if core in allowed]
    return [cores[turn % len(cores)]] if cores and needed == 1 else cores
