"""Random and file-loaded input tensors."""
