"""Warnings are data, so that every report format can show them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Notice:
    code: str  # stable, for programs
    message: str  # the symptom and the remedy, for people
