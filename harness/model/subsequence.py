"""The longest common subsequence of two lists, in a time that repeated items do not lengthen.

This is the usual table of lengths, with each row held as the bits of one integer (Crochemore and others, 2001).
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence


def common_places(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[tuple[int, int]]:
    """For each item of the subsequence, in order, its place in `old` and its place in `new`."""
    places_in_new: defaultdict[Hashable, int] = defaultdict(int)
    for place, item in enumerate(new):
        places_in_new[item] |= 1 << place
    all_ones = (1 << len(new)) - 1
    # Bit j of row i is 0 where new[j] lengthens the subsequence that old[:i] and new[:j] have in common.
    rows = [all_ones]
    for item in old:
        matches = rows[-1] & places_in_new[item]
        rows.append(((rows[-1] + matches) | (rows[-1] - matches)) & all_ones)
    common = []
    old_end, new_end = len(old), len(new)
    while old_end and new_end:
        if old[old_end - 1] == new[new_end - 1]:
            old_end, new_end = old_end - 1, new_end - 1
            common.append((old_end, new_end))
        elif rows[old_end] >> (new_end - 1) & 1:
            new_end -= 1
        else:
            old_end -= 1
    return common[::-1]
