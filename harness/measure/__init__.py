"""Cells, rounds and the runner protocol."""
