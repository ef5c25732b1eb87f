"""The options that say how results are judged, which run, report and compare share."""

from dataclasses import replace

from harness.errors import HarnessError
from harness.options.parsing import Checked
from harness.options.table import fields_for
from harness.results.records.judging import Judging


def make_judging(options: Checked, stored: Judging | None = None, has_model_limits: bool = False) -> Judging:
    """Options that are given replace the stored run's, and a limit replaces only those on its figure."""
    stored = stored or Judging()
    limits = options.get("limit", ())
    replaced = {limit.figure for limit in limits}
    kept = (limit for limit in stored.limits if limit.figure not in replaced)
    judging = replace(replace(stored, **fields_for("judging", options)), limits=(*kept, *limits))
    if judging.fail_if_unclear and not judging.gates_versions and not judging.limits and not has_model_limits:
        raise HarnessError("--fail-if-unclear qualifies a gate. Add --fail-if-slower or --limit.")
    for flag, gate in (("--fail-if-slower", judging.fail_if_slower), ("--min-agreement", judging.min_agreement)):
        if judging.has_no_versions and gate is not None:
            raise HarnessError(f"{flag} compares models, and --unrelated says not to. Give one.")
    return judging
