"""Exit statuses, in order of precedence."""

INTERRUPTED = 130
BAD_USAGE = 2
GATE_FAILED = 1
NO_VALID_RESULT = 3
DONE = 0


def judged(failed_a_gate: bool, lacks_a_result: bool) -> int:
    if failed_a_gate:
        return GATE_FAILED
    return NO_VALID_RESULT if lacks_a_result else DONE
