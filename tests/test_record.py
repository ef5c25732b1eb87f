"""A Record compares, hashes and prints as a frozen dataclass does."""

from dataclasses import asdict, dataclass, field, replace

from harness.record import Record


class Point(Record):
    x: int
    tags: tuple = ()
    cache: object = field(default=None, compare=False, repr=False)


class Corner(Point):
    pass


@dataclass(frozen=True)
class Usual:
    x: int
    tags: tuple = ()


def test_records_are_equal_by_their_class_and_compared_fields():
    assert len({Point(1), Point(1, cache=[]), replace(Point(2), x=1)}) == 1
    assert len({Point(1), Point(2), Point(1, ("a",)), Corner(1), Usual(1), (1, ())}) == 6


def test_a_record_prints_and_converts_as_a_dataclass_does():
    assert repr(Point(1, ("a",), "unseen")) == repr(Usual(1, ("a",))).replace("Usual", "Point")
    assert asdict(Corner(1)) == {"x": 1, "tags": (), "cache": None}
