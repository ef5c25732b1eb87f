"""Measurements of the harness itself. README.md has the commands, and docs/performance.md the figures."""
