"""The figures for one cell."""
