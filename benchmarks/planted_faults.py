"""How many planted faults the output check catches: python -m benchmarks.planted_faults SEEDS MODEL...

XNNPACK runs each model on the check's own inputs. One fault at a time is planted in the result of one node, and the
product's judge compares what follows with the builtin kernels.
"""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks.command import verdict
from benchmarks.faults import FAULTS, FaultyKernels, RememberingKernels, without_zero_point
from harness.api.running import settings_for
from harness.measure.passes.check.check_inputs import choose_check_inputs
from harness.measure.passes.check.judging_outputs import Judge, output_rules
from harness.measure.passes.check.kernels import Answers, CutRequest
from harness.measure.passes.check.references import find_reference
from harness.measure.passes.check.trace import take_trace
from harness.model.dataflow import Dataflow
from harness.outputs.comparison import Comparison, combine
from harness.outputs.rounding import sample_excesses
from harness.plan.cells import ModelCell
from harness.plan.planner import make_plan
from harness.progress import Progress
from harness.record import Record
from harness.runner.launcher import Launcher

TARGET = 0.97
LAST_NODE, INNER_NODE, FUSION = (
    "in an output's node",
    "in an inner node",
    "in an output, but not when its node is alone",
)


class Trial(Record):
    model: str
    fault: str
    place: str
    result: str
    names_its_node: bool
    names_another: bool
    is_slight: bool  # it moves no output by more than one node's rounding


def _trials_of(cell: ModelCell, launcher: Launcher, seed: int, folder: Path) -> Iterator[Trial]:
    workload, random = cell.workload, np.random.default_rng(seed)
    checked, flow = choose_check_inputs(workload, seed, folder), Dataflow(workload.model, workload.signature)
    first = find_reference(launcher, cell, [cell], checked)
    assert first.reference
    reference = RememberingKernels(**vars(first.reference))
    right = RememberingKernels("xnnpack", launcher, workload, cell.configuration)
    inputs = list(map(checked.tensors, range(len(checked.samples))))
    trace = take_trace(reference, flow, inputs, folder)
    whole = CutRequest(flow.whole(flow.outputs), inputs, trace.shapes, "")
    unspoilt = right.run_cut(whole, folder).samples
    rules = {
        port.position: output_rules(cell, port.position, None, checked.own_samples, golden=False)
        for port in workload.signature.outputs
    }
    inner = [tensor for tensor in flow.activations if tensor not in flow.outputs and tensor in trace.shapes]
    # Whole numbers inside a model are indices, which a fault would send out of bounds.
    inner = [tensor for tensor in inner if flow.tensors[tensor].quantisation or "float" in flow.tensors[tensor].dtype]
    output = flow.outputs[seed % len(flow.outputs)]
    for fault in FAULTS:
        places = {LAST_NODE: output, FUSION: output} | ({INNER_NODE: int(random.choice(inner))} if inner else {})
        for place, tensor in places.items():
            values = without_zero_point(flow.tensors[tensor], [sample[tensor] for sample in trace.samples])
            if values.ndim < 2 or not values.any() or not (spoil := fault(values, np.random.default_rng(seed))):
                continue
            faulty = FaultyKernels(**vars(right), flow=flow, tensor=tensor, spoil=spoil, shows_alone=place != FUSION)
            samples = faulty.run_cut(whole, folder).samples
            if all(
                np.array_equal(sample[at], before[at])
                for sample, before in zip(samples, unspoilt, strict=True)
                for at in flow.outputs
            ):
                continue
            got: Answers = [[sample[at] for at in flow.outputs] for sample in samples]
            judgement = Judge(cell, rules, checked, faulty, None, folder).compare(first.answers, got, reference)
            blamed = {found.node for found in judgement.blamed}
            result = combine(list(judgement.differences.values()), "").result
            node = flow.producer[tensor]
            sides = (
                (rules[at], trace.real(output, unspoilt), trace.real(output, samples))
                for at, output in enumerate(flow.outputs)
            )
            is_slight = all(max(sample_excesses(Comparison(*side))) <= 1 for side in sides)
            yield Trial(
                workload.model.name,
                fault.__name__.replace("_", " "),
                place,
                result,
                node in blamed,
                bool(blamed - {node}),
                is_slight,
            )


def trials(models: Sequence[str], seed: int) -> Iterator[Trial]:
    """Those in which the fault changes any output at all."""
    with ExitStack() as stack:
        plan = make_plan(settings_for(models, {"delegate": "xnnpack", "seed": seed}), [], Progress(), stack)
        for cell in plan.cells:
            assert isinstance(cell, ModelCell)
            yield from _trials_of(cell, plan.launchers[0], seed, plan.folder)


def _print_by(column: str, results: Sequence[Trial]) -> None:
    for name in dict.fromkeys(getattr(trial, column) for trial in results):
        alike = [trial for trial in results if getattr(trial, column) == name]
        counted = Counter(trial.result for trial in alike)
        named, misnamed = sum(trial.names_its_node for trial in alike), sum(trial.names_another for trial in alike)
        print(
            f"{name:<64} {counted['mismatch']} of {len(alike)} caught, {counted['match']} passed as a match, "
            f"{named} named, {misnamed} misnamed"
        )
    print()


def summarise(every: Sequence[Trial]) -> int:
    results = [trial for trial in every if trial.place != FUSION]
    _print_by("place", every)
    _print_by("model", results)
    _print_by("fault", results)
    missed = [trial for trial in results if trial.result != "mismatch"]
    print(
        f"of {len(missed)} that were missed, {sum(trial.is_slight for trial in missed)} are within one node's rounding"
    )
    caught = sum(trial.result == "mismatch" for trial in results)
    print(
        f"in a node: {caught} of {len(results)}, {caught / len(results):.1%}: "
        f"{verdict(caught >= TARGET * len(results))}"
    )
    return int(caught < TARGET * len(results))


if __name__ == "__main__":
    sys.exit(summarise([trial for seed in range(int(sys.argv[1])) for trial in trials(sys.argv[2:], seed)]))
