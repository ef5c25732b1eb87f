"""Warnings that follow from a cell's stored rounds."""
