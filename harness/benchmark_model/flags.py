"""Every flag of benchmark_model, and what becomes of it here."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from harness.errors import HarnessError, suggest

Value = bool | int | float | str

# With their defaults, which also give their types.
HONOURED: dict[str, Value] = {
    **{"graph": "", "signature_to_run_for": "", "list_signatures": False, "help": False, "dry_run": False},
    **{"num_runs": 50, "min_secs": 1.0, "max_secs": 150.0, "warmup_runs": 1, "warmup_min_secs": 0.5},
    **{"run_delay": -1.0, "run_frequency": -1.0, "num_threads": -1, "benchmark_name": "", "verbose": False},
    **dict.fromkeys(("input_layer", "input_layer_shape", "input_layer_value_range", "input_layer_value_files"), ""),
    **{"enable_op_profiling": False, "op_profiling_output_mode": "stdout", "op_profiling_output_file": ""},
    **{"profiling_output_csv_file": "", "report_peak_memory_footprint": False},
    **dict.fromkeys(("output_filepath", "output_proto_filepath", "result_file_path"), ""),
    **{"require_full_delegation": False, "max_delegated_partitions": 0, "allow_fp16": False},
    **{"use_xnnpack": False, "xnnpack_force_fp16": False, "xnnpack_weight_cache_file_path": ""},
    **{"use_gpu": False, "gpu_precision_loss_allowed": True, "gpu_inference_for_sustained_speed": False},
    **{"gpu_backend": "", "delegate_serialize_dir": "", "delegate_serialize_token": ""},
    **{"use_nnapi": False, "nnapi_execution_preference": "", "nnapi_accelerator_name": "", "nnapi_allow_fp16": False},
    **{"external_delegate_path": "", "external_delegate_options": ""},
}
# These cannot change a result here.
NOTED: dict[str, Value] = {
    **{"output_prefix": "", "memory_footprint_check_interval_ms": 50, "gpu_experimental_enable_quant": True},
    **{"max_profiling_buffer_entries": 1024, "allow_dynamic_profiling_buffer_increase": False},
    **{"print_preinvoke_state": False, "print_postinvoke_state": False},
    **{"tensor_name_display_length": 25, "tensor_type_display_length": 15, "alloc_type_display_length": 18},
    **{"min_nodes_per_partition": 0, "hexagon_lib_path": "/data/local/tmp", "hexagon_profiling": False},
    **{"coreml_version": 0, "gpu_wait_type": ""},
    **{
        f"ynnpack_{name}": False
        for name in ("static_shape", "fast_math", "consistent_arithmetic", "no_excess_precision")
    },
}
# Unless they are given their defaults.
REFUSED: dict[str, Value] = {
    **{"use_caching": False, "gpu_invoke_loop_times": 1, "release_dynamic_tensors": False},
    **{"optimize_memory_for_large_tensors": 0, "disable_delegate_clustering": False},
    **{"enable_builtin_cast_constant_cache": False, "export_model_runtime_info": False},
    **{"model_runtime_info_output_file": "", "first_delegate_node_index": 0, "last_delegate_node_index": 2**31 - 1},
    **{"xnnpack_runtime_flags": 0, "nnapi_execution_priority": "", "disable_nnapi_cpu": True},
    **{"nnapi_allow_dynamic_dimensions": False, "nnapi_use_burst_mode": False, "nnapi_support_library_path": ""},
    **{"use_hexagon": False, "use_coreml": False, "use_ynnpack": False, "stable_delegate_settings_file": ""},
}
# Of LiteRT 2's program of the same name, and of benchmark_model_performance_options.
OF_OTHER_PROGRAMS = (
    *("use_cpu", "use_npu", "use_profiler", "enable_perfetto", "dispatch_library_path", "compiler_cache_path"),
    *("compiler_plugin_library_path", "gpu_serialization_dir", "gpu_model_cache_key", "gpu-precision"),
    *("gpu_low_priority", "enable_weight_sharing", "convert_weights_on_gpu", "gpu_serialize_external_tensors"),
    *("gpu_prefer_texture_weights", "gpu_wait_for_weights_conversion_complete", "gpu_cache_compiled_programs_only"),
    *("mediatek_nerun_pilot_version", "perf_options_list", "option_benchmark_run_delay"),
    "random_shuffle_benchmark_runs",
)
# Flags of `run`, which may also be written with a space before the value.
OURS = ("device", "runtime", "cores", "out", "timeout", "tolerance", "custom-ops", "lock-wait", "no-check")
# The engine's messages name the flags of `run`. A script for benchmark_model needs its own.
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
_DEFAULTS = HONOURED | NOTED | REFUSED


@dataclass
class Flags:
    given: dict[str, Value] = field(default_factory=dict)  # in the order of the command line
    ours: dict[str, Any] = field(default_factory=dict)  # as the keywords of harness.run
    notes: list[str] = field(default_factory=list)

    def __getitem__(self, name: str) -> Any:
        return self.given.get(name, _DEFAULTS[name])

    def changed(self, name: str) -> bool:
        return bool(self[name] != _DEFAULTS[name])


def _truth(name: str, text: str | None) -> bool:
    if text not in ("true", "false", "1", "0"):
        raise HarnessError(f"--{name} needs =true or =false. Write --{name}=true.")
    return text in ("true", "1")


def _value(name: str, text: str | None) -> Value:
    default = _DEFAULTS[name]
    if isinstance(default, bool):
        return _truth(name, text)
    if text is None:
        raise HarnessError(f"--{name} needs its value after an =, with no space. Write --{name}=VALUE.")
    if isinstance(default, str):
        return text
    whole = isinstance(default, int)
    pattern = r"[+-]?[0-9]{1,10}" if whole else r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,2})?"
    if not re.fullmatch(pattern, text) or not math.isfinite(float(text)):
        raise HarnessError(f"--{name}={text}: expected {'a whole number' if whole else 'a number'}.")
    return int(text) if whole else float(text)


def parse_flags(arguments: Sequence[str]) -> Flags:
    flags = Flags()
    words = iter(arguments)
    for word in words:
        name, equals, text = word.removeprefix("--").partition("=")
        if word in ("-h", "--help"):
            flags.given["help"] = True
        elif not word.startswith("--"):
            raise HarnessError(f"'{word}' is no flag. Write flags as --name=value, and the model as --graph=FILE.")
        elif name == "no-check":
            flags.ours["no_check"] = not equals or _truth(name, text)
        elif name in OURS:
            value = text if equals else next(words, "")
            if not value:
                raise HarnessError(f"--{name} lacks its value. Give one.")
            flags.ours.setdefault(name.replace("-", "_"), []).append(value)
        elif name in OF_OTHER_PROGRAMS:
            raise HarnessError(f"--{name} is not a flag of the classic benchmark_model. Use `tflite-harness run`.")
        elif name not in _DEFAULTS:
            raise HarnessError(f"There is no flag --{name}. {suggest(name, [*_DEFAULTS, *OURS])}")
        else:
            parsed = _value(name, text if equals else None)
            if flags.given.setdefault(name, parsed) != parsed:
                flags.notes.append(f"--{name} is repeated, and its first value counts.")
    for name in filter(flags.changed, flags.given):
        if name in REFUSED:
            raise HarnessError(f"--{name} cannot be honoured, and could change the result. Leave it out.")
        if name in NOTED:
            flags.notes.append(f"--{name} does nothing here, and cannot change the result.")
    return flags
