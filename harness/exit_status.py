"""Exit statuses, in order of precedence."""

INTERRUPTED = 130
BAD_USAGE = 2
GATE_FAILED = 1
NO_VALID_RESULT = 3
DONE = 0


def judged(failed_a_gate: bool, lacks_a_result: bool) -> int:
    return GATE_FAILED if failed_a_gate else NO_VALID_RESULT if lacks_a_result else DONE
