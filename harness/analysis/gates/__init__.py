"""Pass or fail: slowdowns, limits and answers."""
