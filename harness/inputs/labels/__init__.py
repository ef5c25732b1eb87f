"""Read each sample's true class, and the model's names for its classes."""
