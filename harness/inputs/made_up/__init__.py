"""Random values that are valid for the model."""
