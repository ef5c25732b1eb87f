"""The Python API. Only the names that `harness` exports are public."""
