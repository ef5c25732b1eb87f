"""A translation of the flags and output of TFLite's benchmark_model onto the engine. See docs/benchmark-model.md."""
