"""The options of a run, which flags, suites and the Python API share by name."""
