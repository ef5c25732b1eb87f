"""Measurements of the harness itself. docs/performance.md has the figures. Run them on an idle machine."""
