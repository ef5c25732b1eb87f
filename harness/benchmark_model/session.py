"""Measure what benchmark_model's flags ask for, and tell it as benchmark_model does."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from harness.analysis.figures.summary import CellSummary
from harness.analysis.run_analysis import Analysis, analyse
from harness.benchmark_model import lines, output_files
from harness.benchmark_model.flags import SPELLINGS, Flags
from harness.benchmark_model.profile_text import profile_blocks
from harness.benchmark_model.timings import Stat, Timings
from harness.benchmark_model.translation import choose_signature, translate
from harness.errors import HarnessError
from harness.flag_spelling import spelling_flags
from harness.inputs.dtypes import dtype_named
from harness.limits import MAX_RUNS_PER_ROUND
from harness.measure.engine import measure
from harness.model.graph import Contents, Signature
from harness.model.reader import mapped, parse_contents
from harness.model.sources import is_url, materialise, parse_source, source_name
from harness.plan.settings import Phase, Settings
from harness.progress import Progress
from harness.report.text import printable
from harness.results.records.outcomes import ABSENT, Outcome, Placement
from harness.results.records.rounds import MemoryUse
from harness.results.writer import remove_empty_run
from harness.runtimes.delegates import Delegate
from harness.storage.files import write_whole
from harness.storage.scratch import scratch_folder

_ONE_PROCESS = (
    "These figures come from one process and have no interval. To compare models or delegates, use tflite-harness run."
)


class BenchmarkFailedError(Exception):
    """The cell has no valid result. The arguments are the lines that say why."""


class InfoLines(Progress):
    """Scripts take anything on stderr for a failure, so messages go among the other lines and progress is left out."""

    def __init__(self, write: Callable[[str], None]) -> None:
        super().__init__()
        self._write = write

    def say(self, message: str) -> None:
        self._write(f"INFO: {printable(message)}\n")


def _without_secrets(argument: str) -> str:
    name, _, value = argument.partition("=")
    return f"{name}={parse_source(value)}" if name == "--graph" and is_url(value) else argument


class Session:
    def __init__(
        self, flags: Flags, arguments: Sequence[str], progress: Progress, write: Callable[[str], None]
    ) -> None:
        self._flags = flags
        self._command = ["benchmark-model", *map(_without_secrets, arguments)]
        self._progress = progress
        self._write = write
        self._explicit_xnnpack = flags["use_xnnpack"]

    def _say(self, *texts: str, level: str = "INFO") -> None:
        for text in texts:
            self._write(f"{level}: {printable(text)}\n" if text else "\n")

    def run(self) -> None:
        flags = self._flags
        if not flags["graph"] or flags["graph"].startswith("fd:"):
            raise HarnessError("Name the model's file on this machine: --graph=model.tflite.")
        with spelling_flags(SPELLINGS), ExitStack() as stack:
            folder, source = scratch_folder(stack), parse_source(flags["graph"])
            with mapped(materialise(source, folder, self._progress.transfer), source_name(source)) as data:
                contents = parse_contents(data)
            if flags["list_signatures"]:
                keys = [signature.key for signature in contents.signatures if signature.key is not None]
                self._say(f"The Model contains {len(keys)} signature(s).", *(f"-> Signature: {key}" for key in keys))
                return
            signature = choose_signature(flags, contents)
            settings = translate(flags, source, signature)
            analysis = self._measure(replace(settings, out=folder / "run") if flags["dry_run"] else settings)
            self._tell_start(analysis)
            if settings.effort.phases:
                self._tell_timings(analysis, settings, contents, signature)
            else:
                self._tell_dry_run(analysis.cells[0].outcome)

    def _measure(self, settings: Settings) -> Analysis:
        measured = measure(settings, self._command, self._progress)
        if measured.interrupted:
            raise KeyboardInterrupt
        if measured.error:
            raise measured.error
        analysis = analyse(measured.writer.so_far())
        implicit = settings.delegates[0].name == "xnnpack" and not self._explicit_xnnpack
        if implicit and analysis.run.outcomes[0].status in ABSENT and not analysis.run.rounds:
            # Nobody asked for XNNPACK by name, so the builtin kernels' time is the default's. It is stored as theirs.
            self._flags.notes.append(
                "XNNPACK, the default delegate, takes none of this model: the builtin kernels ran."
            )
            remove_empty_run(measured.writer.directory)
            return self._measure(replace(settings, delegates=(Delegate("builtin"),)))
        return analysis

    def _tell_start(self, analysis: Analysis) -> None:
        flags, summary = self._flags, analysis.cells[0]
        outcome, delegate = summary.outcome, summary.cell.configuration.delegate
        placement = outcome.placement
        self._say("STARTING!", *lines.parameter_lines(flags))
        self._say(*flags.notes, level="WARN")
        if not flags["dry_run"]:
            self._say(f"Stored in {analysis.stored.name}")
        self._say(f"Loaded model {flags['graph']}")
        explicit = delegate not in ("builtin", "xnnpack") or self._explicit_xnnpack
        if explicit and (placement or outcome.status == "ok"):
            self._say(lines.delegate_line(delegate, placement))
        if self._explicit_xnnpack and delegate != "xnnpack" and placement and placement.left_to_xnnpack is not None:
            self._say(f"XNNPACK took {placement.left_to_xnnpack} of the nodes that were left.")
        if outcome.status != "ok":
            raise BenchmarkFailedError(
                *_failure_lines(outcome.status, delegate, placement, flags), outcome.message or ""
            )
        startup = summary.rounds[0].startup if summary.rounds else outcome.cold_startup
        assert startup
        self._say(f"The input model file size (MB): {analysis.run.models[0].size_bytes / 1e6:g}")
        self._say(f"Initialized session in {startup.init_ns // 1000 / 1000:g}ms.")

    def _tell_dry_run(self, outcome: Outcome) -> None:
        assert outcome.cold_startup
        no_runs = Stat(np.empty(0))
        timings = Timings(outcome.cold_startup, outcome.start_memory or MemoryUse(), no_runs, no_runs)
        # The original empties both phases in this way.
        phase = Phase(0, -1, self._flags["max_secs"])
        self._say(*lines.timing_lines(timings, (phase, phase), self._flags["report_peak_memory_footprint"]))

    def _tell_timings(self, analysis: Analysis, settings: Settings, contents: Contents, signature: Signature) -> None:
        flags, summary = self._flags, analysis.cells[0]
        record = summary.rounds[0]
        samples = analysis.stored.samples[0, record.index]
        timings = Timings(
            record.startup,
            record.memory,
            *(Stat(samples.latency_ns[phase] / 1000) for phase in (~samples.timed, samples.timed)),
        )
        with_peak, profile = flags["report_peak_memory_footprint"], summary.outcome.profile
        # Every failure comes before the first time, which a script would take for success.
        if settings.profile and not profile:
            causes = (notice.message for notice in summary.notices if notice.code == "no_profile")
            raise BenchmarkFailedError(*causes, "--enable_op_profiling cannot be honoured here. Leave it out.")
        try:
            unwritten = self._write_files(analysis, timings, contents, signature)
        except HarnessError as error:
            raise BenchmarkFailedError(str(error)) from error
        # Before the figures, because scripts take those from the last lines.
        self._say(*_warnings(summary, with_peak), level="WARN")
        self._say(*lines.timing_lines(timings, settings.effort.phases or (), with_peak))
        for block in unwritten:
            self._write(f"INFO: {block}\n")

    def _write_files(
        self, analysis: Analysis, timings: Timings, contents: Contents, signature: Signature
    ) -> Sequence[str]:
        """Return the profile's blocks, if they have no file."""
        flags, summary = self._flags, analysis.cells[0]
        saved = analysis.stored.directory / "outputs" / "cell-0.npz"
        for name, make in (
            ("output_filepath", output_files.raw_outputs),
            ("output_proto_filepath", output_files.example_proto),
        ):
            if flags[name]:
                write_whole(Path(flags[name]), make(saved, signature))
        if path := flags["result_file_path"]:
            input_bytes = sum(dtype_named(tensor.dtype).size_bytes(tensor.shape) for tensor in summary.cell.inputs)
            model_bytes, with_peak = analysis.run.models[0].size_bytes, flags["report_peak_memory_footprint"]
            write_whole(
                Path(path),
                output_files.result_proto(timings, flags["benchmark_name"], model_bytes, input_bytes, with_peak),
            )
        if not summary.outcome.profile:
            return ()
        as_csv = bool(flags["profiling_output_csv_file"]) or flags["op_profiling_output_mode"] == "csv"
        blocks = profile_blocks(summary.outcome.profile, timings.startup, contents, as_csv)
        if path := flags["profiling_output_csv_file"] or flags["op_profiling_output_file"]:
            write_whole(Path(path), "".join(blocks).encode())
        return () if path else blocks


def _warnings(summary: CellSummary, with_peak: bool) -> Iterator[str]:
    record = summary.rounds[0]
    for notice in summary.notices:
        yield _ONE_PROCESS if notice.code == "few_rounds" else notice.message
    if summary.outcome.profile:
        yield "The profile is from a separate pass, and its times include the profiler's cost."
    if with_peak and record.baseline_rss_bytes:
        yield f"Of the peak memory, {record.baseline_rss_bytes / 2**20:.1f} MB is the runner's, without the model."
    if MAX_RUNS_PER_ROUND in (record.warmups, record.runs):
        yield f"A phase ended at the limit of {MAX_RUNS_PER_ROUND:,} runs."
    if (check := summary.outcome.output_check) and check.result == "inconclusive":
        yield f"The output check is inconclusive: {check.message or ''}"


def _failure_lines(status: str, delegate: str, placement: Placement | None, flags: Flags) -> list[str]:
    if flags["require_full_delegation"] and placement and placement.delegated < placement.nodes:
        return ["Disallowed CPU fallback detected."]
    return [f"Failed to apply {delegate.upper()} delegate."] if status in ABSENT else []
