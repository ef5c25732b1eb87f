"""What all targets that are reached through a shell share."""
