"""Find the nodes that a delegate gets wrong, by running cuts of the model on it."""
