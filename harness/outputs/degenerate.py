"""Warn of outputs that show that the timed inference was not the real one."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from harness.flag_spelling import spelt
from harness.inputs.dtypes import Array
from harness.notices import Notice
from harness.units import count, format_shape

if TYPE_CHECKING:
    # Reports compare stored outputs, and should not wait for all that makes inputs to be imported.
    from harness.inputs.feeding.bound_inputs import BoundInputs


def is_empty(samples: Sequence[Array]) -> bool:
    """Some real samples rightly give nothing, as a picture without faces does. All of them must, for this."""
    return bool(samples) and not any(sample.size for sample in samples)


def count_non_finite(samples: Sequence[Array]) -> int:
    return sum(sample.dtype.kind in "fcV" and not np.isfinite(sample).all() for sample in samples)


def degenerate_notices(inputs: "BoundInputs", answers: Sequence[Sequence[Array | None]]) -> Iterator[Notice]:
    """`answers` are those to the samples that are timed."""
    empty, non_finite = [], []
    for position, port in enumerate(inputs.signature.outputs):
        samples = [values for answer in answers if (values := answer[position]) is not None]
        if is_empty(samples):
            empty.append(f"'{port.name}' {format_shape(samples[0].shape)}")
        if broken := count_non_finite(samples):
            how_many = f" ({broken:,} of {count(len(samples), 'sample')})" if len(samples) > 1 else ""
            non_finite.append(f"'{port.name}'{how_many}")
    made_up = [feed for feed in inputs.feeds if feed.made_up]
    if empty:
        advice = f" Give real inputs with {spelt('--input')}." if any(feed.steers for feed in made_up) else ""
        message = f"Output {', '.join(empty)} is empty, so the ops that make it did no work and the time is too short."
        yield Notice("empty_output", message + advice)
    if non_finite:
        advice = ""
        if made_up:
            flags = f"{spelt('--input')} or {spelt('--range')}"
            advice = f" If the made-up inputs cause that, give valid ones with {flags}."
        yield Notice(
            "non_finite_output",
            f"Output {', '.join(non_finite)} holds NaN or infinity, which can change an op's time.{advice}",
        )
