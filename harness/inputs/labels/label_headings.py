"""What the heading of a column in a table of labels says that it holds."""

import re
from collections.abc import Sequence

_PLAIN = {"label", "labels", "class", "class id", "class name", "classid", "target", "category", "y", "truth"}
_LABEL = r"(labels?|class(es|id)?|target|category)( (id|idx|index|number|name))?"
_TRUE = r"(true|truth|ground truth|groundtruth|gt|actual|expected)"
_SURELY_LABELS = re.compile(rf"({_TRUE} )?{_LABEL}|(y )?{_TRUE}|y")
_PERHAPS_LABELS = re.compile(rf"(.* )?({_LABEL}|{_TRUE})( [0-9]+)?")
_WORDS_OF_A_GUESS = {"pred", "preds", "predicted", "prediction", "model", "output", "is", "has"}
_WORDS_OF_A_FILE = {"file", "filename", "fname", "path", "filepath", "image", "img", "id", "name", "sample"}
# What pandas and R write over their row numbers, also after a table was read and saved again.
_OVER_ROW_NUMBERS = re.compile(r"|unnamed 0|index")


def _words(heading: str) -> str:
    """In lower case, with a space between each two."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z0-9])", " ", heading).lower()))


def heads_labels(heading: str) -> bool:
    return _words(heading) in _PLAIN


def surely_heads_labels(heading: str) -> bool:
    """As `true_label` and `class_idx` do too."""
    return bool(_SURELY_LABELS.fullmatch(_words(heading)))


def may_head_labels(heading: str) -> bool:
    """As `old_label` may, and `predicted_class` and `label_source` do not."""
    words = _words(heading)
    is_a_guess = not _WORDS_OF_A_GUESS.isdisjoint(words.split())
    return surely_heads_labels(heading) or bool(_PERHAPS_LABELS.fullmatch(words) and not is_a_guess)


def heads_files(heading: str) -> bool:
    return not _WORDS_OF_A_FILE.isdisjoint(_words(heading).split()) and not may_head_labels(heading)


def heads_row_numbers(heading: str) -> bool:
    return heading == "X" or bool(_OVER_ROW_NUMBERS.fullmatch(_words(heading)))


def is_heading_row(cells: Sequence[str]) -> bool:
    return any(may_head_labels(cell) or heads_files(cell) for cell in cells)
