"""Typed records and the stored format."""
