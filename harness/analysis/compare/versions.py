"""Old and new versions within one run, and the cells that pair up between them."""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from typing import Generic, TypeVar

from harness.record import Record
from harness.results.records.cells import CellRecord, count_signatures
from harness.results.records.run import Run

Version = TypeVar("Version", bound=Hashable)


class Versions(Record, Generic[Version]):
    """One axis of a run's cells, such as their models, with an order on it."""

    version_of: Callable[[CellRecord], Version]
    shared_by_twins: Callable[[CellRecord], Hashable]  # beside their device, signature and step of a sweep
    name_of: Callable[[Version], str]
    shown: Mapping[Version, Version]  # each new version's old one, in reports
    gated: Mapping[Version, Version]  # likewise, for the gates
    old: Collection[Version]  # all that the gates take as old
    lost: Collection[Version] = ()  # those that should have a new version, and have none

    def is_old(self, cell: CellRecord) -> bool:
        return self.version_of(cell) in self.old

    def pairs(self, cells: Sequence[CellRecord], against: Mapping[Version, Version]) -> Iterator[tuple[int, int]]:
        """The ids of each old cell and its new twin. Signatures must agree unless both models have just one."""

        def place(cell: CellRecord) -> Hashable:
            return cell.device, cell.sweep_step, self.shared_by_twins(cell)

        signatures = count_signatures(cells)
        by_place: dict[Hashable, list[CellRecord]] = {}
        for cell in cells:
            by_place.setdefault((self.version_of(cell), place(cell)), []).append(cell)
        for new in cells:
            for old in by_place.get((against.get(self.version_of(new)), place(new)), ()):
                if old.signature == new.signature or signatures[old.model] == signatures[new.model] == 1:
                    yield old.id, new.id

    def shown_pairs(self, run: Run) -> list[tuple[int, int]]:
        return list(self.pairs(run.cells, self.shown))

    def gated_pairs(self, run: Run) -> list[tuple[int, int]]:
        return list(self.pairs(run.cells, self.gated))
