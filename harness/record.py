"""The base of the typed records."""

from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, ClassVar

from typing_extensions import dataclass_transform


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Record:
    """A subclass is a dataclass that compares and hashes by its fields, and that mypy keeps from being changed.

    `@dataclass(frozen=True)` compiles six methods for each class at every start, which took a third of the smallest
    run. Here only `__init__` is compiled, and all records share the rest.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]
    __compared: ClassVar["attrgetter[Any]"]

    def __init_subclass__(cls, kw_only: bool = False) -> None:
        super().__init_subclass__()
        # Without one, dataclass would make one from the signature, which is slow too.
        cls.__doc__ = cls.__doc__ or cls.__name__
        dataclass(eq=False, repr=False, kw_only=kw_only)(cls)
        cls.__compared = attrgetter("__class__", *(entry.name for entry in fields(cls) if entry.compare))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and self.__compared(self) == other.__compared(other)

    def __hash__(self) -> int:
        return hash(self.__compared(self))

    def __repr__(self) -> str:
        shown = (f"{entry.name}={getattr(self, entry.name)!r}" for entry in fields(self) if entry.repr)
        return f"{type(self).__qualname__}({', '.join(shown)})"
