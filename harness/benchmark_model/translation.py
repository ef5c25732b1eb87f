"""From benchmark_model's flags to the settings of one round of one cell."""

from dataclasses import replace
from pathlib import Path

from harness.benchmark_model.delegates import choose_delegate
from harness.benchmark_model.flags import Flags
from harness.benchmark_model.inputs import make_inputs
from harness.errors import HarnessError, suggest
from harness.limits import MAX_DURATION_S, MAX_RUNS_PER_ROUND, MAX_THREADS
from harness.model.graph import Contents, Signature
from harness.model.sources import ModelSource
from harness.options.parsing import parse_options, spell_options
from harness.options.settings import make_settings
from harness.options.suite import SuiteModel
from harness.options.table import FOR_RUNS
from harness.plan.settings import Phase, Settings
from harness.results.records.cells import Pacing
from harness.storage.files import require_writable

_PROFILE_MODES = ("stdout", "csv")
_OUTPUT_FLAGS = ("output_filepath", "output_proto_filepath")
_FILE_FLAGS = (*_OUTPUT_FLAGS, "result_file_path", "op_profiling_output_file", "profiling_output_csv_file")


def choose_signature(flags: Flags, contents: Contents) -> Signature:
    by_key = {signature.key: signature for signature in contents.signatures if signature.key is not None}
    if key := flags["signature_to_run_for"]:
        if key not in by_key:
            raise HarnessError(f"--signature_to_run_for: the model has no signature '{key}'. {suggest(key, by_key)}")
        return by_key[key]
    if len(contents.signatures) > 1:
        raise HarnessError(f"The model has several signatures, so give --signature_to_run_for. {suggest('', by_key)}")
    return contents.signatures[0]


def make_phases(flags: Flags) -> tuple[Phase, Phase]:
    for name in ("num_runs", "warmup_runs"):
        if flags[name] > MAX_RUNS_PER_ROUND:
            raise HarnessError(f"--{name} is past the limit of {MAX_RUNS_PER_ROUND:,}. Lower it.")
    if flags["max_secs"] < 0 or (flags["num_runs"] <= 0 and flags["min_secs"] < 1e-9):
        raise HarnessError("--num_runs, --min_secs and --max_secs leave no run to time. Raise them.")
    most_s = min(flags["max_secs"], MAX_DURATION_S)
    return (
        Phase(flags["warmup_runs"], min(flags["warmup_min_secs"], MAX_DURATION_S), most_s),
        Phase(flags["num_runs"], min(flags["min_secs"], MAX_DURATION_S), most_s),
    )


def _pacing(flags: Flags) -> Pacing | None:
    if flags["run_frequency"] > 0:
        return Pacing(period_ns=round(1e9 * min(1 / flags["run_frequency"], MAX_DURATION_S)))
    return Pacing(delay_ns=round(1e9 * min(flags["run_delay"], MAX_DURATION_S))) if flags["run_delay"] > 0 else None


def translate(flags: Flags, source: ModelSource, signature: Signature) -> Settings:
    if not -1 <= flags["num_threads"] <= MAX_THREADS:
        raise HarnessError(f"--num_threads={flags['num_threads']}: expected -1 to {MAX_THREADS}.")
    if (mode := flags["op_profiling_output_mode"]) not in _PROFILE_MODES:
        raise HarnessError(f"--op_profiling_output_mode={mode} cannot be honoured. {suggest(mode, _PROFILE_MODES)}")
    for name in _FILE_FLAGS:
        if flags[name]:
            require_writable(Path(flags[name]))
    settings = make_settings([SuiteModel(source)], parse_options(spell_options(flags.ours, FOR_RUNS)))
    delegate = choose_delegate(flags)
    if flags["num_threads"] == -1 and delegate.name == "builtin":
        flags.notes.append(
            "This uses one thread. Without --num_threads, the original may give float convolutions four."
        )
    keys = () if signature.key is None else (signature.key,)
    dry = flags["dry_run"]
    return replace(
        settings,
        models=(replace(settings.models[0], signatures=keys, inputs=make_inputs(flags, signature)),),
        delegates=(delegate,),
        threads=(max(flags["num_threads"], 1),),
        effort=replace(settings.effort, rounds=1, phases=None if dry else make_phases(flags), start_only=dry),
        pacing=_pacing(flags),
        require_full_delegation=flags["require_full_delegation"],
        check=settings.check and not dry,
        save_outputs=not dry and any(flags[name] for name in _OUTPUT_FLAGS),
        profile=flags["enable_op_profiling"] and not dry,
        single_cell=True,
    )
