"""Judging a delegate's outputs, and the files that hold outputs."""
