"""What a report opens on: ship, do not ship or cannot tell yet, and then speed, rightness and size."""
