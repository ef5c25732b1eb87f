"""The options that say how results are judged, which run, report and compare share."""

from dataclasses import replace

from harness.errors import HarnessError
from harness.options.parsing import JUDGING, Checked
from harness.results.records import Judging

_FIELDS = {"baseline": "baselines", "limit": "limits"}


def make_judging(options: Checked, stored: Judging | None = None) -> Judging:
    """Options that are given replace the stored run's."""
    judging = replace(stored or Judging(), **{_FIELDS.get(n, n): options[n] for n in JUDGING if n in options})
    if judging.fail_if_unclear and judging.fail_if_slower is None:
        raise HarnessError("--fail-if-unclear qualifies a gate. Add --fail-if-slower.")
    return judging
