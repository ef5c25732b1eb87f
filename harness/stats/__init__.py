"""Statistics: pure functions with no I/O."""
