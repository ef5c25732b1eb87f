"""Models made by the builder. Their weights are seeded random numbers: they take a real model's time, no more."""
