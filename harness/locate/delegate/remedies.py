"""Other settings that may avoid a fault. Each is tried on the whole model, and judged as the delegate itself was."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from harness.locate.delegate.whole_model import WholeModel, WholeRun, tries_to_rule_out
from harness.measure.passes.check.kernels import Kernels
from harness.results.locate_command import spell_delegate
from harness.results.records.located import Remedy, RemedyKind
from harness.runtimes.delegate_kinds import ACCUMULATE, CPU_NODES
from harness.runtimes.delegates import Delegate

# LiteRT's library for WebGPU has no other.
_OTHER_BACKEND = {"opencl": "opengl", "opengl": "opencl"}


def changed(delegate: Delegate, **options: str | None) -> Delegate:
    """None takes an option away."""
    merged = {**delegate.options, **options}
    return Delegate(delegate.name, {key: value for key, value in merged.items() if value is not None})


def with_delegate(kernels: Kernels, delegate: Delegate) -> Kernels | None:
    """None where the runtime does not offer it."""
    configuration = replace(kernels.configuration, delegate=delegate)
    return replace(kernels, name=delegate.name, configuration=configuration) if configuration.runner else None


def at_the_other_precision(delegate: Delegate) -> Delegate | None:
    """None where no option of ours sets it."""
    if "precision" in delegate.kind.options:
        return changed(delegate, precision="fp32" if delegate.precision == "fp16" else "fp16", **{ACCUMULATE: None})
    return changed(delegate, fp16=None) if "fp16" in delegate.kind.options and delegate.precision == "fp16" else None


def _candidates(
    delegate: Delegate, effective: Mapping[str, str], nodes: Collection[int], fails_at_fp32: bool
) -> Iterator[tuple[RemedyKind, Delegate]]:
    known = delegate.kind.options
    if delegate.precision == "fp16" and not fails_at_fp32:
        if ACCUMULATE in known and ACCUMULATE not in delegate.options and effective.get("backend") != "opengl":
            yield "fp32_sums", changed(delegate, **{ACCUMULATE: "fp32"})
        if other := at_the_other_precision(delegate):
            yield "fp32", other
    if backend := _OTHER_BACKEND.get(delegate.options.get("backend") or effective.get("backend", "")):
        yield "backend", changed(delegate, backend=backend)
    if CPU_NODES in known and nodes:
        left = sorted({*nodes, *delegate.cpu_nodes})
        yield "cpu_nodes", changed(delegate, **{CPU_NODES: "+".join(map(str, left))})


def _tried(whole: WholeModel, kernels: Kernels, kind: RemedyKind, faulty: WholeRun) -> Remedy:
    for _ in range(tries_to_rule_out(faulty.symptom)):
        if (run := whole.run(kernels)).result != "right":
            break
    delegate = kernels.configuration.delegate
    before, after = (side.job.placement if side.job else None for side in (faulty, run))
    if kind == "cpu_nodes" and before and after and 0 < before.delegated <= after.delegated:
        run = replace(run, result="not_run", message="the runtime ignored it.")
    return Remedy(kind, spell_delegate(delegate.name, delegate.options), run.result, run.message, run.median_ns)


def try_remedies(
    whole: WholeModel,
    subject: Kernels,
    faulty: WholeRun,
    effective: Mapping[str, str],
    nodes: Collection[int],
    fails_at_fp32: bool,
) -> Iterator[Remedy]:
    """`nodes` are those to leave on the CPU. The whole model on the CPU is tried only if nothing else works."""
    delegate, has_worked = subject.configuration.delegate, False
    for kind, candidate in _candidates(delegate, effective, nodes, fails_at_fp32):
        if kernels := with_delegate(subject, candidate):
            yield (remedy := _tried(whole, kernels, kind, faulty))
            has_worked |= remedy.result == "right"
    on_cpu = with_delegate(subject, Delegate("builtin" if delegate.name == "xnnpack" else "xnnpack"))
    if on_cpu and not has_worked:
        yield _tried(whole, on_cpu, "cpu", faulty)
