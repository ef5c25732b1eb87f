"""How a run is judged: its metric, margin, baselines and gates."""

from typing import Literal

from harness.record import Record


class Limit(Record):
    figure: str
    most: float  # nanoseconds, or bytes
    models: tuple[int, ...] | None = None  # indices into Run.models; None is all
    replaced_for: tuple[int, ...] = ()  # of all, those that have a limit of their own on this figure


class Judging(Record):
    metric: str = "median"  # a name in metrics.py
    margin: float = 0.02
    baselines: tuple[str, ...] = ()
    fail_if_slower: float | None = None
    fail_if_unclear: bool = False
    limits: tuple[Limit, ...] = ()
    limit_scope: Literal["all", "best"] = "all"
    unrelated: bool = False  # the models are no versions of each other
    min_agreement: float | None = None
    max_accuracy_drop: float | None = None
    versions: Literal["models", "runtimes"] = "models"  # what the old and the new version are
    max_perplexity_rise: float | None = None

    @property
    def has_no_versions(self) -> bool:
        """Unrelated models have none, unless the versions are their runtimes."""
        return self.unrelated and self.versions == "models"

    @property
    def gates_answers(self) -> bool:
        return (self.min_agreement, self.max_accuracy_drop, self.max_perplexity_rise) != (None, None, None)

    @property
    def gates_versions(self) -> bool:
        """Whether a gate compares a new version with an old one."""
        return self.fail_if_slower is not None or self.gates_answers
