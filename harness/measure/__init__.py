"""Carry a plan out, and store what it shows."""
