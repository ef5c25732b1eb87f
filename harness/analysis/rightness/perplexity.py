"""How much better or worse one language model predicted a text than another did."""

import math
from enum import Enum

import numpy as np

from harness.limits import MAX_TOKEN_LOSS
from harness.record import Record
from harness.results.records.outcomes import ScoredText
from harness.stats.student import critical_t
from harness.units import count, format_ratio, significant


class NoPerplexity(Enum):
    """Why two cells' perplexities cannot be compared."""

    NOT_SCORED = "one of them has no scores for a text"
    OTHER_TEXT = "they scored other texts (--score-text)"
    OTHER_PASSAGES = "the text was cut into passages of other lengths; give both models to one run"
    LOST_CHARACTERS = "their tokenizers differ, and one cannot read all of the text's characters"


def why_no_change(old: ScoredText, new: ScoredText) -> NoPerplexity | None:
    if (old.sha256, len(old.tokens)) != (new.sha256, len(new.tokens)):
        return NoPerplexity.OTHER_TEXT
    if old.passage_ends != new.passage_ends:
        return NoPerplexity.OTHER_PASSAGES
    # One token for all that is unknown is easy to predict, and would pass for a good score.
    if old.tokens != new.tokens and not (old.is_read_whole and new.is_read_whole):
        return NoPerplexity.LOST_CHARACTERS
    return None


class PerplexityChange(Record):
    old: ScoredText
    new: ScoredText

    @property
    def unit(self) -> str:
        """A tokenizer that cuts the text finer has a lower perplexity for each token, and is no better for it."""
        return "token" if self.old.tokens == self.new.tokens else "byte"

    @property
    def units(self) -> int:
        return sum(self.old.tokens) if self.unit == "token" else self.old.size_bytes

    @property
    def ratio(self) -> float:
        return self.new.perplexity(self.units) / self.old.perplexity(self.units)

    @property
    def ratio_for_each_old_token(self) -> float:
        return self.new.perplexity(sum(self.old.tokens)) / self.old.perplexity()

    def describe(self, old_setting: str = "") -> str:
        """To follow "perplexity"."""
        before, after = (significant(side.perplexity(self.units)) for side in (self.old, self.new))
        rise = f"from {before}{old_setting} to {after} on {count(self.units, self.unit)}"
        rise += f" ({format_ratio(self.ratio)} times as high"
        if self.unit == "token":
            return f"went {rise})"
        each_token = f"{format_ratio(self.ratio_for_each_old_token)} times"
        return f"for each byte, since their tokenizers differ, went {rise}, or {each_token} for each of the old tokens)"

    def interval(self, alpha: float) -> tuple[float, float] | None:
        """For more text of this kind. Both scored the same stretches, so what is hard in the text cancels out.

        The ratio's logarithm is one sum over another, so its error is that of each stretch's rise from its due share.
        """
        stretches = len(self.old.tokens)
        if stretches < 2:
            return None
        rises = np.subtract(self.new.losses, self.old.losses)
        shares = np.divide(self.old.tokens, sum(self.old.tokens)) if self.unit == "token" else 1 / stretches
        error = math.sqrt(stretches * float(np.var(rises - shares * rises.sum(), ddof=1))) / self.units
        factor = math.exp(min(critical_t(alpha, stretches - 1) * error, MAX_TOKEN_LOSS))
        return self.ratio / factor, self.ratio * factor
