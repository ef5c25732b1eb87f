"""From settings to cells. Everything that can be refused is refused here, before anything is timed."""
