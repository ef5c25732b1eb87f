"""The ways to take a round."""
