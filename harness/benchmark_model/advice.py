"""The engine's messages name the flags of `run`. A script for benchmark_model needs its own."""

SPELLINGS = {
    "--delegate builtin": "--use_xnnpack=false",
    "--delegate external:path": "--external_delegate_path",
    "--input": "--input_layer_value_files",
    "--range": "--input_layer_value_range",
    "--shape": "--input_layer_shape",
    "--signature": "--signature_to_run_for",
    "--warmup": "--warmup_runs",
    "--runs": "--num_runs",
    "--threads": "--num_threads",
    "--rate": "--run_frequency",
    "--require-full-delegation": "--require_full_delegation",
}
