"""Exit statuses, in order of precedence."""

INTERRUPTED = 130
BAD_USAGE = 2
GATE_FAILED = 1
NO_VALID_RESULT = 3
DONE = 0
