"""Linux boards reached through the system's ssh."""
