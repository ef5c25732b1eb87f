"""Find the layer that is wrong: of a delegate, or of a new version of a model."""
