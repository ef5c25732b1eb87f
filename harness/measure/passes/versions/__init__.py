"""Stream the user's samples through cells, for their accuracy and their agreement with another version."""
