"""The untimed work that each cell gets before its rounds."""
