"""Read the user's files into tensors."""
