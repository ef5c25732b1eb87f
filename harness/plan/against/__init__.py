"""--against: find the old versions of a run's models, so that they are measured again beside the new ones."""
