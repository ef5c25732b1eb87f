"""Warn where made-up values decide how much work an inference does."""

import math

from harness.flag_spelling import spelt
from harness.inputs.feeding.bound_inputs import BoundInputs
from harness.inputs.feeding.feeds import Feed, MadeUp
from harness.notices import DATA_DEPENDENT, Notice

_MOST_VALUES_SHOWN = 8
_MOST_INPUTS_NAMED = 4


def describe_value(feed: Feed) -> str:
    """Of a made-up input: the values themselves where they are few, and else their range."""
    if math.prod(feed.need.shape) > _MOST_VALUES_SHOWN or feed.need.dtype.is_string:
        return feed.description
    values = [
        f"{value:.4g}" if isinstance(value, float) else str(value).lower() for value in feed.sample(0).ravel().tolist()
    ]
    return values[0] if len(values) == 1 else f"[{', '.join(values)}]"


def _is_fixed_by_user(made_up: MadeUp) -> bool:
    """An input that --range fixes at one value is the user's choice, and no longer made up."""
    return made_up.asked_for and made_up.bounds.low == made_up.bounds.high


def steering_notices(inputs: BoundInputs) -> tuple[Notice, ...]:
    feeds = [feed for feed in inputs.feeds if feed.steers and feed.made_up and not _is_fixed_by_user(feed.made_up)]
    if not feeds:
        return ()
    # A count or a switch is the likelier cause than the data beside it.
    feeds.sort(key=lambda feed: math.prod(feed.need.shape))
    named = [
        f"'{feed.port.name}' = {describe_value(feed)} steers {feed.steering_description}"
        for feed in feeds[:_MOST_INPUTS_NAMED]
    ]
    rest = f"; and {len(feeds) - len(named)} more" if len(feeds) > len(named) else ""
    name = feeds[0].port.name
    fix = f", or fix one with {spelt('--range')} {name}=N,N" if math.prod(feeds[0].need.shape) == 1 else ""
    message = (
        f"The time holds only for these made-up values: {'; '.join(named)}{rest}. "
        f"Give real ones with {spelt('--input')} {name}=FILE{fix}."
    )
    return (Notice(DATA_DEPENDENT, message),)
