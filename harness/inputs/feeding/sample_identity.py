"""Know the user's samples by their content: one set from another, and a sample from its copies."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cached_property

from harness.inputs.feeding.bound_inputs import BoundInputs
from harness.notices import Notice
from harness.record import Record
from harness.units import count


class SampleIdentity(Record):
    digests: Sequence[bytes]  # for each sample, of its files for all the inputs

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(b"".join(self.digests)).hexdigest()

    def copies_among(self, samples: Sequence[int]) -> list[int]:
        """The places of those that are equal to one before them."""
        first_places: dict[bytes, int] = {}
        return [
            place
            for place, sample in enumerate(samples)
            if first_places.setdefault(self.digests[sample], place) != place
        ]

    def count_left_out(self, samples: Sequence[int]) -> int:
        """A copy of one that ran is not left out."""
        return len(set(self.digests) - {self.digests[sample] for sample in samples})

    def notices(self) -> Iterator[Notice]:
        if copies := len(self.digests) - len(set(self.digests)):
            yield Notice(
                "samples_repeated",
                f"{copies:,} of the {count(len(self.digests), 'sample')} repeat another one exactly. Agreement, "
                "intervals on accuracy and their gates count equal samples once.",
            )


def identify_samples(inputs: BoundInputs) -> SampleIdentity | None:
    """None where all are made up. Versions of a model may list their inputs in another order."""
    sets = sorted(files.digests for files in {feed.files for feed in inputs.feeds if feed.files})
    if not sets:
        return None
    by_sample = (b"".join(digests[sample % len(digests)] for digests in sets) for sample in range(inputs.samples))
    return SampleIdentity(list(by_sample))
