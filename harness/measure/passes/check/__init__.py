"""The output check: whether a delegate computes what the runtime's own kernels do."""
