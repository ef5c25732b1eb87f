"""What the heading of a column in a table of labels says that it holds."""

import re
from collections.abc import Sequence

_LABEL = {"label", "labels", "class", "class id", "class name", "classid", "target", "category", "y", "truth"}
# A heading with one of the first words may be that of the true class, unless it also has one of the second.
_WORDS_OF_A_LABEL = {"label", "labels", "class", "classes", "classid", "target", "category", "truth", "gt", "true"}
_WORDS_OF_A_GUESS = {"pred", "predicted", "prediction", "score", "prob", "probability", "confidence", "weight", "count"}
_WORDS_OF_A_FILE = {"file", "filename", "fname", "path", "filepath", "image", "img", "id", "name", "sample"}
# What pandas and R write over their row numbers, also after a table was read and saved again.
_OVER_ROW_NUMBERS = re.compile(r"|unnamed 0|index|x")


def _words(heading: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z0-9])", " ", heading).lower())


def heads_labels(heading: str) -> bool:
    return " ".join(_words(heading)) in _LABEL


def may_head_labels(heading: str) -> bool:
    """As `true_label` may, and `predicted_class` does not."""
    words = set(_words(heading))
    return heads_labels(heading) or bool(words & _WORDS_OF_A_LABEL and not words & _WORDS_OF_A_GUESS)


def heads_files(heading: str) -> bool:
    return not _WORDS_OF_A_FILE.isdisjoint(_words(heading)) and not may_head_labels(heading)


def heads_row_numbers(heading: str) -> bool:
    return bool(_OVER_ROW_NUMBERS.fullmatch(" ".join(_words(heading))))


def is_heading_row(cells: Sequence[str]) -> bool:
    return any(may_head_labels(cell) or heads_files(cell) for cell in cells)
